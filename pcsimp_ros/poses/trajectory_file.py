"""Reads and writes trajectory files: TUM, KITTI, and tables whose header names the columns."""

import re
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.poses.buffer import LARGEST_POSITION
from pcsimp_ros.poses.rotations import quaternions_of
from pcsimp_ros.poses.trajectory import Trajectory, is_pose
from pcsimp_ros.poses.transform import Transform

TUM_COLUMNS = ["time", "x", "y", "z", "qx", "qy", "qz", "qw"]
KITTI_COLUMNS = 12
LATEST_SECONDS = 2**32
"""No stamp is later, so a larger time is in a finer unit."""
ROTATION_TOLERANCE = 0.01
UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_UNIT = re.compile(r"[\W_](s|ms|us|ns)\W*$")
_TIME = re.compile(r"time|stamp|^t(\W|_n?[mu]?s|$)|^secs?$")
_ROTATION = re.compile(
    r"(?:^|[\W_])(?:q|quat|quaternion|orientation|rot|rotation)\w*?\W?([xyzw])\b"
)
_POSITION = re.compile(r"(?:^|^[tp]|(?:^p_\w*?|pos|position|translation)[\W_]?)([xyz])(?:_m)?\b")


def read_trajectory(path: Path) -> Trajectory:
    """Returns the file's poses, or raises an error that names what is wrong with it."""
    try:
        return _parse(path.read_text(encoding="utf-8-sig").replace('"', "").splitlines())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValueError as error:
        reason = f"it is not rows of numbers ({brief(error)})"
        raise InputError(f"cannot read {path}: {reason}") from error


def write_trajectory(path: Path, stamps: Ints, poses: Transform) -> None:
    """Writes a TUM file."""
    rows = np.hstack([poses.translation, quaternions_of(poses.rotation)])
    with path.open("w") as file:
        for stamp, row in zip(stamps.tolist(), rows.tolist(), strict=True):
            print(f"{stamp // SECOND}.{stamp % SECOND:09}", *row, file=file)


def _parse(lines: list[str]) -> Trajectory:
    lines = [line for line in lines if line.strip(" \t,;")]
    start = next((n for n, line in enumerate(lines) if re.match(r"\s*[-+.\d]", line)), len(lines))
    rows = [line for line in lines[start:] if line.partition("#")[0].strip()]
    delimiter = next((sign for sign in ";\t," if rows and sign in rows[0]), None)
    # Where something else parts the cells, a comma is the decimal mark.
    rows = [row if delimiter == "," else row.replace(",", ".") for row in rows]
    rows = [row.partition("#")[0].rstrip(" \t,;") for row in rows]
    parting = None if delimiter == "\t" else delimiter
    cells = np.loadtxt(rows, object, delimiter=parting, ndmin=2) if rows else np.zeros((0, 0))

    title = lines[start - 1].lower().strip(" \t#%") if start else ""
    if not (delimiter and delimiter in title):
        title, delimiter = re.sub(r"\s+(?=[\[(])", "", title).replace(",", " "), None
    names = [name.strip() for name in title.split(delimiter) if name.strip()]
    columns = [_meaning(name) for name in names] if len(names) == cells.shape[1] else []
    if set(TUM_COLUMNS) <= set(columns):
        # A table from `rostopic echo` has the time of receipt, and then that of the header.
        time = len(columns) - 1 - columns[::-1].index("time")
        unit = _UNIT.search(names[time])
        poses = cells[:, [columns.index(name) for name in TUM_COLUMNS[1:]]].astype(float)
        return _timed(cells[:, time].astype(float), poses, UNITS[unit[1]] if unit else None)
    table = cells.astype(float)
    if table.shape[1] == KITTI_COLUMNS:
        return _of_matrices(table.reshape(-1, 3, 4))
    if table.shape[1] != len(TUM_COLUMNS):
        raise InputError(
            f"its rows have {table.shape[1]} numbers, where a TUM trajectory has "
            f"{len(TUM_COLUMNS)} and a KITTI one {KITTI_COLUMNS}; a header may name "
            f"{', '.join(TUM_COLUMNS)} among other columns"
        )
    is_comment = start > 0 and lines[start - 1].lstrip().startswith("#")
    if columns and (any(columns[1:]) or not is_comment):
        missing = [name for name in TUM_COLUMNS if name not in columns]
        raise InputError(f"its header does not name {', '.join(missing)}; use those names")
    return _timed(table[:, 0], table[:, 1:], None)


def _meaning(name: str) -> str:
    """Returns the TUM column that has this name in a header, or an empty text."""
    if _TIME.search(name):
        return "time"
    if name == "w":
        return "qw"
    if rotation := _ROTATION.search(name):
        return f"q{rotation[1]}"
    position = _POSITION.search(name)
    return position[1] if position else ""


def _timed(times: Floats, poses: Floats, unit: int | None) -> Trajectory:
    _check_rows(is_pose(poses) & (times >= 0) & (times * (unit or 1) < LATEST_SECONDS * SECOND))
    fitting = (each for each in UNITS.values() if times.max() * each < LATEST_SECONDS * SECOND)
    return Trajectory.ordered(np.rint(times * (unit or next(fitting))).astype(np.int64), poses)


def is_rigid(matrices: Floats) -> Bools:
    """Returns which 3 by 4 matrices hold a rotation, which may be rounded, and a position."""
    rotations = matrices[:, :, :3]
    with np.errstate(all="ignore"):
        errors = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
        is_turn = (errors < ROTATION_TOLERANCE) & (np.linalg.det(rotations) > 0)
    is_near = (np.abs(matrices[:, :, 3]) < LARGEST_POSITION).all(axis=1)
    return np.asarray(is_near & is_turn)


def _of_matrices(matrices: Floats) -> Trajectory:
    _check_rows(is_rigid(matrices))
    turns = quaternions_of(matrices[:, :, :3])
    return Trajectory(None, np.hstack([matrices[:, :, 3], turns]))


def _check_rows(is_good: Bools) -> None:
    if not is_good.all():
        raise InputError(f"its row {is_good.argmin() + 1} is no pose; mend it")
