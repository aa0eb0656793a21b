import numpy as np
import pytest

from pcsimp_ros.frames.flat_scan import scan_values
from pcsimp_ros.settings import Settings
from support import messages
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
    values = scan_of(through(scan, veiling_angle=10))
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
