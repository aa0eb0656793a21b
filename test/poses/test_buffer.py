import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import NoPoseError, Query
from pcsimp_ros.poses.transform import Transform, interpolate
from support.messages import header, plain, transform

S = 10**9


def buffer(*moving, static=()):
    poses = PoseBuffer()
    for entries, is_static in (moving, False), (static, True):
        for entry in entries:
            poses.add_transforms(plain(transform(*entry)), static=is_static)
    return poses


def place(poses, target, source, stamp, point=(0, 0, 0)):
    return poses.lookup(target, source, Query(np.array([stamp]))).apply(np.array([point]))[0]


def drive(tenths):
    """Odometry at 1 m/s."""
    return [("odom", "base", n * 10**8, (n / 10, 0, 0)) for n in tenths]


def test_interpolation_matches_scipy():
    rng, times = np.random.default_rng(0), np.arange(6.0)
    turns, wanted = Rotation.random(6, random_state=0), rng.uniform(0, 5, 50)
    poses = np.hstack([rng.normal(size=(6, 3)), turns.as_quat()])
    found = Transform.from_poses(interpolate(times, poses, wanted))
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


def test_a_late_stamp_affects_its_own_link_alone_and_only_until_the_next():
    poses = buffer(*drive(range(10, 40)), ("base", "wheel", 3 * S), ("base", "wheel", S // 10))
    assert place(poses, "odom", "base", 3 * S) == pytest.approx([3, 0, 0])
    for entry in ("odom", "base", 0, (99, 0, 0)), *drive([40]):
        poses.add_transforms(plain(transform(*entry)))
    assert place(poses, "odom", "base", 3 * S) == pytest.approx([3, 0, 0])


def test_a_link_starts_again_when_its_stamps_stay_early():
    again = [(*entry[:3], (7, 0, 0)) for entry in drive(range(10, 15))]
    poses = buffer(*drive(range(10, 100)), *again)
    assert place(poses, "odom", "base", 12 * S // 10) == pytest.approx([7, 0, 0])
    with pytest.raises(NoPoseError, match="ends"):
        place(poses, "odom", "base", 5 * S)


@pytest.mark.parametrize("wild", [[20], [20, 21, 22]])
def test_wild_poses_are_passed_over(wild):
    entries = [(*e[:3], (500, 0, 0)) if e[2] // 10**8 in wild else e for e in drive(range(1, 40))]
    poses = buffer(*entries)
    for millis in range(1900, 100 * wild[-1] + 101, 50):
        assert place(poses, "odom", "base", millis * 10**6) == pytest.approx([millis / 1000, 0, 0])


def test_a_jump_is_not_interpolated_across():
    poses = buffer(*drive(range(1, 20)), *[(*e[:3], (50, 0, 0)) for e in drive(range(20, 40))])
    with pytest.raises(NoPoseError, match="jumps"):
        place(poses, "odom", "base", 195 * S // 100)
    assert place(poses, "odom", "base", 2 * S) == pytest.approx([50, 0, 0])


def test_a_correction_holds_until_the_next_one():
    poses = buffer(("map", "odom", S, (1, 0, 0)), ("map", "odom", 9 * S, (3, 0, 0)))
    assert place(poses, "map", "odom", 5 * S) == pytest.approx([1, 0, 0])


def test_a_child_follows_its_new_parent():
    second = [("map", "base", tenths * 10**8, (tenths, 0, 0)) for tenths in range(40, 45)]
    poses = buffer(*drive(range(1, 20)), *second)
    assert "odom" not in poses.routes_from("base")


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
