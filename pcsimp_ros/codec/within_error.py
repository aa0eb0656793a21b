"""Finds few bytes for which no point, given or decoded, is far from one of the others."""

import math

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaves, points, surfaces, tiling
from pcsimp_ros.codec.container import Tile
from pcsimp_ros.codec.distances import Nearest
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.within_bytes import is_flat, size_of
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
    side = 2 * limit / math.sqrt(3)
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
