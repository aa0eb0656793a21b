"""A route as SLAM gives it, in a nav_msgs/Path or in a TUM or KITTI file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.poses.buffer import LARGEST_POSITION, QUATERNION_LENGTHS
from pcsimp_ros.poses.names import frame_name

PATH = "nav_msgs/msg/Path"
TUM_COLUMNS, KITTI_COLUMNS = 8, 12
LATEST_SECONDS = 2**32
"""A larger time in a TUM file is in nanoseconds."""
ROTATION_TOLERANCE = 0.01


class Trajectory(NamedTuple):
    """Poses in the order of time. A KITTI file gives no times."""

    stamps: Ints | None
    poses: Floats
    """(n, 7): x, y, z and a unit quaternion as x, y, z, w."""
    frame: str = ""


def read_path(message: Any) -> Trajectory:
    """Returns the usable poses of a Path, which must each have a stamp of their own."""
    stamps = np.array([Header.of(entry).stamp for entry in message.poses], np.int64)
    rows = [
        (at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)
        for at, turn in ((entry.pose.position, entry.pose.orientation) for entry in message.poses)
    ]
    poses = np.array(rows, np.float64).reshape(-1, 7)
    is_usable = _is_sane(poses) & (stamps > 0)
    if len(poses) > 1 and len(np.unique(stamps[is_usable])) < 2:
        raise InputError("its poses have no stamps of their own, so they cannot be tied to frames")
    return _in_order(stamps[is_usable], poses[is_usable], frame_name(message.header.frame_id))


def read_trajectory(path: Path) -> Trajectory:
    """Reads a TUM file (time, x, y, z, qx, qy, qz, qw) or a KITTI file (a 3 by 4 matrix a line)."""
    try:
        lines = (
            path.read_text(encoding="utf-8-sig").replace(",", " ").replace(";", " ").splitlines()
        )
        has_header = bool(lines) and lines[0].strip()[:1].isalpha()
        rows = [line for line in lines[has_header:] if line.partition("#")[0].strip()]
        table = np.loadtxt(rows, ndmin=2) if rows else np.zeros((0, 0))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except ValueError as error:
        raise InputError(
            f"cannot read {path}: it is not rows of numbers ({brief(error)})"
        ) from error

    if table.shape[1] == KITTI_COLUMNS:
        matrices = table.reshape(-1, 3, 4)
        rotations = matrices[:, :, :3]
        errors = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
        _check_rows(path, (errors < ROTATION_TOLERANCE) & np.isfinite(table).all(axis=1))
        _check_rows(path, np.linalg.det(rotations) > 0)
        return Trajectory(
            None, np.hstack([matrices[:, :, 3], Rotation.from_matrix(rotations).as_quat()])
        )
    if table.shape[1] != TUM_COLUMNS:
        raise InputError(
            f"cannot read {path}: its rows have {table.shape[1]} numbers, where a TUM trajectory "
            f"has {TUM_COLUMNS} and a KITTI one {KITTI_COLUMNS}"
        )
    times, poses = table[:, 0], table[:, 1:]
    _check_rows(path, _is_sane(poses) & (times >= 0) & (times < LATEST_SECONDS * SECOND))
    unit = 1 if times.max() > LATEST_SECONDS else SECOND
    return _in_order(np.rint(times * unit).astype(np.int64), poses, "")


def _is_sane(poses: Floats) -> Any:
    shortest, longest = QUATERNION_LENGTHS
    lengths = np.linalg.norm(poses[:, 3:], axis=1)
    is_near = (np.abs(poses[:, :3]) < LARGEST_POSITION).all(axis=1)
    return is_near & (lengths > shortest) & (lengths < longest)


def _check_rows(path: Path, is_pose: Any) -> None:
    if not is_pose.all():
        raise InputError(f"cannot read {path}: its row {is_pose.argmin() + 1} is no pose; mend it")


def _in_order(stamps: Ints, poses: Floats, frame: str) -> Trajectory:
    distinct, rows = np.unique(stamps, return_index=True)
    poses = poses[rows]
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return Trajectory(distinct, poses, frame)
