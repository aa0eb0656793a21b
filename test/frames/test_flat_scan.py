import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pcsimp_ros import pipeline
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.flat_scan import scan_values
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings
from support import grids, messages
from support.frames import read, through


def scan_of(found, **given):
    return scan_values(found.parts, found.whole.header, Settings(scan_step=30, **given))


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


def test_a_veiling_point_goes_at_the_seam_of_a_full_circle():
    ranges = [3, np.inf] + [1] * 358
    scan = read(messages.scan(ranges, angle_increment=np.radians(1)))
    found = through(scan, veiling_angle=10)
    values = scan_values(found.parts, found.whole.header, Settings())
    assert np.flatnonzero(np.isnan(values["ranges"])).tolist() == [0]
    assert "intensities" not in values


@pytest.mark.parametrize(("frame", "height"), [("base_link", 0), ("lidar", 0.15), ("lidar", 0.5)])
def test_the_floor_is_no_wall_in_the_robots_base_frame(frame, height):
    xyz = np.array([(2, 0, 0), (5, 0, 0.4)]) - (0, 0, height)
    tf = [("base_link", "lidar", 0, (0, 0, height))]
    found = through(read(messages.cloud(xyz, frame_id=frame)), tf=tf, target_frame="base_link")
    assert scan_of(found)["ranges"][6] == 5


def test_a_planar_cloud_counts_however_low_it_lies():
    found = through(read(messages.cloud([(2, 0, 0.05), (0, 3, 0.05)], frame_id="base_link")))
    assert scan_of(found)["ranges"][[6, 9]].tolist() == [2, 3]


@pytest.mark.parametrize(("target", "frame"), [("base_link", "base_link"), ("odom", "a")])
def test_merged_scans_keep_their_free_beams_and_start_at_the_robot(target, frame):
    fan = {"angle_min": 0.0, "angle_increment": np.pi / 6, "range_max": 5.0}
    a = read(messages.scan([2, np.inf, np.nan], frame_id="a", **fan))
    b = read(messages.scan([np.inf, 3], frame_id="b", **fan))
    tf = [
        ("odom", "base_link", 0, (40, 7, 0), 1),
        ("base_link", "a", 0, (0, 0, 0.05)),
        ("base_link", "b", 0, (0, 0, 0.05), np.pi),
    ]
    merging = {"merge": True, "target_frame": target}
    values = scan_of(through(a, b, tf=tf, **merging), **merging)
    expected = np.full(12, np.nan)
    expected[[0, 1, 6, 7]] = np.inf, 3, 2, np.inf
    assert np.allclose(values["ranges"], expected, equal_nan=True)
    assert (values["header"]["frame_id"], values["range_max"]) == (frame, 5)


EMPTY_ROOM = [grids.FLOOR, grids.CEILING, *grids.WALLS]
OPTICAL = Rotation.from_euler("xz", [-90, -90], degrees=True)
AHEAD = grids.fan(40, -29, 29, 1440)[grids.fan(40, -29, 29, 1440)[:, 0] > 0.7]
CAMERA = OPTICAL.inv().apply(AHEAD)


def mounted_scan(rays, turn, height, boxes=EMPTY_ROOM, frame="sensor", base="base_link", **given):
    """Returns the scan of a sensor 0.2 m ahead of the base, which stands amid the boxes."""
    origin, settings = np.array([0.2, 0, height]), Settings(**given)
    xyz = turn.inv().apply(grids.seen(boxes, origin, turn.apply(rays)) - origin)
    mount = Transform(turn.as_matrix()[None], origin[None])
    to_target = mount if settings.target_frame else None
    placement = pipeline.Placement(to_target, to_target)
    if base:
        placement = placement._replace(base_frame=base, base_from_cloud=mount)
    part = pipeline.prepare(read(messages.cloud(xyz, frame_id=frame)), placement, settings)
    return scan_values([part], part.cloud.header, settings)


def assert_on_walls(scan, ahead=0.0):
    ranges = scan["ranges"]
    angles = scan["angle_min"] + scan["angle_increment"] * np.arange(len(ranges))
    x, y = ranges * np.cos(angles) + ahead, ranges * np.sin(angles)
    gaps = np.minimum(abs(abs(x) - 6), abs(abs(y) - 4))[np.isfinite(ranges)]
    assert len(gaps) > 100
    assert gaps.max() < 0.1


@pytest.mark.parametrize("target", ["", "base_link"])
@pytest.mark.parametrize(
    ("rays", "turn", "height"),
    [
        (CAMERA, OPTICAL, 0.5),
        (CAMERA, grids.turn(0, 35) * OPTICAL, 1.4),
        (grids.fan(64, -40, 40, 1440), grids.turn(0, 20), 0.6),
        (grids.fan(32, -15, 15, 1440), grids.turn(180, 0), 0.3),
    ],
    ids=["camera", "camera that looks down", "leaning", "inverted"],
)
def test_a_sensor_that_is_not_level_gives_a_scan_in_the_base(rays, turn, height, target):
    scan = mounted_scan(rays, turn, height, target_frame=target)
    assert scan["header"]["frame_id"] == "base_link"
    assert_on_walls(scan)
    ahead = scan["ranges"][300:420]
    assert np.isfinite(ahead).all()


def test_a_low_level_sensor_keeps_its_frame_and_leaves_out_the_floor():
    scan = mounted_scan(grids.SPINNING, grids.turn(), 0.2)
    assert scan["header"]["frame_id"] == "sensor"
    assert_on_walls(scan, ahead=0.2)


def test_a_camera_without_tf_never_shows_a_room_as_free():
    with pytest.raises(InputError, match="no level scan can be made in 'depth_optical_frame'"):
        mounted_scan(CAMERA, OPTICAL, 0.5, frame="depth_optical_frame", base="")
    assert not np.isinf(mounted_scan(CAMERA, OPTICAL, 0.5, base="")["ranges"]).any()


@pytest.mark.parametrize(
    "given",
    [
        {"target_frame": "base_link", "crop_box": (-20, -20, 0.1, 20, 20, 2)},
        {"target_frame": "base_link", "crop_box": (0.1, 2), "scan_band": (-0.1, 1)},
        {"crop_box": (-0.1, 2), "base": ""},
    ],
)
def test_a_cropped_floor_still_gives_free_beams(given):
    scan = mounted_scan(grids.fan(8, -15, -3, 1440), grids.turn(), 0.2, [grids.FLOOR], **given)
    assert np.isposinf(scan["ranges"]).all()


def test_a_wall_beside_the_crop_box_is_not_free():
    rays = grids.fan(16, -15, 15, 1440)
    box = -1, -20, 0.1, 20, 20, 2
    scan = mounted_scan(rays, grids.turn(), 0.5, target_frame="base_link", crop_box=box)
    assert np.isnan(scan["ranges"][:90]).all()


@pytest.mark.parametrize(("count", "direction"), [(451, 1), (460, 1), (455, -1)])
def test_scan_step_gives_a_scanner_fixed_beams(count, direction):
    step = direction * 2 * np.pi / count
    degrees = np.degrees(0.01 + step * np.arange(count)) % 360
    ranges = np.select([abs(degrees - 90) < 0.5, degrees < 200, degrees < 280], [1, 3, np.inf], 0)
    found = through(read(messages.scan(ranges, angle_min=0.01, angle_increment=step)))
    scan = scan_values(found.parts, found.whole.header, Settings(scan_step=2))
    assert (len(scan["ranges"]), scan["angle_min"]) == (180, -np.pi)
    at = {angle: scan["ranges"][(angle + 180) // 2] for angle in (30, 90, -120, -40)}
    assert np.array_equal(list(at.values()), [3, 1, np.inf, np.nan], equal_nan=True)


def test_a_frame_that_is_newer_than_its_moving_mount_is_answered():
    second = 10**9
    stamps = messages.STAMP, messages.STAMP + second
    tf = [("base_link", "lidar", stamp, (0, 0, 0.5 + n)) for n, stamp in enumerate(stamps)]
    cloud = read(messages.cloud([(2, 0, 0)], stamp=messages.STAMP + 2 * second))
    mount = through(cloud, tf=tf).parts[0].placement.base_from_cloud
    assert mount.translation.tolist() == [[0, 0, 1.5]]
