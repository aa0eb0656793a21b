"""The maps of the real recordings keep the figures of docs/benchmarks.md."""

import numpy as np
import pytest

from support import require

require("rosbags", "laspy")

from benchmarks import real_maps  # noqa: E402
from benchmarks.sequences import Sequence  # noqa: E402

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize("name", ["shack", "riverside", "kitti_street"])
def test_the_map_is_no_worse_than_the_stack(name):
    sequence = Sequence.named(name)
    stack = np.vstack([pose.apply(frame.xyz) for frame, pose in sequence.frames()])
    kept = real_maps.map_of_sequence(sequence)
    assert real_maps.share_within(kept[::20], stack, 0.002) == 1
    assert real_maps.emptied(stack, kept) <= 0.0002


def test_traffic_goes_and_the_street_stays():
    sequence = Sequence.named("kitti_traffic")
    static, moving = real_maps.static_and_moving(sequence)
    kept = real_maps.map_of_sequence(sequence)
    held, removed = real_maps.held_and_removed(static[::10], moving, kept)
    assert held >= 0.997
    assert removed >= 0.96


@pytest.mark.parametrize(
    ("name", "share"),
    [("turtlebot4_rplidar", 0.7), ("hokuyo_odom_tf.bag", 0.5), ("neato_scan_and_cloud", 0.4)],
)
def test_wheel_odometry_is_sharpened(data, name, share):
    bag = data / "bags" / name
    ours, odometry = real_maps.map_of(bag), real_maps.by_odometry(bag)
    assert real_maps.cells(ours[:, :2]) <= share * real_maps.cells(odometry[:, :2])


def test_the_freiburg_building_follows_its_path(tmp_path):
    walls = real_maps.carmen_bag("fr079", tmp_path / "bag")
    kept = real_maps.map_of(tmp_path / "bag", trajectory_topic="/path")
    assert real_maps.cells(kept) <= 35_794
    assert real_maps.share_within(kept, walls, real_maps.NEAR) >= 0.998
    assert real_maps.share_within(walls, kept, real_maps.NEAR) >= 0.993
