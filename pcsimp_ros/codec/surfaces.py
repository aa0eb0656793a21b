"""Finds the leaves that describe a cloud best for a price on each bit.

A leaf is a flat patch, or a few dots where there is no surface, as in foliage. Error counts in both
directions. Edges, corners and thin upright things weigh more.
"""

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import tiling
from pcsimp_ros.codec.container import VERSION
from pcsimp_ros.codec.distances import Nearest
from pcsimp_ros.codec.leaf_models import model_of
from pcsimp_ros.codec.leaves import LOWEST_ROOT, UNITS, Leaves, Painter
from pcsimp_ros.codec.samples import OFFSET, Samples
from pcsimp_ros.codec.search_rules import fill_for, rules_for

TILE_SAMPLES = 60_000
BLOCK = 1 << LOWEST_ROOT
"""Tiles meet at multiples of this many cells, which is the largest leaf."""
WIDEST_TILE = 256
"""In blocks. Across a wider tile, float32 would blur the samples."""
PAINT_CELL = 2
"""Intensity and colour are averaged over cubes of this many cells."""


class Region:
    """The samples of one tile, ready to be searched at any price."""

    def __init__(self, samples: Samples, places: Ints) -> None:
        centroids = samples.centroids.take(places, axis=1)
        corner = np.floor(centroids.min(axis=1) / BLOCK).astype(np.int64) * BLOCK
        rows = np.vstack([centroids - corner[:, None], samples.details.take(places, axis=1)])
        rows = rows.astype(np.float32)
        self.size = len(places)
        self._cell = samples.cell
        self._crowding = samples.crowding
        self._root = corner * UNITS - OFFSET
        self._level = max(int(rows[:3].max()).bit_length(), LOWEST_ROOT)
        self._rows = np.ascontiguousarray(rows.T)
        self._tree: kernels.SampleTree | None = None

    def search(self, price: float, model: kernels.LeafModel | None = None) -> Leaves:
        """Returns the best leaves, if a bit costs as much as this error."""
        self._tree = self._tree or kernels.SampleTree(self._rows, self._level)
        rules = rules_for(price, self._cell, self._crowding)
        rows = self._tree.search(rules, model or model_of(VERSION))
        return Leaves(rows, self._cell / UNITS, self._root, self._level, fill_for(self._crowding))


def regions(samples: Samples) -> list[Region]:
    """Divides the samples among tiles."""
    blocks = np.floor(samples.centroids / BLOCK).astype(np.int64, order="C")
    parts = tiling.divide(blocks, TILE_SAMPLES, WIDEST_TILE, parts_ties=False)
    return [Region(samples, places) for places in parts]


def painter(xyz: Floats, numbers: Ints, cell: float) -> Painter | None:
    """Returns what gives a decoded point the mean numbers of the given points around it."""
    if not len(numbers):
        return None
    groups, _, sizes = tiling.group(tiling.in_steps(xyz, PAINT_CELL * cell))
    tree = Nearest(tiling.means(xyz.T, groups, sizes).T, 1)
    means = np.rint(tiling.means(numbers, groups, sizes)).astype(np.int64)
    return lambda positions: means.take(tree.rows(positions), axis=1)
