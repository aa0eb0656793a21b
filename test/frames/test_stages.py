import numpy as np
import pytest

from pcsimp_ros import pipeline, simplify
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.evaluation.peers import voxel_grid
from pcsimp_ros.frames.answer import answer
from pcsimp_ros.frames.flat_scan import scan_values
from pcsimp_ros.frames.flow import FrameFlow
from pcsimp_ros.frames.merger import Merger
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.settings import Settings, unknown_setting
from support import messages
from support.clouds import room, street
from support.maps import gaps


def read(values):
    return read_message(messages.plain(values), 10**7)


def through(cloud, *, tf=(), poses=(), **given):
    settings = Settings(ratio=1, **given)
    flow = FrameFlow(settings, [], lambda reason, _: pytest.fail(reason))
    for entry in tf:
        flow.poses.add_transforms(messages.plain(messages.transform(*entry)), static=True)
    for pose in poses:
        flow.poses.add_pose(messages.plain(pose))
    flow.add(cloud, 0, "points")
    (group,) = flow.advance()
    return answer(group, settings)


POINTS = [(0.2, 0, 0), (3, 0, 0), (3, 0, 2), (0, 9, 0), (0, 0, 0), (np.nan, 0, 0)]
MOUNT = "base_link", "lidar", 0, (1, 0, 1), np.pi / 2


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"crop_range": (0.5, 5)}, [1, 2]),
        ({"crop_range": "0, inf"}, [0, 1, 2, 3]),
        ({"crop_box": (-1, 1)}, [0, 1, 3]),
        ({"crop_box": (-5, -5, -1, 5, 5, 1)}, [0, 1]),
        ({"self_box": (-1, -1, -1, 1, 1, 1)}, [1, 2, 3]),
        ({"crop_box": (0, 2, 0, 2, 4, 2), "box_frame": "base_link"}, [1]),
        ({"crop_box": (50, 60)}, []),
    ],
)
def test_a_filter_keeps_whole_records(settings, rows):
    cloud = read(messages.cloud(POINTS, 22, "ring@16:u2"))
    kept = through(cloud, tf=[MOUNT], **settings).reduced.cloud
    assert np.array_equal(kept.record_bytes, cloud.record_bytes[rows])
    assert kept.header == cloud.header


def test_a_target_frame_changes_only_coordinates_and_normals():
    cloud = read(messages.cloud(POINTS, 32, "normal_x@12:f4 normal_y@16:f4 normal_z@20:f4"))
    cloud.record_bytes.flags.writeable = True
    cloud.record_bytes[:, 12:24] = np.array([1, 0, 0], "f4").view("u1")
    kept = through(cloud, tf=[MOUNT], target_frame="base_link").reduced.cloud
    assert kept.header.frame_id == "base_link"
    assert np.allclose(kept.xyz, [(1, 0.2, 1), (1, 3, 1), (1, 3, 3), (-8, 0, 1)], atol=1e-6)
    assert np.allclose(kept.record_bytes[:, 12:24].copy().view("f4"), (0, 1, 0), atol=1e-6)
    assert np.array_equal(kept.record_bytes[:, 24:], cloud.record_bytes[:4, 24:])


def test_a_de_skewed_frame_lies_on_the_worlds_surfaces():
    route = simulator.driving(15)
    frame = simulator.spinning_frame(route, 1, 16, 480, is_rolling=True)
    poses = [simulator.odometry(route, step / 50) for step in range(45, 60)]
    at_stamp = Transform.from_poses(route(1)[None])
    shares = [
        np.mean(scene.distance_to_surfaces(at_stamp.apply(found.reduced.cloud.xyz)) > 0.1)
        for found in (through(frame, poses=poses, deskew=way) for way in ("on", "auto"))
    ]
    assert shares[0] < 0.005 < 0.05 < shares[1]


@pytest.mark.parametrize("reach", [(8, 8, 2), (40, 40, 3)])
def test_dust_goes_while_a_pole_and_a_far_pedestrian_stay(kitti, reach):
    rng = np.random.default_rng(0)
    pole = np.linspace((35, 1, -1), (35, 1, 2), 12)
    pedestrian = rng.uniform((70, 0, -1), (70.3, 0.4, 0.2), (6, 3))
    dust = rng.uniform((-reach[0], -reach[1], -1.7), reach, (1250, 3))
    xyz = np.vstack([pole, pedestrian, dust, kitti[2].xyz])
    settings = Settings(remove_outliers=True)
    prepared = pipeline.prepare(PointCloud.from_xyz(xyz), pipeline.NOT_PLACED, settings)
    rows = np.flatnonzero(prepared.passes)[pipeline.reduce(prepared.cloud, settings).result.indices]
    assert np.mean((rows >= 18) & (rows < 1268)) < 0.01
    assert prepared.passes[:18].all()
    assert prepared.passes[1268:].mean() > 0.98


@pytest.mark.parametrize("seed", range(12))
def test_max_gap_is_a_guarantee_with_few_points(seed):
    rng = np.random.default_rng(seed)
    xyz = (street(), room(20_000, seed))[seed % 2].astype(float) + rng.choice([0, 4e6])
    gap = rng.uniform(0.3, 1.5)
    result = simplify(xyz, max_gap=gap)
    assert gaps(xyz, xyz[result.indices]).max() <= result.gap <= gap
    assert len(result.indices) < 0.45 * len(voxel_grid(xyz, gap / np.sqrt(3)))
    capped = simplify(xyz, max_gap=gap, points=len(result.indices) // 2)
    assert len(capped.indices) == len(result.indices) // 2
    assert gap < gaps(xyz, xyz[capped.indices]).max() <= capped.gap
    assert capped.gap < simplify(xyz, points=len(capped.indices)).gap
    one_short = simplify(xyz, max_gap=gap, points=len(result.indices) - 1)
    assert one_short.gap < 1.1 * gap


@pytest.mark.parametrize("gap", [1e-12, 1e-4, 0.05])
@pytest.mark.parametrize("cap", [1, 2, 500])
def test_a_cap_is_met_exactly_however_small_the_gap(gap, cap):
    assert len(np.unique(simplify(street(), max_gap=gap, points=cap).indices)) == cap


def test_a_filtered_scan_marks_dropped_beams_as_unknown_and_keeps_the_rest():
    ranges = [2, 2, 2, 3.1, 4.2, 5, 5, 5, np.inf, 0, np.nan, 0.3, 0.3]
    found = through(read(messages.scan(ranges)), crop_range=(0.5, 20), veiling_angle=10)
    scan = scan_values(found.parts, found.whole.header, Settings())
    nan = np.nan
    expected = [2, 2, 2, nan, nan, nan, 5, 5, np.inf, 0, nan, nan, nan]
    assert np.array_equal(scan["ranges"], np.array(expected, "f4"), equal_nan=True)


def test_a_clouds_scan_has_the_nearest_return_in_the_band_and_frees_only_what_was_seen():
    xyz = [(4, 0, 0), (2, 0, 0.1), (1, 0, -1), (0, 3, -1), (-0.2, 0, 0), (-5, 0, -1)]
    settings = {"self_box": (-0.5, -0.5, -0.5, 0.5, 0.5, 0.5), "scan_step": 30}
    found = through(read(messages.cloud(xyz)), **settings)
    ranges = scan_values(found.parts, found.whole.header, Settings(**settings))["ranges"]
    assert (ranges[6], ranges[9]) == (2, np.inf)
    assert np.isnan(np.delete(ranges, [6, 9])).all()


def test_a_sensor_that_stops_delays_the_other_by_at_most_a_period_and_not_for_long():
    merger, delays, sizes = Merger(["a", "b"]), [], []
    for tick in range(200):
        now, groups = tick / 100, []
        for topic, phase, last in ("a", 0, 200), ("b", 3, 100):
            if tick % 10 == phase and tick < last:
                groups += merger.add((topic, ""), now, tick * 10**7, now)
        for group in [*groups, *merger.advance(now)]:
            delays.append(now - min(group))
            sizes.append(len(group))
    assert sizes == [2] * 10 + [1] * 10
    assert max(delays) <= 0.1 + 1e-9
    assert delays[-7:] == [0] * 7


def test_the_root_of_a_parked_sensors_tree_stays_put_among_passers_by():
    route, markers, roots = simulator.driving(0), TreeMarkers(), []
    for step in range(60):
        people = [scene.person(3 * n + 0.13 * step, n - 3.2) for n in range(7)]
        xyz = simulator.spinning_frame(route, step / 10, 32, 500, traffic=people).xyz
        drawn = markers.of_frame(simplify(xyz), Header(), Settings())["markers"]
        roots += [list(m["points"][0].values()) for m in drawn if m["ns"] == "root"]
    assert np.mean(np.linalg.norm(np.diff(roots, axis=0), axis=1) > 1) < 0.05


@pytest.mark.parametrize(
    ("theirs", "ours"), [("leaf_size", "max_gap"), ("filter1.params.min_x", "crop_box")]
)
def test_another_programs_parameter_is_answered_with_ours(theirs, ours):
    assert ours in unknown_setting(theirs)
