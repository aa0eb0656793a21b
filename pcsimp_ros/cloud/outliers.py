"""Finds dust and other lone returns. A sensor's points spread out with range, so the test does."""

import math

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.filters import ranges_of
from pcsimp_ros.core.cloud import by_input_row, order

COMPANY = 2
"""A point needs this many others near it."""
LONELY = 5.0
"""Near is within this many times the angle that is usual for the cloud, seen from the sensor."""
NEAREST_RANGE = 0.5
"""Near the sensor, noise spreads points. No range counts as under this share of the usual."""
UPRIGHT = 8.0
"""Beams lie far apart in height, so a pole's lone points may be this many times farther apart."""


def is_outlier(xyz: Floats, threads: int) -> Bools:
    """Returns which of these valid points, in their sensor's frame, are too lonely."""
    if len(xyz) <= COMPANY:
        return np.zeros(len(xyz), bool)
    ranges = ranges_of(xyz)
    ranges = np.maximum(ranges, NEAREST_RANGE * np.median(ranges[:: len(xyz) // 1000 + 1]))
    gaps = _gaps(xyz, threads)
    reach = LONELY * np.median(gaps / np.maximum(ranges, np.finfo(np.float32).tiny)) * ranges
    is_lonely: Bools = gaps > reach
    rows = np.flatnonzero(is_lonely)
    if len(rows) > COMPANY:
        is_lonely[rows] = _gaps(xyz[rows] / (1, 1, UPRIGHT), threads) > reach[rows] / 2
    return is_lonely


def _gaps(xyz: Floats, threads: int) -> Floats:
    """Returns the distance within which each point has its company."""
    cloud, _ = order(xyz, threads)
    neighbours = kernels.find_neighbours(cloud, 1, min(COMPANY + 1, cloud.size), math.inf, threads)
    points = cloud.points()
    gaps = np.max([ranges_of(points.take(one, axis=0) - points) for one in neighbours.T], axis=0)
    places = by_input_row(cloud, np.arange(cloud.size, dtype=np.int32), len(xyz))
    found: Floats = gaps.take(places) * cloud.unit
    return found
