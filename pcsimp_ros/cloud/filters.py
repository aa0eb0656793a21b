"""Filters. Each says which points pass, or returns those with their records unchanged."""

import math
from collections.abc import Sequence

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid

PLAUSIBLE_RANGE = 1000.0
"""Metres. With no limit set, a point is wild if it lies beyond this and far beyond the others."""
WILD_FACTOR = 20
"""How many times farther than the cloud's median point "far beyond" is."""
FEWEST_FOR_MEDIAN = 3
FULL_CIRCLE = 360


def valid_points(cloud: PointCloud) -> PointCloud:
    """Keeps the points that are finite, of a sane size, and not a sensor's "no return"."""
    return _keep(cloud, is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor))


def is_within_range(ranges: Floats, nearest: float, farthest: float | None) -> Bools:
    """Returns which ranges lie within these limits. With no upper one, only wild ones do not."""
    if farthest is None:
        farthest = PLAUSIBLE_RANGE
        if len(ranges) >= FEWEST_FOR_MEDIAN and ranges.max() > farthest:
            farthest = max(farthest, WILD_FACTOR * float(np.median(ranges)))
    is_within: Bools = (ranges >= nearest) & (ranges <= farthest)
    return is_within


def is_in_sectors(xyz: Floats, sectors: Sequence[float]) -> Bools:
    """Returns which points lie in a sector. Each runs anticlockwise between two angles."""
    azimuths = np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0], dtype=np.float64))
    is_inside = np.zeros(len(xyz), bool)
    for start, end in zip(sectors[::2], sectors[1::2], strict=True):
        width = end - start if end > start else (end - start) % FULL_CIRCLE
        is_inside |= (azimuths - start) % FULL_CIRCLE <= width
    return is_inside


def within_box(cloud: PointCloud, box: Floats) -> PointCloud:
    """Keeps the points between the box's lowest and highest corner."""
    return _keep(cloud, is_in_box(cloud.xyz, box.ravel().tolist()))


def is_in_box(xyz: Floats, bounds: Sequence[float]) -> Bools:
    """Returns which points lie within the lower and the upper bounds. Two bounds are heights."""
    half = len(bounds) // 2
    is_inside = np.ones(len(xyz), bool)
    for along, low, high in zip(xyz.T[-half:], bounds[:half], bounds[half:], strict=True):
        is_inside &= (along >= low) & (along <= high)
    return is_inside


def ranges_of(xyz: Floats) -> Floats:
    """Returns each point's distance from the origin."""
    x, y, z = xyz.T if xyz.dtype.kind == "f" else xyz.T.astype(np.float64)
    ranges: Floats = np.sqrt(x * x + y * y + z * z)
    return ranges


def is_veiling(xyz: Floats, degrees: float, beam_step: float) -> Bools:
    """Returns which of a scan's points lie behind a neighbour, almost in line with its beam."""
    following = np.roll(xyz, -1, axis=0)  # In a full circle, the first beam follows the last.
    steps = following - xyz
    outward = np.einsum("ij,ij->i", steps, xyz + following)
    lengths = ranges_of(steps) * ranges_of(xyz + following)
    is_in_line = np.abs(outward) > lengths * math.cos(math.radians(degrees))
    angles = np.arctan2(xyz[:, 1], xyz[:, 0])
    turns = np.diff(np.unwrap(np.append(angles, angles[0])))
    is_in_line &= np.rint(np.abs(turns / beam_step)) == 1
    is_behind: Bools = np.roll(is_in_line & (outward > 0), 1) | (is_in_line & (outward < 0))
    return is_behind


def _keep(cloud: PointCloud, passes: Bools) -> PointCloud:
    return cloud if passes.all() else cloud.take(np.flatnonzero(passes))
