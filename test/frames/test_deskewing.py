from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.replay import Replay
from pcsimp_ros.settings import Settings
from support import messages
from support.clouds import room
from support.frames import read, through

ROUTE = simulator.driving(15)
POSES = [simulator.odometry(ROUTE, n / 50) | {"child_frame_id": "base_link"} for n in range(45, 65)]
MOUNTS = [("base_link", name, 0) for name in "ab"]


def sweep(seconds, frame, is_rolling=True):
    cloud = simulator.spinning_frame(ROUTE, seconds, 16, 480, is_rolling=is_rolling)
    return replace(cloud, header=cloud.header._replace(frame_id=frame))


def share_off_the_surfaces(found, seconds):
    in_world = Transform.from_poses(ROUTE(seconds)[None]).apply(found.reduced.cloud.xyz)
    return np.mean(scene.distance_to_surfaces(in_world) > 0.1)


def test_a_de_skewed_frame_lies_on_the_worlds_surfaces():
    on, off = (through(sweep(1, "a"), tf=MOUNTS, poses=POSES, deskew=way) for way in ("on", "auto"))
    assert share_off_the_surfaces(on, 1) < 0.005 < 0.05 < share_off_the_surfaces(off, 1)
    assert on.warnings == off.warnings == []


@pytest.mark.parametrize("last", [-2, 3], ids=["stops", "corrects"])
def test_slam_neither_bends_a_frame_nor_holds_it_up(last):
    cloud = sweep(1, "a")
    stamps = [cloud.header.stamp + step * 5 * 10**7 for step in range(-9, last + 1)]
    slam = [("map", "odom", t, (0, 0, 0), 0.05 * (t > cloud.header.stamp)) for t in stamps]
    found = through(cloud, tf=[*MOUNTS, *slam], poses=POSES, deskew="on")
    assert share_off_the_surfaces(found, 1) < 0.005


@pytest.mark.parametrize("is_rolling", [True, False])
def test_merged_frames_are_all_placed_at_the_merged_stamp(is_rolling):
    a, b = sweep(1, "a", is_rolling), sweep(1.05, "b", is_rolling)
    found = through(a, b, tf=MOUNTS, poses=POSES, deskew="on", merge=True, target_frame="base_link")
    assert found.whole.header.stamp == b.header.stamp
    assert share_off_the_surfaces(found, 1.05) < 0.005


@pytest.mark.parametrize(
    ("cloud", "tf", "cause"),
    [
        (sweep(1, "a"), MOUNTS, "no odometry"),
        (sweep(1, "a"), [], "no odometry"),
        (replace(sweep(1, "a"), header=Header(0, "a")), MOUNTS, "stamped 0"),
        (read(messages.cloud(room(50))), [], "no time field"),
        (read(messages.cloud(room(50), 16, "t@12:u4")), [], "the field 't' runs from"),
        (read(messages.scan([2] * 50)), [], "no time_increment"),
    ],
)
def test_a_frame_that_cannot_be_de_skewed_is_answered_with_a_warning(cloud, tf, cause):
    found = through(cloud, tf=tf, deskew="on")
    assert len(found.reduced.cloud) >= 50
    assert cause in found.warnings[0]


def test_the_scans_of_a_real_scanner_that_lists_its_beams_backwards_get_sharper(data):
    def blur(deskew):
        settings = Settings(ratio=1, target_frame="odom", deskew=deskew)
        with Bag(data / "bags/turtlebot4_rplidar") as bag:
            steps = Replay(bag, bag.lidar_topics(), settings).run(bag.messages())
            scans = [step.answer.whole.xyz for step in steps if step.answer]
        pairs = zip(scans, scans[8:], strict=False)
        return np.mean([np.median(cKDTree(early).query(late)[0]) for early, late in pairs])

    assert blur("on") < 0.7 * blur("off")
