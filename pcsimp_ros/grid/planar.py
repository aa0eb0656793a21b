"""Tells a planar scanner's points from a 3D sensor's, and finds those that struck the floor."""

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.grid.floor import COLUMN, HALF_LANE
from pcsimp_ros.grid.neighbourhoods import neighbourhoods
from pcsimp_ros.grid.survey import Survey

PLANAR_SHARE = 0.9
LEVEL = 0.15
"""Whatever gave them, frames are planar if nearly all points are this near the sensor's height."""
THIN = 0.5
"""Nearly all the points of a planar scanner's saved map are this near their usual height."""
SLENDER = 0.6
"""A neighbourhood is a piece of a line if its width is under this share of its length."""
BASE_TOLERANCE = 0.05
"""A planar scanner's point is floor if it is no more than this above the robot's base."""


def planar_points(survey: Survey, is_known_planar: Bools) -> Bools:
    """Returns which points are a level planar scanner's, given those that the mapper knows of."""
    is_planar = is_known_planar & survey.has_ray
    if survey.has_ray.any() and _nearly_all_within(survey.heights[survey.has_ray], LEVEL):
        is_planar |= survey.has_ray
    if not survey.has_ray.all() and _is_plan(survey.xyz[~survey.has_ray]):
        is_planar |= ~survey.has_ray
    return is_planar


def _nearly_all_within(heights: Floats, limit: float) -> bool:
    return bool(np.mean(np.abs(heights) < limit) >= PLANAR_SHARE)


def _is_plan(xyz: Floats) -> bool:
    """Open ground is thin too, but it covers an area, where a scanner's walls are lines."""
    if not _nearly_all_within(xyz[:, 2] - np.median(xyz[:, 2]), THIN):
        return False
    _, width, length = neighbourhoods(xyz * (1.0, 1.0, 0.0), COLUMN).spreads.T
    return bool(np.mean(width <= SLENDER * length) > 1 / 2)


def is_struck_floor(xyz: Floats, heights: Floats, route: Floats, base: float) -> Bools:
    """Returns which of a planar scanner's points are the floor, by how low the robot's base was.

    A tilted scanner strikes the floor that it stands on, and a level one a ramp that it will climb.
    """
    if base > -2 * BASE_TOLERANCE or not len(route):
        return np.zeros(len(xyz), bool)
    distances, nearest = cKDTree(route[:, :2], balanced_tree=False).query(xyz[:, :2])
    heights_when_passed = np.where(distances < HALF_LANE, xyz[:, 2] - route[nearest, 2], np.inf)
    is_floor: Bools = np.minimum(heights, heights_when_passed) < base + BASE_TOLERANCE
    return is_floor
