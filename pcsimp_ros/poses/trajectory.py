"""A route as SLAM gives it, and the reader of a nav_msgs/Path."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints, Records
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError
from pcsimp_ros.poses.buffer import LARGEST_POSITION, QUATERNION_LENGTHS
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.transform import CLEARLY_BETTER, Transform

PATH = "nav_msgs/msg/Path"
_CDR_PREFIX, _NAME_START, _POSE_BYTES = 4, 12, 56
_POSES_AT_ONCE = 1024
_SLIGHTEST_MISFIT = 1e-3
MOST_COMPARED = 200
"""Routes are compared at about this many poses."""


class Trajectory(NamedTuple):
    """Poses in the order of time. A KITTI file gives no times."""

    stamps: Ints | None
    poses: Floats
    """(n, 7): x, y, z and a unit quaternion as x, y, z, w."""
    frame: str = ""

    @property
    def end(self) -> int:
        """The last stamp."""
        return 0 if self.stamps is None else int(self.stamps.max(initial=0))

    @classmethod
    def ordered(cls, stamps: Ints, poses: Floats, frame: str = "") -> "Trajectory":
        """Returns the trajectory of poses in any order, whose quaternions may be rounded."""
        rows = np.argsort(stamps, kind="stable")
        poses = poses[rows]
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        return cls(stamps[rows], poses, frame)


def is_pose(poses: Floats) -> Bools:
    """Returns which rows hold a position of a sane size and a rotation."""
    shortest, longest = QUATERNION_LENGTHS
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(poses[:, 3:], axis=1)
    is_near = (np.abs(poses[:, :3]) < LARGEST_POSITION).all(axis=1)
    return np.asarray(is_near & (lengths > shortest) & (lengths < longest))


def read_path(data: bytes) -> Trajectory:
    """Returns the usable poses of a serialized Path, which must have stamps of their own.

    NumPy views the bytes, since making objects of 50,000 poses takes seconds.
    """
    order, body = "<" if data[1:2] == b"\x01" else ">", memoryview(data)[_CDR_PREFIX:]
    stamps, poses = [np.zeros(0, np.int64)], [np.zeros((0, 7))]
    try:
        (length,) = struct.unpack_from(f"{order}8xI", body)
        frame = bytes(body[_NAME_START : _NAME_START + length]).rstrip(b"\0").decode()
        offset = _NAME_START + length + -length % 4
        (left,) = struct.unpack_from(f"{order}I", body, offset)
        offset += 4
        while left:
            run = _poses_of_one_size(body, offset, left, order)
            stamps.append(run["sec"].astype(np.int64) * SECOND + run["nanosec"])
            poses.append(run["pose"])
            offset, left = offset + run.nbytes, left - len(run)
    except (struct.error, ValueError, IndexError) as error:
        raise InputError(f"it is not a valid {PATH}") from error
    times, rows = np.concatenate(stamps), np.concatenate(poses).astype(np.float64)
    is_usable = is_pose(rows) & (times > 0)
    if len(rows) > 1 and len(np.unique(times[is_usable])) < 2:
        raise InputError("its poses have no stamps of their own, so they cannot be tied to frames")
    return Trajectory.ordered(times[is_usable], rows[is_usable], frame_name(frame))


def _poses_of_one_size(body: memoryview, offset: int, most: int, order: str) -> Records:
    """Views the PoseStamped at this offset, and those after it whose frame names are as long."""
    (length,) = struct.unpack_from(f"{order}8xI", body, offset)
    start = _NAME_START + length + -(offset + _NAME_START + length) % 8
    size = start + _POSE_BYTES
    formats = [f"{order}i4", f"{order}u4", f"{order}u4", (f"{order}f8", 7)]
    names = ["sec", "nanosec", "length", "pose"]
    layout = np.dtype({"names": names, "formats": formats, "offsets": [0, 4, 8, start]})
    # Only the first may start off a multiple of eight bytes, and so be padded in its own way.
    count = min(1 if offset % 8 else most, _POSES_AT_ONCE, (len(body) - offset) // size)
    run = np.frombuffer(body, layout, count, offset)
    return run[: np.append(run["length"] != run["length"][0], True).argmax()]


def step_misfit(route: Transform, given: Transform) -> float:
    """Returns how much the steps of two routes differ, whatever frames the routes are in."""
    steps, given_steps = (poses[:-1].inverse() @ poses[1:] for poses in (route, given))
    return float(steps.distance_to(given_steps).sum() / max(len(steps), 1))


def clearly_best(misfits: Mapping[str, float], plain: str) -> str:
    """Returns the plain choice, unless another fits clearly better."""
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] + _SLIGHTEST_MISFIT < CLEARLY_BETTER * misfits[plain] else plain


def whose_poses(given: Transform, routes: Mapping[str, Transform], start: Transform) -> str:
    """Returns the frame whose route in the odometry's frame matches the given poses.

    Where the motion cannot tell, as on a straight road, it is the first, unless another starts
    clearly nearer to them. `start` takes a route into the frame that the poses are likely to be in.
    """
    gaps = {name: float((start @ routes[name][0]).distance_to(given[0])[0]) for name in routes}
    nearest = clearly_best(gaps, next(iter(routes)))
    return clearly_best({name: step_misfit(routes[name], given) for name in routes}, nearest)
