import numpy as np
import pytest

from pcsimp_ros import pipeline, simplify
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.evaluation.peers import voxel_grid
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.settings import Settings, unknown_setting
from support import messages
from support.clouds import room, street
from support.frames import read, through
from support.maps import gaps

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


@pytest.mark.parametrize("crop", [{"crop_range": (0.2, 3.5)}, {"crop_box": (2, -1, -1, 3.5, 1, 1)}])
def test_dust_goes_from_a_crop_that_holds_nothing_else(crop):
    dust = [(2.1, 0.5, 0), (2.5, -0.7, 0.3), (3.1, 0.2, -0.4), (2.2, -0.1, 0.9)]
    directions = np.random.default_rng(0).normal(size=(20_000, 3))
    dome = 5 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    cloud = read(messages.cloud(np.vstack([dome, dust])))
    assert len(through(cloud, **crop).whole) == 4
    assert len(through(cloud, remove_outliers=True, **crop).whole) == 0


def test_a_frame_moved_into_utm_keeps_its_millimetres_and_its_other_fields():
    cloud, offset = read(messages.cloud(room(500), 22, "ring@16:u2 time@18:f4")), (5e5, 5.4e6, 0)
    kept = through(cloud, tf=[("utm", "lidar", 0, offset)], target_frame="utm").reduced.cloud
    sent = read(message_values(kept))
    assert np.abs(sent.xyz - offset - cloud.xyz).max() < 1e-6
    assert np.array_equal(sent.record_bytes[:, 12:22], cloud.record_bytes[:, 12:])


@pytest.mark.parametrize(("given", "meant"), [(True, "on"), (False, "off")])
def test_a_bare_on_or_off_from_yaml_is_taken_as_typed(given, meant):
    settings = Settings(deskew=given, refine_poses=given)
    assert settings.deskew == settings.refine_poses == meant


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
