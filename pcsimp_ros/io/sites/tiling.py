"""How a site is cut into tiles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.errors import SettingError

USUAL_GAP = 0.1
GAPS_A_SIDE = 160
SIDES = 4.0, 64.0
"""A tile's side is the power of two next to so many gaps, within these limits in metres."""

Key = tuple[int, int]
"""A tile's column and row. It starts at these multiples of the side."""


class Tiling(NamedTuple):
    """Lengths are in metres."""

    side: float
    step: float
    """Coordinates are rounded to this."""
    gap: float

    @classmethod
    def of(cls, gap: float | None, step: float) -> "Tiling":
        """Returns the tiling of a new site."""
        gap = gap or USUAL_GAP
        return cls(float(np.clip(2 ** round(math.log2(GAPS_A_SIDE * gap)), *SIDES)), step, gap)

    @property
    def cell(self) -> float:
        """The side of a cube whose every point lies within the gap of any other, once rounded."""
        if self.gap < 2 * self.step:
            raise SettingError(f"map_gap must be at least twice the precision of {self.step:g}")
        return self.gap / math.sqrt(3) - self.step

    def rounded(self, xyz: Floats) -> Floats:
        """Returns the coordinates that a tile holds. They decide which tile that is."""
        rounded: Floats = np.divide(xyz, self.step, dtype=np.float64, order="C")
        np.rint(rounded, out=rounded)
        rounded *= self.step
        return rounded

    def split(self, xyz: Floats) -> Iterator[tuple[Key, Ints]]:
        """Yields each tile that has any of these rounded points, and their ascending rows."""
        if not len(xyz):
            return
        xs, ys = (np.floor(xyz[:, axis] / self.side).astype(np.int64) for axis in (0, 1))
        order = np.lexsort((ys, xs))
        xs, ys = xs[order], ys[order]
        starts = np.flatnonzero((xs[1:] != xs[:-1]) | (ys[1:] != ys[:-1])) + 1
        for start, rows in zip([0, *starts], np.split(order, starts), strict=True):
            yield (int(xs[start]), int(ys[start])), rows
