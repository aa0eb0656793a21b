"""Keeps a sensor that stands still from filling the map with its own range noise."""

import itertools
import math

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.rigid import Rigid

STILL_DISTANCE = 0.02
STILL_ANGLE = math.radians(0.25)
NEAR = 0.05
"""A point this near one that was seen from the same place is the same surface again."""
NOVELTY = 0.02
"""A frame with a smaller share of new points than this shows nothing new."""
_CAPACITY = 1 << 20
_CORNERS = NEAR * np.array(list(itertools.product((-1, 1), repeat=3)))


class Parking:
    """Follows one sensor."""

    def __init__(self) -> None:
        self._pose: Rigid | None = None
        self._unmarked: Floats = np.zeros((0, 3))
        self._seen: CellSet | None = None

    def fresh(self, pose: Rigid, xyz: Floats) -> Bools | None:
        """Which of the placed points add something. None means all of them."""
        if self._pose is None or _differ(self._pose, pose):
            self._pose, self._unmarked, self._seen = pose, xyz, None
            return None
        self._seen = self._seen or CellSet(2 * NEAR, 0, _CAPACITY)
        for corner in _CORNERS if len(self._unmarked) else ():
            if len(self._seen.visit(self._unmarked + corner, claim=True)) < len(self._unmarked):
                self._unmarked, self._seen = xyz, None  # full: start again from this frame
                return None
        fresh = self._seen.visit(xyz, claim=False)
        if np.count_nonzero(fresh) < NOVELTY * len(xyz):
            fresh[:] = False
        self._unmarked = xyz[fresh]
        return fresh


def _differ(a: Rigid, b: Rigid) -> bool:
    """Compares the first and last beams' poses."""
    ends = [0, -1]
    moved = np.linalg.norm(a.translation[ends] - b.translation[ends], axis=1).max()
    cosine = ((a.rotation[ends] * b.rotation[ends]).sum(axis=(1, 2)).min() - 1) / 2
    return bool(moved > STILL_DISTANCE or cosine < math.cos(STILL_ANGLE))
