"""Keeps a sensor that stands still from filling the map with its own range noise."""

import itertools

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.poses.transform import Transform

SCAN_POINTS = 10_000
SCAN_GAP, CLOUD_GAP = 0.02, 0.06
"""A map of scans is far finer than a map of clouds with the same budget."""
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Parking:
    """Follows one sensor."""

    def __init__(self) -> None:
        self._pose: Transform | None = None
        self._previous: Floats = np.zeros((0, 3))
        self._unmarked: Floats = self._previous
        self._seen: CellSet | None = None
        self._gap = 0.0

    def unseen(self, pose: Transform, xyz: Floats, gap: float | None) -> Bools | None:
        """Returns which points are not within `gap` of one seen from here, or None for all."""
        if self._pose is None or not self._pose.is_near(pose):
            self._pose, self._previous, self._seen = pose, xyz, None
            return None
        if not (self._seen and self._mark(self._seen, self._unmarked)):
            # The sensor has just stopped, or has seen so much from here that the set is full.
            self._gap = gap or (SCAN_GAP if len(xyz) < SCAN_POINTS else CLOUD_GAP)
            self._seen = CellSet(
                2 * self._gap, 0, len(_CORNERS) * max(len(self._previous), SCAN_POINTS)
            )
            self._mark(self._seen, self._previous)
        is_new: Bools = self._seen.visit(xyz, claim=False) < 0
        self._previous, self._unmarked = xyz, xyz[is_new]
        return is_new

    def _mark(self, seen: CellSet, xyz: Floats) -> bool:
        """Claims the eight cells around each point, if there is room."""
        shifted = (xyz + self._gap * corner for corner in _CORNERS)
        return all(len(seen.visit(points, claim=True)) == len(xyz) for points in shifted)
