"""Saves a map that was resumed from surfaces, without describing the description once more.

The earlier file's leaves are kept as they are while the map still has them. Only what they do not
explain is described, in tiles of its own.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaves, surfaces, tiling, within_bytes
from pcsimp_ros.codec.container import Kind, Tile
from pcsimp_ros.codec.distances import Nearest
from pcsimp_ros.codec.leaves import Painter
from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import Settings

NEAR, FAR = 0.5, 1.2
"""In cells. A leaf explains the points that are near it, and surely not those that are far."""
LOST_SHARE = 0.3
"""A leaf goes if more than this share of its points are far from the map, as after cleaning."""
BLOCK = 8
FEWEST_FAR, NEW_CELLS = 8, 2
"""Something is new where a cube of that many cells has enough far points, which must be this many
and as many as fill this many usual cells. The search for leaves would pass over fewer too."""
COARSEST = 1.3
"""If the new part needs cells of over this many times the old part's, all is described afresh."""
ROOM_TO_GROW = 0.75
"""That then takes this share of the bytes, so that the next runs need not do it again."""


def fit(
    xyz: Floats,
    numbers: Ints,
    budget: int,
    settings: Settings,
    earlier: Sequence[Tile],
    *,
    has_same_fields: bool,
) -> list[Tile]:
    """Returns tiles of at most `budget` bytes, with as much of the earlier ones as still holds."""
    threads = settings.thread_count
    described = [tile for tile in earlier if tile.kind is Kind.SURFACES]
    parts = [leaves.read(tile)[0] for tile in described]
    cell = max(part.step for part in parts) * leaves.UNITS
    given = Nearest(xyz, threads)
    kept = [part.without(given.is_far(part.positions(), FAR * cell), LOST_SHARE) for part in parts]
    if has_same_fields and len(numbers):
        painters: list[Painter | None] = [_own_painter(tile, len(numbers)) for tile in described]
    else:
        painters = [surfaces.painter(xyz, numbers, cell)] * len(kept)
    painted = zip(kept, painters, strict=True)
    tiles = [tile for part, paint in painted for tile in leaves.encode(part, paint)]
    room = budget - within_bytes.size_of(tiles)
    if not tiles or room > budget * ROOM_TO_GROW or within_bytes.size_of(earlier) > budget:
        return within_bytes.fit(xyz, numbers, budget, settings)

    explained = Nearest(np.vstack([part.positions() for part in kept]), threads)
    distances = explained.distances(xyz, FAR * cell)
    block_of = tiling.group(tiling.in_steps(xyz, BLOCK * cell))[0]
    usual = tiling.group(tiling.in_steps(xyz, cell))[2].mean()
    has_news = np.bincount(block_of, np.isinf(distances)) >= max(FEWEST_FAR, NEW_CELLS * usual)
    rows = np.flatnonzero(has_news[block_of] & (distances > NEAR * cell))
    if room >= 0 and not len(rows):
        return tiles
    if room > 0:
        with suppress(SettingError):
            added = within_bytes.fit(xyz[rows], numbers[:, rows], room, settings, finest=cell)
            if _cell(added[0]) <= COARSEST * cell:
                return tiles + added
    return within_bytes.fit(xyz, numbers, round(ROOM_TO_GROW * budget), settings)


def _own_painter(tile: Tile, streams: int) -> Painter:
    """Gives the tile's points the numbers that they had, since averaging anew would blur them."""
    lattice, numbers = leaves.decode(tile, streams)
    tree = Nearest(tile.positions(lattice), 1)
    return lambda positions: numbers.take(tree.rows(positions), axis=1)


def _cell(tile: Tile) -> float:
    """Plain cells are about as faithful as surfaces whose cells are twice as wide."""
    return tile.step * (leaves.UNITS if tile.kind is Kind.SURFACES else 2 * tile.scale)
