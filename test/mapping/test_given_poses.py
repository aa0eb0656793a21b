"""Poses are used as they are given, and only the sensor's own chain can be the world."""

import gc
import weakref

import numpy as np
import pytest
from numpy.linalg import inv
from scipy.spatial.transform import Rotation

from pcsimp_ros.evaluation import scene
from pcsimp_ros.poses.buffer import MOST_LINKS
from support import robots
from support.rig import Rig
from support.robots import base_pose, clouds, links, matrix, mount, odometry, ticks

TIMES = ticks(0, 3.2, 50)


def pitched(angle):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("y", angle).as_matrix()
    return pose


def drifting(parent, tilt):
    def pose(t):
        return matrix(0.3 * t, 0.2 * t) @ base_pose(t) @ pitched(tilt * t)

    return mount() + links(parent, "base_link", pose, TIMES) + clouds()


@pytest.mark.parametrize(
    ("parent", "tilt", "mode", "is_registered"),
    [
        ("odom", 0, "auto", True),
        ("odom", 0.002, "auto", False),
        ("map", 0, "auto", False),
        ("odom", 0.002, "on", True),
        ("odom", 0, "off", False),
    ],
    ids=["wheels", "six degrees of freedom", "SLAM's own", "on", "off"],
)
def test_only_poses_that_drift_by_nature_are_registered(parent, tilt, mode, is_registered):
    rig = Rig(refine_poses=mode).play(drifting(parent, tilt))
    assert rig.figures.correction > 0.5 if is_registered else rig.figures.correction < 1e-9


def test_the_remedy_for_frames_that_disagree_fits_the_poses():
    def remedy(parent, mode):
        return Rig(refine_poses=mode).play(drifting(parent, 0)).figures.remedy

    assert "refine_poses to on" in remedy("odom", "off")
    assert "pose_frame" in remedy("map", "auto")
    assert "better poses" in remedy("odom", "auto")


OTHERS = {
    "a second robot": links("map", "r2/odom", lambda _: matrix(), TIMES)
    + links("r2/odom", "r2/base_link", lambda t: matrix(2 * t, yaw=t), TIMES),
    "a tracked person": links("base_link", "person_1", lambda t: matrix(3, 2 * t), TIMES),
    "short-lived frames": [
        robots.link(n / 1000, "odom", f"object_{n}", matrix(n)) for n in range(3 * MOST_LINKS)
    ],
}


@pytest.mark.parametrize("other", OTHERS)
def test_nothing_else_that_moves_becomes_the_world(other):
    slam = links("map", "odom", lambda _: matrix(), TIMES)
    rig = Rig().play(mount(), slam, odometry(), clouds(), OTHERS[other])
    assert (rig.mapper.frame, rig.drops) == ("map", [])
    assert len(rig.poses.links) <= MOST_LINKS
    robots.assert_true(rig.map.xyz)


def test_the_last_correction_holds_when_slam_stops():
    shift = matrix(3, -2, 0, 0.4)
    own = links("odom", "base_link", lambda t: inv(shift) @ base_pose(t), TIMES)
    slam = links("map", "odom", lambda _: shift, ticks(0, 0.5))
    rig = Rig(pose_wait=0.5).play(mount(), own, slam, clouds())
    assert (rig.mapper.placed, rig.mapper.frame) == (31, "map")
    robots.assert_true(rig.map.xyz)


def test_an_upside_down_link_of_any_name_serves_once_it_is_named():
    inverted = links("lidar", "start", lambda t: inv(robots.sensor_pose(t)), ticks(0, 3))
    robots.assert_true(Rig(map_frame="start").play(inverted, clouds()).map.xyz)


def test_two_robots_with_their_own_odometry_share_a_map():
    shift = matrix(5, 1, 0, 1.0)
    first = [*mount(), *odometry(), *links("map", "odom", lambda _: matrix(), TIMES), *clouds()]
    second = links("map", "r2/odom", lambda _: shift, TIMES)
    second += links("r2/odom", "r2/lidar", lambda t: inv(shift) @ robots.sensor_pose(3 - t), TIMES)
    second += [robots.cloud(t, robots.view(round(3 - t, 1)), "r2/lidar") for t in ticks(0, 3)]
    rig = Rig(refine_poses="off").play(first, second)
    assert (rig.mapper.placed, rig.has_said("jumped")) == (62, False)
    robots.assert_true(rig.map.xyz)


def test_a_cloud_in_the_map_frame_is_not_corrected_twice():
    shift = matrix(3, -2, 0, 0.4)
    own = links("odom", "base_link", lambda t: inv(shift) @ base_pose(t), TIMES)
    placed = robots.moved(robots.sensor_pose(1), robots.view(1.0))
    other = [("/placed", *robots.cloud(2, placed, "map")[1:])]
    rig = Rig().play(mount(), own, links("map", "odom", lambda _: shift, TIMES), clouds(), other)
    assert rig.mapper.placed == 32
    robots.assert_true(rig.map.xyz)


def test_a_named_pose_topic_that_stays_silent_is_not_replaced_by_tf():
    rig = Rig(pose_topic="/ekf").play(mount(), odometry(), clouds())
    assert rig.mapper.placed == 0
    assert "no pose has come on /ekf" in rig.drops[0]


def test_with_one_pose_for_each_frame_a_long_step_to_the_origin_is_just_a_step():
    def pose(t):
        return inv(base_pose(90.0)) @ base_pose(t)

    times = [0, 0.1, 0.2, 90.0]
    rig = Rig(refine_poses="off").play(
        mount(), links("odom", "base_link", pose, times), clouds(times)
    )
    assert rig.mapper.placed == 4
    assert rig.figures.correction < 1e-9


def test_poses_that_run_far_ahead_of_a_lossless_replay_are_kept():
    rig = Rig(lossless=True, map_frame="odom")
    for tenths in range(1, 30_000):
        rig.tf("odom", "lidar", tenths * 10**8, (tenths / 10, 0, 0))
    rig.frame(robots.messages.cloud([[1, 2, 3]], stamp=10**9))
    assert rig.map.xyz.tolist() == [[2, 2, 3]]


def test_old_poses_are_forgotten_as_the_frames_go_on():
    rig = Rig(map_frame="odom")
    for second in range(1, 500):
        rig.tf("odom", "lidar", second * 10**9)
        rig.frame(robots.messages.cloud([[1, 2, 3]], stamp=second * 10**9), second)
    assert len(rig.poses.links[0].samples) < 150


def test_a_reset_and_the_end_of_a_run_free_the_store_at_once():
    gc.disable()
    try:
        rig = Rig().play(drifting("odom", 0))
        first = weakref.ref(rig.mapper.builder.store)
        rig.mapper.reset()
        second = weakref.ref(rig.mapper.builder.store)
        assert first() is None
        rig.play(drifting("odom", 0)).mapper.state()
        del rig
        assert second() is None
    finally:
        gc.enable()


def test_the_poses_that_were_used_place_the_frames():
    rig = Rig().play(drifting("odom", 0))
    stamps, poses = rig.mapper.used_poses()
    assert stamps.tolist() == [robots.stamp(t) for t in ticks(0, 3)]
    assert scene.distance_to_surfaces(poses[-1].apply(robots.view(3.0))).mean() < 0.04
