"""How a site is cut into tiles."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec.tiling import group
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
        return self.gap / math.sqrt(3) - self.step / 2

    def rounded(self, xyz: Floats) -> Floats:
        """Returns the coordinates that a tile holds. They decide which tile that is."""
        steps: Floats = np.rint(np.divide(xyz, self.step, dtype=np.float64))
        return steps * self.step + 0.0  # Adding zero turns -0.0 into 0.0.

    def split(self, xyz: Floats) -> Iterator[tuple[Key, Ints]]:
        """Gives each tile that has any of these rounded points, and their ascending rows."""
        squares = np.zeros((len(xyz), 3))
        squares[:, :2] = np.floor(xyz[:, :2] / self.side)
        groups, firsts, sizes = group(squares)
        rows = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes.astype(int))[:-1])
        xs, ys = squares[firsts, :2].astype(int).T.tolist()
        return zip(zip(xs, ys, strict=True), rows, strict=False)
