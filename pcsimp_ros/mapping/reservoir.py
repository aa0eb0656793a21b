"""The measurements that a map is chosen from: the first real point in each cell of a fine grid.

When it is full the grid gets coarser. Every cell lies within one cell of any coarser grid, so what
remains is exactly what that grid would have kept from the start. Nothing wears down, and the
start of a route is held as finely as its end.
"""

import threading

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.kernels import CellSet, tally

FINEST = 0.001
ROOM = 0.12, 0.4
"""The least and most of the capacity that coarsening aims to free."""
_BLOCK = 1 << 16


class Reservoir:
    """Rows are only appended, except by coarsening, which waits while a reader holds `pinned`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.coarseness = 0.0
        self._cells = CellSet(FINEST, 0, capacity)
        self._xyz = np.empty((capacity, 3))
        self._extra = np.empty((capacity, 2), np.uint32)
        self._hits = np.zeros(capacity, np.float32)
        self.size = 0
        self._offered = self._taken = 0
        self.pinned = threading.Lock()

    def view(self) -> tuple[Floats, Ints, Floats]:
        """Positions, the bits of their intensities and colours, and their cells' measurements."""
        return self._xyz[: self.size], self._extra[: self.size], self._hits[: self.size]

    def add(self, xyz: Floats, extra: Ints) -> bool:
        """Returns whether anything was new."""
        changed = False
        while len(xyz):
            before = self.size
            done = self._append(xyz, extra, None)
            changed |= self.size > before
            self._offered, self._taken = self._offered + done, self._taken + self.size - before
            xyz, extra = xyz[done:], extra[done:]
            if len(xyz):
                with self.pinned:
                    self._coarsen()
        return changed

    def _append(self, xyz: Floats, extra: Ints, hits: Floats | None) -> int:
        numbers = self._cells.visit(xyz, claim=True)
        new = tally(numbers, hits, self._hits, self.size)
        rows = slice(self.size, self.size + len(new))
        self._xyz[rows], self._extra[rows] = xyz.take(new, axis=0), extra.take(new, axis=0)
        self.size += len(new)
        return len(numbers)

    def _coarsen(self) -> None:
        # Room for as many more as were just taken keeps the cost for each point offered constant.
        freed = room = min(max(self._taken / self._offered, ROOM[0]), ROOM[1])
        self._offered, self._taken = 1, 0
        while True:
            # A whole step at most halves the count, so two leave the budget covered.
            self.coarseness += 2 if freed < 0.05 else 3 * room
            del self._cells
            self._cells = CellSet(FINEST, self.coarseness, self._capacity)
            (xyz, extra, hits), before, self.size = self.view(), self.size, 0
            for start in range(0, before, _BLOCK):  # in place: no row moves up
                block = slice(start, start + _BLOCK)
                self._append(xyz[block], extra[block], hits[block].copy())
            freed = 1 - self.size / self._capacity
            if freed >= room:
                return
