"""Finds few bytes for which no point, given or decoded, is far from one of the others."""

import math

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaves, points, surfaces, tiling
from pcsimp_ros.codec.container import Kind, Tile, size_of
from pcsimp_ros.codec.distances import Nearest
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.within_bytes import is_flat
from pcsimp_ros.settings import Settings

MARGIN = 0.99
"""The rest of the error is left for rounding to float32."""
CELL = 1.15
PRICE = 0.02
"""With cells of that many times the error, and bits at this price, little is left to be mended."""
FEWEST_IN_A_CELL = 2


def fit(xyz: Floats, numbers: Ints, error: float, settings: Settings) -> list[Tile]:
    """Returns the smaller of plain cells, and of surfaces that are checked and then mended."""
    threads, limit = settings.thread_count, MARGIN * error
    side = _plain_side(error)
    plain = points.cell_tiles(xyz, numbers, side, threads)
    if is_flat(xyz, CELL * error) or sum(t.points for t in plain) * FEWEST_IN_A_CELL > len(xyz):
        return plain

    # Drop each leaf that invents a point.
    given = Nearest(xyz, 1)

    def search(region: surfaces.Region) -> leaves.Leaves:
        found = region.search(PRICE)
        return found.without(given.is_far(found.positions(), limit))

    regions = surfaces.regions(sample(xyz, CELL * error, settings))
    found = tiling.for_each(search, regions, threads)
    paint = surfaces.painter(xyz, numbers, CELL * error)
    tiles = [tile for part in found for tile in leaves.encode(part, paint)]

    # Add a plain cell for each point that the leaves miss.
    decoded = Nearest(np.vstack([part.positions() for part in found]), threads)
    is_missed = decoded.is_far(xyz, limit)
    tiles += points.cell_tiles(xyz[is_missed], numbers[:, is_missed], side, threads)
    return min(plain, tiles, key=size_of)


def is_finer(tile: Tile, error: float) -> bool:
    """Returns whether the tile has smaller cells than `fit` would give it for this error."""
    if tile.kind is Kind.SURFACES:
        return tile.step * leaves.UNITS < CELL * error
    return tile.step * tile.scale < _plain_side(error)


def _plain_side(error: float) -> float:
    """Returns the side of a cube whose corners are just within the error of its centre."""
    return 2 * (MARGIN * error) / math.sqrt(3)
