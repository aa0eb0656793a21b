"""Filters. Each takes a cloud and returns the points that pass, with their records unchanged."""

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid

PLAUSIBLE_RANGE = 1000.0
"""Metres. With no limit set, a point is wild if it lies beyond this and far beyond the others."""
WILD_FACTOR = 20
"""How many times farther than the cloud's median point "far beyond" is."""
FEWEST_FOR_MEDIAN = 3


def valid_points(cloud: PointCloud) -> PointCloud:
    """Keeps the points that are finite, of a sane size, and not a sensor's "no return"."""
    return _keep(cloud, is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor))


def within_range(cloud: PointCloud, nearest: float, farthest: float | None) -> PointCloud:
    """Keeps the points within these ranges. If the origin is unknown, drops only wild ones."""
    xyz, centre = cloud.xyz, cloud.origin
    if centre is None:
        centre, nearest, farthest = np.median(xyz, axis=0), 0.0, None
    x, y, z = (xyz[:, axis] - centre[axis] for axis in range(3))
    ranges = np.sqrt(x * x + y * y + z * z)
    if farthest is None:
        farthest = PLAUSIBLE_RANGE
        if len(ranges) >= FEWEST_FOR_MEDIAN and ranges.max() > farthest:
            farthest = max(farthest, WILD_FACTOR * float(np.median(ranges)))
    return _keep(cloud, (ranges >= nearest) & (ranges <= farthest))


def within_box(cloud: PointCloud, box: Floats) -> PointCloud:
    """Keeps the points between the box's lowest and highest corner."""
    return _keep(cloud, ((cloud.xyz >= box[0]) & (cloud.xyz <= box[1])).all(axis=1))


def _keep(cloud: PointCloud, passes: Bools) -> PointCloud:
    return cloud if passes.all() else cloud.take(np.flatnonzero(passes))
