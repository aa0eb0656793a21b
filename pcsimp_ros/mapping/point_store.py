"""The measurements that a map is chosen from: the first real point in each cell of a fine grid.

When it is full the grid gets coarser. Every cell lies within one cell of any coarser grid, so what
remains is exactly what that grid would have kept from the start. Nothing wears down, and the
start of a route is held as finely as its end.
"""

from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Records
from pcsimp_ros.kernels import CellSet, tally
from pcsimp_ros.poses.transform import Transform

FINEST = 0.001
ROOM = 0.12, 0.4
"""The least and most of the capacity that coarsening aims to free."""
ATTRIBUTES = np.dtype([("intensity", "<f4"), ("rgb", "<f4")])
"""Every stored point has room for both. They are zero if its sensor gave none."""
_BLOCK = 1 << 16


class StoredPoints(NamedTuple):
    """The store's rows at one moment."""

    xyz: Floats
    attributes: Records
    hits: Floats
    """How many measurements fell in each point's cell."""
    resumed: int
    """How many of the first rows come from a saved map."""


class PointStore:
    """Rows are only appended. Any other change makes new arrays, so a view never changes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.coarseness = 0.0
        self.resumed = 0
        self._offered = self._taken = 0
        self._clear()

    def _clear(self) -> None:
        self._cells = CellSet(FINEST, self.coarseness, self._capacity)
        self._xyz = np.empty((self._capacity, 3))
        self._attributes = np.empty(self._capacity, ATTRIBUTES)
        self._hits = np.zeros(self._capacity, np.float32)
        self.size = 0

    def view(self) -> StoredPoints:
        """Returns the points as they are now. Later changes to the store do not show in it."""
        rows = slice(self.size)
        return StoredPoints(
            self._xyz[rows], self._attributes[rows], self._hits[rows].copy(), self.resumed
        )

    def add(self, xyz: Floats, attributes: Records) -> None:
        """Keeps each point that is the first in its cell."""
        while len(xyz):
            before = self.size
            done = self._append(xyz, attributes, None)
            self._offered += done
            self._taken += self.size - before
            xyz, attributes = xyz[done:], attributes[done:]
            if len(xyz):
                self._coarsen()

    def move(self, transform: Transform) -> None:
        """Moves every point."""
        self._rebuild(transform)

    def _append(self, xyz: Floats, attributes: Records, hits: Floats | None) -> int:
        numbers = self._cells.visit(xyz, claim=True)
        new = tally(numbers, hits, self._hits, self.size)
        rows = slice(self.size, self.size + len(new))
        self._xyz[rows] = xyz.take(new, axis=0)
        self._attributes[rows] = attributes.take(new, axis=0)
        self.size += len(new)
        return len(numbers)

    def _rebuild(self, transform: Transform | None = None) -> None:
        old = self.view()
        del self._cells
        self._clear()
        for begin, end in (0, old.resumed), (old.resumed, len(old.xyz)):
            self.resumed = self.size
            for start in range(begin, end, _BLOCK):
                block = slice(start, min(start + _BLOCK, end))
                xyz = transform.apply(old.xyz[block]) if transform else old.xyz[block]
                self._append(xyz, old.attributes[block], old.hits[block])

    def _coarsen(self) -> None:
        # Room for as many more as were just taken keeps the cost for each point offered constant.
        freed = room = min(max(self._taken / self._offered, ROOM[0]), ROOM[1])
        self._offered, self._taken = 1, 0
        while True:
            # A whole step at most halves the count, so two leave the budget covered.
            self.coarseness += 2 if freed < 0.05 else 3 * room
            self._rebuild()
            freed = 1 - self.size / self._capacity
            if freed >= room:
                return
