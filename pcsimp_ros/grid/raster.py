"""The layout of a grid's cells, and ways to draw points and rays into them."""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints

MOST_CELLS = 25_000_000
LONGEST_SIDE = 32_767
"""Nav2's map_server loads no picture with a longer side."""
SPARE_CELLS = 2
"""Rounding the corners outwards adds at most this many cells to a side."""
CELL_STEP = 0.001
"""A cell that has to be larger than asked is a multiple of this."""
MOST_RAYS = 400_000
STRAY_PERCENT = 0.05
"""This share of the points at each edge does not widen the grid."""
MARGIN = 0.5
SHORT_BY = 1.5
"""Cells. A ray stops this far before its point, so that it does not wear down the wall."""


def in_squares(cells: Bools, size: int, combine: np.ufunc) -> Bools:
    """Combines the cells of each whole square of this size, so the result is `size - 1` smaller.

    Each pass doubles the stretch that is combined, which is far quicker than SciPy's filters.
    """
    combined = 1
    while combined < size:
        shift = min(combined, size - combined)
        cells = combine(cells[:-shift], cells[shift:])
        cells = combine(cells[:, :-shift], cells[:, shift:])
        combined += shift
    return cells


class Raster(NamedTuple):
    """Square cells in rows along x. `corner` is the lowest x and y of the first."""

    corner: Floats
    resolution: float
    width: int
    height: int

    @classmethod
    def around(cls, xyz: Floats, route: Floats, finest: float) -> "Raster":
        """Returns the finest raster within the limits that holds the points and the route."""
        sample = xyz[:: len(xyz) // MOST_RAYS + 1, :2]
        bounds = np.percentile(sample, (STRAY_PERCENT, 100 - STRAY_PERCENT), axis=0)
        held = np.vstack([bounds, route[:, :2]]).astype(np.float64)
        low, high = held.min(axis=0) - MARGIN, held.max(axis=0) + MARGIN
        size = high - low
        needed = max(math.sqrt(size.prod() / MOST_CELLS), size.max() / (LONGEST_SIDE - SPARE_CELLS))
        resolution = finest if needed <= finest else math.ceil(needed / CELL_STEP) * CELL_STEP
        corner = np.floor(low / resolution) * resolution
        width, height = np.ceil((high - corner) / resolution).astype(int).tolist()
        return cls(corner, resolution, width, height)

    def coarser(self, side: float) -> "Raster":
        """Returns the raster whose cells are about this large, and hold whole cells of this one."""
        factor = max(round(side / self.resolution), 1)
        width, height = math.ceil(self.width / factor), math.ceil(self.height / factor)
        return Raster(self.corner, self.resolution * factor, width, height)

    def from_coarser(self, coarse: "Raster", is_set: Bools) -> Bools:
        """Returns the cells that lie in these cells of the coarser raster."""
        factor = round(coarse.resolution / self.resolution)
        return is_set.repeat(factor, axis=1).repeat(factor, axis=0)[: self.height, : self.width]

    def blank(self) -> Bools:
        """Returns cells of which none is set."""
        return np.zeros((self.height, self.width), bool)

    def locate(self, xyz: Floats) -> tuple[Ints, Bools]:
        """Returns the flat index of each point that lies in a cell, and which points those are."""
        x, y = np.floor(self._in_cells(xyz).T)
        is_inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        places = y[is_inside].astype(np.int64) * self.width + x[is_inside].astype(np.int64)
        return places, is_inside

    def holds(self, xyz: Floats) -> Bools:
        """Returns which cells hold any of the points."""
        is_set = self.blank()
        is_set.put(self.locate(xyz)[0], True)
        return is_set

    def count_points(self, xyz: Floats) -> Ints:
        """Returns how many of the points each cell holds."""
        counts = np.bincount(self.locate(xyz)[0], minlength=self.width * self.height)
        return counts.reshape(self.height, self.width)

    def count_rays(self, xyz: Floats, sensors: Floats, is_end: Bools) -> Ints:
        """Returns about how many of the rays to the chosen points pass through each cell."""
        rows = np.flatnonzero(is_end)
        stride = len(rows) // MOST_RAYS + 1
        rows = rows[::stride]
        rays = np.hstack([self._in_cells(sensors[rows]), self._in_cells(xyz[rows])])
        passes = kernels.trace_rays(rays.astype(np.float32), self.width, self.height, SHORT_BY)
        passes *= stride
        return passes

    def close_gaps(self, is_set: Bools, gap: float) -> Bools:
        """Also sets the cells between set ones that are less than `gap` apart."""
        size = round(gap / self.resolution) | 1
        # The padding keeps the raster's own edge from counting as the far side of a gap.
        is_near = in_squares(np.pad(is_set, size - 1), size, np.logical_or)
        return in_squares(is_near, size, np.logical_and)

    def _in_cells(self, xyz: Floats) -> Floats:
        cells: Floats = (xyz[:, :2] - self.corner) / self.resolution
        return cells
