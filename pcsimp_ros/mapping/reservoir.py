"""The measurements that a map is chosen from: the first real point in each cell of a fine grid.

When it is full the grid gets coarser. Every cell lies within one cell of any coarser grid, so what
remains is exactly what that grid would have kept from the start. Nothing wears down, and the
start of a route is held as finely as its end.
"""

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.kernels import CellSet

FINEST = 0.001
ROOM = 0.2
"""The share of the capacity that coarsening frees, which spreads its cost over as many points."""


class Reservoir:
    """Rows are only appended, and coarsening makes new arrays, so a view of them stays valid."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._coarseness = 0.0
        self._restart()

    def _restart(self) -> None:
        self._cells = CellSet(FINEST, self._coarseness, self._capacity)
        self._xyz = np.empty((self._capacity, 3))
        self._extra = np.empty((self._capacity, 2), np.uint32)
        self.size = 0

    def view(self) -> tuple[Floats, Floats]:
        """(n, 3) positions, and (n, 2) the bits of each one's intensity and colour."""
        return self._xyz[: self.size], self._extra[: self.size]

    def add(self, xyz: Floats, extra: Floats) -> bool:
        """Returns whether anything was new."""
        changed = False
        while len(xyz):
            before = self.size
            done = self._append(xyz, extra)
            changed |= self.size > before
            xyz, extra = xyz[done:], extra[done:]
            if len(xyz):
                self._coarsen()
        return changed

    def _append(self, xyz: Floats, extra: Floats) -> int:
        was_empty = self._cells.visit(xyz, claim=True)
        new = np.flatnonzero(was_empty)
        rows = slice(self.size, self.size + len(new))
        xyz.take(new, axis=0, out=self._xyz[rows], mode="clip")
        extra.take(new, axis=0, out=self._extra[rows], mode="clip")
        self.size += len(new)
        return len(was_empty)

    def _coarsen(self) -> None:
        xyz, extra = self.view()
        step = 0.5
        while True:
            self._coarseness += step
            del self._cells
            cells = self._cells = CellSet(FINEST, self._coarseness, self._capacity)
            freed = 1 - np.count_nonzero(cells.visit(xyz, claim=True)) / self._capacity
            if freed >= ROOM:
                break
            # A whole step at most halves the count, which bounds how far this can overshoot.
            step = 1.0 if freed < ROOM / 4 else 0.5
        del cells, self._cells
        self._restart()
        self._append(xyz, extra)
