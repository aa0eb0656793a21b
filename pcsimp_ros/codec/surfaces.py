"""Finds the leaves that describe a cloud best for a price on each bit."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import tiling
from pcsimp_ros.codec.distances import Nearest
from pcsimp_ros.codec.leaves import FILL, LOWEST_ROOT, UNITS, Leaves, Painter, priors
from pcsimp_ros.codec.samples import NOISE, OFFSET, Samples

TILE_SAMPLES = 60_000
BLOCK = 1 << LOWEST_ROOT
"""Tiles meet at multiples of this many cells, which is the largest leaf."""
WIDEST_TILE = 256
"""In blocks. Across a wider tile, float32 would blur the samples."""
WIDEST_FILL = 0.3
"""Metres. A wall is not filled in farther than this from its points, so a doorway stays open."""
EMPTY_VOXEL = 0.42
"""In cells. Larger cells are held to this instead, which forbids filling any empty voxel."""
PAINT_CELL = 2
"""Intensity and colour are averaged over cubes of this many cells."""


@dataclass(frozen=True)
class SearchRules:
    """What the search minimises. Lengths are in cells, and the mean cell's samples weigh 1."""

    bit_price: float
    widest_upright_fill: float
    widest_level_fill: float = 3.0
    """No point of a patch may lie farther than these from the samples."""
    fill: int = FILL
    noise: float = NOISE
    """A sample is never counted as nearer to a patch than this."""
    tail_start: float = 0.5
    tail_length: float = 0.2
    tail_slope: float = 9.0
    """Over this stretch a sample's distance costs that much more, which bounds the 99th centile."""
    fill_weight: float = 0.1
    fill_allowance: float = 0.2
    """Each point of a leaf has that weight, for its distance from the samples beyond this."""
    fill_tail_start: float = 0.5
    fill_tail_slope: float = 1.4


USUAL_PRICE = 0.036
"""At a given number of bytes, the error is least for the cell size at which this is the price."""


class Region:
    """The samples of one tile, ready to be searched at any price."""

    def __init__(self, samples: Samples, places: Ints) -> None:
        centroids = samples.centroids.take(places, axis=1)
        corner = np.floor(centroids.min(axis=1) / BLOCK).astype(np.int64) * BLOCK
        rows = np.vstack([centroids - corner[:, None], samples.details.take(places, axis=1)])
        rows = rows.astype(np.float32)
        self.size = len(places)
        self._cell = samples.cell
        self._root = corner * UNITS - OFFSET
        self._level = max(int(rows[:3].max()).bit_length(), LOWEST_ROOT)
        self._rows = np.ascontiguousarray(rows.T)
        self._tree: kernels.SampleTree | None = None

    def search(self, price: float) -> Leaves:
        """Returns the best leaves, if a bit costs as much as this error."""
        self._tree = self._tree or kernels.SampleTree(self._rows, self._level)
        rules = SearchRules(price, max(WIDEST_FILL / self._cell, EMPTY_VOXEL))
        rows = self._tree.search(rules, priors())
        return Leaves(rows, self._cell / UNITS, self._root, self._level)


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
