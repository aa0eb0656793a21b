"""Chooses the points of a paged map that are published: many near the robot, and few far away."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.mapping.cleaning.rules import GOLDEN_SECTION

NEAR = 5.0
"""Metres. Beyond this, the share of the points that is shown falls with the square of the range."""
FAR_SHARE = 0.25
"""The tiles that are not in memory get at most this share of the budget."""


def nearest_first(xyz: Floats, position: Floats, budget: int) -> Ints:
    """Returns the ascending rows of at most so many points."""
    if len(xyz) <= budget:
        return np.arange(len(xyz))
    x, y = xyz[:, 0] - position[0], xyz[:, 1] - position[1]
    # A point's lot goes by its place, so that it is shown again while the robot stays.
    lots = np.rint(xyz / 0.001) @ np.array([1, 7919, 104729]) % 2**24 * GOLDEN_SECTION % 1
    ranks = (NEAR**2 + x * x + y * y) * lots
    return np.sort(np.argpartition(ranks, budget)[:budget])
