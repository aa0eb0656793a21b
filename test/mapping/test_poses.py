import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from pcsimp_ros.mapping.poses import NoPoseError, PoseBuffer
from pcsimp_ros.mapping.rigid import Rigid, interpolate
from support.messages import header, plain, transform

S = 10**9


def buffer(*moving, static=()):
    poses = PoseBuffer()
    for entries, is_static in (moving, False), (static, True):
        for entry in entries:
            poses.add_transforms(plain(transform(*entry)), static=is_static)
    return poses


def place(poses, target, source, stamp, point=(0, 0, 0)):
    return poses.lookup(target, source, np.array([stamp])).apply(np.array([point]))[0]


def test_interpolation_matches_scipy():
    rng, times = np.random.default_rng(0), np.arange(6.0)
    turns, wanted = Rotation.random(6, random_state=0), rng.uniform(0, 5, 50)
    poses = np.hstack([rng.normal(size=(6, 3)), turns.as_quat()])
    found = Rigid.from_poses(interpolate(times, poses, wanted))
    assert np.allclose(found.rotation, Slerp(times, turns)(wanted).as_matrix())
    assert np.allclose(found.translation[:, 0], np.interp(wanted, times, poses[:, 0]))


def test_a_chain_worked_by_hand_with_leading_slashes():
    poses = buffer(
        ("/odom", "/base", 10 * S, (0, 0, 0), 0),
        ("odom", "base", 12 * S, (4, 0, 0), np.pi),
        static=[("base", "/laser", 0, (1, 0, 0.5)), ("odom", "dock", 0, (0, 5, 0))],
    )
    assert place(poses, "odom", "laser", 11 * S, (1, 0, 0)) == pytest.approx([2, 2, 0.5])
    assert place(poses, "dock", "laser", 11 * S, (1, 0, 0)) == pytest.approx([2, -3, 0.5])


def test_nothing_is_extrapolated():
    poses = buffer(("odom", "base", 10 * S), ("odom", "base", 11 * S))
    for stamp, text, final in (
        (12 * S, "ends 1.000 s before", False),
        (9 * S, "starts 1.000 s", True),
    ):
        with pytest.raises(NoPoseError, match=f"'odom' to 'base' {text}") as raised:
            place(poses, "odom", "base", stamp)
        assert raised.value.final == final


def test_a_missing_link_is_named_with_the_known_frames():
    poses = buffer(("odom", "base", S), static=[("mount", "laser", 0)])
    with pytest.raises(NoPoseError, match=r"links 'mount' to 'odom'.*base, laser, mount, odom"):
        place(poses, "odom", "laser", S)


def test_a_jump_back_clears_moving_links_and_keeps_static_ones():
    poses = buffer(
        ("odom", "base", 130 * S),
        ("map", "odom", 130 * S),
        static=[("base", "laser", 0, (1, 0, 0))],
    )
    poses.add_transforms(plain(transform("odom", "base", 100 * S, (7, 0, 0))))
    assert place(poses, "odom", "laser", 100 * S) == pytest.approx([8, 0, 0])
    with pytest.raises(NoPoseError, match="since time jumped back"):
        place(poses, "map", "laser", 100 * S)


def test_a_pose_stamped_gives_the_pose_of_the_sensors_base():
    poses = buffer(("odom", "base", S, (50, 0, 0)), static=[("base", "laser", 0, (1, 0, 0))])
    pose = {
        "position": {"x": 3.0, "y": 0.0, "z": 0.0},
        "orientation": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0},
    }
    poses.add_pose(plain({"header": header(S, "world"), "pose": pose}))
    assert place(poses, "world", "laser", S) == pytest.approx([4, 0, 0])


def test_cycles_and_broken_transforms_do_no_harm():
    poses = buffer(("a", "b", S), ("b", "a", S), ("map", "c", S, (np.nan, 0, 0)))
    for frame in "a", "c":
        with pytest.raises(NoPoseError, match="no transform links"):
            place(poses, "map", frame, S)
