"""What moves when SLAM corrects the route, by a jump on tf or by a Path."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.linalg import inv

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.poses.trajectory import PATH, read_path
from support import drives, messages, robots
from support.rig import Rig
from support.robots import MOUNT, base_pose, clouds, links, matrix, mount, path, ticks

TIMES = ticks(0, 5.2, 50)


def drift(seconds):
    return matrix(0.2 * seconds, 0.1 * seconds, 0, 0.003 * seconds)


def drifting():
    odometry = links("odom", "base_link", lambda t: drift(t) @ base_pose(t), TIMES)
    return mount() + odometry + clouds(ticks(0, 5))


def closure(at=4):
    return links("map", "odom", lambda t: inv(drift(t)) if t >= at else matrix(), TIMES)


def off(rig):
    return drives.off(rig.map.xyz)


def played(*entries, **settings):
    return Rig(refine_poses="off", keep_moving=True, **settings).play(*entries)


@pytest.mark.parametrize("recovery", [3.5, 4], ids=["at once", "later"])
@pytest.mark.parametrize("is_covered", [True, False], ids=["covered", "seeing"])
def test_a_robot_that_is_carried_leaves_its_map_in_place(recovery, is_covered):
    def true(t):
        return t if t < 2 else t + 6

    def wheels(t):
        return base_pose(min(t, 1.5)) @ inv(base_pose(true(3.5))) @ base_pose(true(max(t, 3.5)))

    def seen(t):
        return round(min(t, 1.5) if t < 3.5 else true(t), 1)

    slam = links(
        "map",
        "odom",
        lambda t: base_pose(true(t)) @ inv(wheels(t)) if t >= recovery else matrix(),
        TIMES,
    )
    times = [t for t in ticks(0, 5) if not (is_covered and 1.5 < t < 3.5)]
    frames = [robots.cloud(t, robots.view(seen(t))) for t in times]
    rig = played(mount(), links("odom", "base_link", wheels, TIMES), slam, frames)
    assert off(rig) < 0.005


def test_a_correction_that_the_next_frames_do_not_continue_moves_nothing():
    """The wheels slipped all at once, so the map so far is right."""
    slip = matrix(0, 2, 0, 0.3)
    odometry = links(
        "odom",
        "base_link",
        lambda t: slip @ base_pose(t) if t > 2.05 else base_pose(t),
        ticks(0, 3),
    )
    slam = links("map", "odom", lambda t: inv(slip) if t > 2.05 else matrix(), ticks(0, 3))
    rig = played(mount(), odometry, slam, clouds())
    assert rig.has_said("the map stays")
    assert off(rig) < 0.002


def test_slight_corrections_are_followed_as_they_come():
    rig = played(drifting(), closure(at=0))
    assert (off(rig) < 0.002, rig.has_said("jumped")) == (True, False)


def test_each_closure_is_spread_over_the_route_since_the_last():
    def slip(t):
        return matrix(0, 0.6 * max(t - 2.5, 0) + 0.1 * min(t, 2.5))

    def correction(t):
        return inv(slip(5 if t >= 5 else 2.5 if t >= 2.5 else 0))

    odometry = links("odom", "base_link", lambda t: slip(t) @ base_pose(t), TIMES)
    rig = played(mount(), odometry, links("map", "odom", correction, TIMES), clouds(ticks(0, 5)))
    assert off(rig) < 0.02


def test_odometry_whose_frame_turns_as_a_whole_is_turned_back():
    odometry = links("odom", "base_link", lambda t: matrix(yaw=0.03 * t) @ base_pose(t), TIMES)
    slam = links("map", "odom", lambda t: matrix(yaw=-0.15 * (t >= 5)), TIMES)
    assert off(played(mount(), odometry, slam, clouds(ticks(0, 5)))) < 0.05


def test_an_error_in_each_turn_bends_the_route_back():
    poses = {0: base_pose(0)}
    for before, t in pairwise(TIMES):
        poses[t] = poses[before] @ inv(base_pose(before)) @ base_pose(t) @ matrix(yaw=0.0008)
    slam = links(
        "map", "odom", lambda t: base_pose(5) @ inv(poses[5]) if t >= 5 else matrix(), TIMES
    )
    rig = played(mount(), links("odom", "base_link", poses.get, TIMES), slam, clouds(ticks(0, 5)))
    assert off(rig) < 0.05


def test_a_correction_takes_back_the_votes_that_the_drift_has_cast():
    def sinking(t):
        return matrix(z=-0.15 * t) @ base_pose(t)

    entries = mount() + links("odom", "base_link", sinking, TIMES) + clouds(ticks(0, 5))
    rig = Rig(refine_poses="off").play(entries)
    wrongly_removed = rig.figures.removed
    rig.play([path(base_pose, 5)]).mapper.state()
    assert rig.figures.removed < wrongly_removed / 4


@pytest.mark.parametrize("part", [matrix(), MOUNT], ids=["base", "lidar"])
def test_a_path_may_be_the_bases_or_the_lidars(part):
    assert off(played(drifting(), [path(lambda t: base_pose(t) @ part, 5)])) < 0.005


def test_pose_frame_says_whose_a_path_is():
    entries = drifting(), [path(lambda t: base_pose(t) @ MOUNT, 5)]
    assert off(played(*entries, pose_frame="lidar")) < 0.005
    assert off(played(*entries, pose_frame="base_link")) > 0.5


@pytest.mark.parametrize("is_of_base", [True, False], ids=["base", "lidar"])
def test_a_true_path_leaves_the_map_of_a_gimbal_true(is_of_base):
    def pose(t):
        return base_pose(t) if is_of_base else robots.sensor_pose(t) @ matrix(yaw=2 * t)

    rig = played(robots.gimbal(), robots.odometry(), [path(pose, 3)])
    assert rig.mapper.state().header.frame_id == "map"
    assert off(rig) < 0.002


def test_a_path_in_the_odometrys_frame_is_put_into_the_world():
    """LIO-SAM corrects its Path in `odom`, and ties that to `map` by a static link."""
    shift = matrix(3, -2, 0, 0.4)
    own = links("odom", "base_link", lambda t: inv(shift) @ drift(t) @ base_pose(t), TIMES)
    fixed = [robots.link(0, "map", "odom", shift, "/tf_static")]
    route = [path(lambda t: inv(shift) @ base_pose(t), 5, "odom")]
    assert off(played(mount(), fixed, own, clouds(ticks(0, 5)), route)) < 0.005


def test_a_path_from_before_a_closure_does_not_undo_it():
    stale = [path(lambda t: drift(t) @ base_pose(t), at) for at in (3, 3.5)]
    assert off(played(drifting(), closure(), stale)) < 0.02


def test_a_path_that_is_followed_ends_the_registration_in_3d():
    routes = [path(lambda t: drift(t) @ base_pose(t), at) for at in range(5)]
    rig = Rig().play(drifting(), routes, [path(base_pose, 5)])
    assert not rig.has_said("are registered")
    assert off(rig) < 0.005


def test_a_path_whose_poses_share_one_stamp_is_refused():
    values = path(base_pose, 2)[3]
    for pose in values["poses"]:
        pose["header"] = values["header"]
    with pytest.raises(InputError, match="no stamps of their own"):
        read_path(encode(PATH, values))


@pytest.mark.parametrize("names", [["map"], ["", "a", "odom", "a_long_name"]], ids=str)
def test_a_path_is_read_from_its_bytes_whatever_its_frame_names(names):
    values = path(base_pose, 4)[3]
    for number, pose in enumerate(values["poses"]):
        pose["header"]["frame_id"] = names[number % len(names)]
    data = encode(PATH, values)
    route = read_path(data)
    assert route.stamps.tolist() == [robots.stamp(t) for t in ticks(0, 4, 5)]
    assert np.allclose(route.poses[:, :3], [base_pose(t)[:3, 3] for t in ticks(0, 4, 5)])
    for size in range(0, len(data), 37):
        with pytest.raises(InputError, match="not a valid"):
            read_path(data[:size])


def test_an_empty_path_is_no_error():
    assert not len(read_path(encode(PATH, {"header": messages.header()})).poses)


def jittering(size):
    return links("map", "odom", lambda t: matrix(0, size * (round(t * 5) % 2)), TIMES)


def test_a_noisy_localiser_is_weighed_only_now_and_then():
    rig = played(mount(), robots.odometry(TIMES), jittering(0.3), clouds(ticks(0, 5)))
    assert 1 <= sum("jumped" in note for note in rig.told) <= 3


def test_a_noisy_localiser_does_not_blur_frames_that_are_registered():
    entries = mount(), robots.odometry(TIMES), jittering(0.3), clouds(ticks(0, 5))
    rig = Rig(refine_poses="on").play(*entries)
    assert (rig.has_said("jumped"), off(rig) < 0.02) == (False, True)


def test_tf_does_not_pull_the_map_off_a_path_in_another_frame():
    shift = matrix(30, -20, 0, 0.4)
    routes = [path(lambda t: shift @ base_pose(t), at, "slam") for at in range(1, 6)]
    rig = played(drifting(), closure(at=0), routes)
    assert not rig.has_said("jumped")
    assert drives.off(robots.moved(inv(shift), rig.map.xyz)) < 0.005


def mislaid(shift, until=2):
    """A robot that SLAM has in the wrong place at first."""
    own = links("odom", "base_link", lambda t: inv(shift) @ base_pose(t), TIMES)
    return mount() + own + links("map", "odom", lambda t: shift if t >= until else matrix(), TIMES)


def test_a_correction_spares_the_resumed_map():
    saved, rig = played(mount(), robots.odometry(), clouds()).map, Rig(keep_moving=True)
    rig.mapper.resume(saved)
    rig.play(mislaid(matrix(0, 500)), clouds(), [path(base_pose, 1)])
    assert np.array_equal(rig.map.xyz[: len(saved)], saved.xyz)
    assert off(rig) < 0.002


def test_after_a_relocalisation_the_grid_and_the_views_are_those_of_a_robot_that_knew_its_place():
    shift, frames = matrix(0, 1.2, 0.6), clouds(ticks(0, 5))
    late, at_once = (Rig(refine_poses="off").play(mislaid(shift, at), frames) for at in (2, 0))
    assert late.figures.points == pytest.approx(at_once.figures.points, rel=0.002)
    assert late.figures.removed <= at_once.figures.removed + 20


def test_registration_goes_on_after_a_relocalisation():
    rig = Rig(refine_poses="on").play(mislaid(matrix(0, 1.2)), clouds(ticks(0, 5)))
    reference = rig.mapper.builder.router._references[False]
    assert drives.off(reference._xyz[: reference._size]) < 0.02
    assert off(rig) < 0.02


def test_a_sensor_that_lags_does_not_take_a_jump_back():
    late = [("/late", kind, time + 10**9, values) for _, kind, time, values in clouds()]
    rig = played(mislaid(matrix(0, 50)), clouds(ticks(0, 4)), late)
    assert sum("jumped" in note for note in rig.told) == 1
    assert off(rig) < 0.002
