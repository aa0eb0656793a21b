"""The part of the map that frames are registered to, thinned to one point in each voxel."""

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.kernels import CellSet, tally
from pcsimp_ros.poses.registration import FEWEST_POINTS, Surface

LEAST_CAPACITY = 400_000
REACH = 150
"""In voxels. The surface is made of the points this near to the sensor."""
SMALL_SURFACE = 10_000
STALE_GROWTH = 0.02, 0.2
"""A small and a large surface are made anew once the reference has grown by these shares."""
STALE_TRAVEL = 0.2
"""The surface is also made anew when the sensor has gone this share of its reach."""
AGREEMENT_CELL = 8
LEAST_AGREEMENT = 0.3
"""In each cell of so many voxels, a point needs this share of the hits of the best one."""


class Reference:
    """It is a cache, which starts from the stored points within twice the reach of `centre`."""

    def __init__(self, voxel: float, centre: Floats, expected: int = 0, *, is_planar: bool) -> None:
        """It has room for twice the `expected` points, so that it is seldom full and made anew."""
        self._capacity = max(LEAST_CAPACITY, 2 * expected)
        self.voxel = voxel
        self.reach = REACH * voxel
        self._is_planar = is_planar
        self._centre = self._surface_centre = centre
        self._cells = CellSet(voxel, 0, self._capacity)
        self._xyz = np.empty((self._capacity, 3))
        self._hits = np.empty(self._capacity, np.float32)
        self._size = 0
        self._surface: Surface | None = None
        self._surface_size = self._size_at_surface = 0

    @property
    def size(self) -> int:
        """How many voxels it holds."""
        return self._size

    def serves(self, position: Floats) -> bool:
        """Returns whether it holds all that a sensor here needs, and has room for more."""
        has_room = self._size < self._capacity
        return has_room and float(np.linalg.norm(position - self._centre)) <= self.reach

    def add(self, xyz: Floats, hits: Floats | None = None) -> None:
        """Adds points in the map's frame, each of which stands for so many measurements."""
        xyz = xyz * (1, 1, 0) if self._is_planar else np.ascontiguousarray(xyz)
        numbers = self._cells.visit(xyz, claim=True)
        new = tally(numbers, None if hits is None else hits[: len(numbers)], self._hits, self._size)
        self._xyz[self._size : self._size + len(new)] = xyz.take(new, axis=0)
        self._size += len(new)

    def surface(self, position: Floats, *, may_be_old: bool = False) -> Surface | None:
        """Returns the surface around a sensor, or None if there are too few points."""
        growth = STALE_GROWTH[self._surface_size > SMALL_SURFACE] * self._surface_size
        has_grown = self._size - self._size_at_surface > growth and not may_be_old
        has_left = np.linalg.norm(position - self._surface_centre) > STALE_TRAVEL * self.reach
        if self._surface is None or has_grown or has_left:
            near = self._agreed(position)
            if len(near) < FEWEST_POINTS:
                return None
            self._surface = Surface(near, self.voxel, is_planar=self._is_planar)
            self._surface_size, self._surface_centre = len(near), position
            self._size_at_surface = self._size
        return self._surface

    def _agreed(self, position: Floats) -> Floats:
        """Leaves out stray copies of a surface. Frames would fit those too, and so wander."""
        x, y, z = (self._xyz[: self._size] - position).T
        rows = np.flatnonzero(x * x + y * y + z * z * (not self._is_planar) <= self.reach**2)
        xyz, hits = self._xyz.take(rows, axis=0), self._hits.take(rows)
        cells = CellSet(AGREEMENT_CELL * self.voxel, 0, len(xyz)).visit(xyz, claim=True)
        most_hits = np.zeros(len(xyz), np.float32)
        np.maximum.at(most_hits, cells, hits)
        agreed: Floats = xyz[hits >= LEAST_AGREEMENT * most_hits[cells]]
        return agreed
