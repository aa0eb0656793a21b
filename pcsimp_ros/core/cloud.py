"""A cloud's distinct valid positions in spatial order, and the lengths that follow from them.

Everything in `core` works in the cloud's local frame: float32, centred, and scaled so that
neighbours are about one unit apart. That is why no unit or origin is assumed.
"""

import math
from bisect import bisect_left
from itertools import accumulate
from typing import Any

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.errors import InputError
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import MOST_POINTS

LARGEST_COORDINATE = 1e15
"""Anything larger is a driver's way to say no return."""


def order(
    xyz: Any, threads: int, *, skip_origin: bool = False, borrow: bool = False
) -> tuple[Cloud, Floats]:
    """Returns the ordered cloud of (N, 3) coordinates, and a packed copy of them.

    With `borrow`, coordinates that are packed already stand for their own copy.
    """
    return kernels.order(as_floats(xyz), LARGEST_COORDINATE, skip_origin, borrow, threads)


def is_valid(xyz: Floats, *, skip_origin: bool = False) -> Bools:
    """Returns which rows `order` takes: finite, of a sane size, and if so asked not all zero."""
    return kernels.find_valid(as_floats(xyz), LARGEST_COORDINATE, skip_origin)


def as_floats(xyz: Any) -> Floats:
    """Returns (N, 3) numbers as float32 or float64, or raises an error that says what is wrong."""
    array = np.asarray(xyz)
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "fiu":
        raise InputError(f"xyz must be (N, 3) numbers, not {array.shape} of {array.dtype}")
    if len(array) > MOST_POINTS:
        raise InputError(f"{len(array):,} points exceed the limit of {MOST_POINTS:,}; tile them")
    if array.dtype not in (np.float32, np.float64):
        with np.errstate(invalid="ignore"):
            array = array.astype(np.float64)
    return array


def spacing(cloud: Cloud, count: float) -> float:
    """The side of the voxels of which the cloud occupies `count`, read off its octree."""
    count, occupied = min(max(count, 1.5), cloud.size - 0.25), cloud.occupied
    level = bisect_left(occupied, count)
    if not 0 < level < len(occupied):
        return 1.0
    coarser, finer = occupied[level - 1], occupied[level]
    halvings = level - 1 + math.log(count / coarser) / math.log(finer / coarser)
    return min(max(math.pow(2, math.log2(cloud.side) - halvings), 1e-12), 1e12)


def cell_bits(cloud: Cloud, count: float) -> int:
    """Returns the most bits that points in different cells share, for at least `count` cells."""
    return bisect_left(list(accumulate(cloud.parted)), count - 1)


def cells(cloud: Cloud, count: int) -> tuple[Cloud, Ints]:
    """One point from each of at least `count` octree cells, and how many points each cell has."""
    starts = np.flatnonzero(cloud.shared_bits <= cell_bits(cloud, count))
    sizes = np.append(starts[1:], cloud.size) - starts
    return cloud.take(starts + sizes // 2), sizes


def to_input_frame(cloud: Cloud, local: Floats) -> Floats:
    """Returns points of the cloud's local frame in the input's frame and unit."""
    return np.add(local.astype(np.float64) * cloud.unit, cloud.origin)


def by_input_row(cloud: Cloud, labels: Ints, rows: int) -> Ints:
    """Spreads one label a distinct position over the input's rows. Invalid rows get -1."""
    spread = np.full(rows, -1, np.int32)
    spread[cloud.index] = labels
    spread[cloud.repeats[:, 0]] = labels[cloud.repeats[:, 1]]
    return spread
