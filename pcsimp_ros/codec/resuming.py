"""Saves a map that was resumed from surfaces, without describing the description once more.

The earlier file's leaves and cells are kept as they are while the map still has them. Only what
they do not explain is described, in tiles of its own.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import decoder, leaves, points, tiling, within_bytes, within_error
from pcsimp_ros.codec.container import Kind, Tile, size_of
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
REMOTE = 4
"""In cells. A point so far from all that is explained is new, however few are around it."""
ROOM_TO_GROW = 0.75
"""A map that is described afresh takes this share of the bytes, so that later runs can add."""


class Earlier(NamedTuple):
    """The tiles of the file that the map was resumed from."""

    tiles: Sequence[Tile]
    streams: int
    """How many numbers each of their points has."""
    has_same_fields: bool
    """Whether those numbers can go into the new file as they are."""


def fit_error(
    xyz: Floats, numbers: Ints, error: float, settings: Settings, earlier: Earlier
) -> list[Tile]:
    """Returns tiles within the error. Earlier ones are kept, unless they are finer than that."""
    threads = settings.thread_count
    limit = within_error.MARGIN * error
    coarse = [tile for tile in earlier.tiles if not within_error.is_finer(tile, error)]
    remains = _Remains(xyz, numbers, earlier, threads)
    kept = [part for tile in coarse for part in remains.of(tile, limit, 0)]
    is_missed = _nearest(kept, len(numbers), threads).is_far(xyz, limit)
    if not is_missed.any():
        return kept
    return kept + within_error.fit(xyz[is_missed], numbers[:, is_missed], error, settings)


def fit_bytes(
    xyz: Floats, numbers: Ints, budget: int, settings: Settings, earlier: Earlier
) -> list[Tile]:
    """Returns tiles of at most `budget` bytes, with as much of the earlier ones as still holds."""
    threads, streams = settings.thread_count, len(numbers)
    if size_of(earlier.tiles) > budget:
        return within_bytes.fit(xyz, numbers, budget, settings)
    remains = _Remains(xyz, numbers, earlier, threads)
    kept = [
        part for tile in earlier.tiles for part in remains.of(tile, FAR * _cell(tile), LOST_SHARE)
    ]
    room = budget - size_of(kept)
    if room > ROOM_TO_GROW * budget:
        return within_bytes.fit(xyz, numbers, budget, settings)

    cell = _cell(max(kept, key=lambda tile: tile.size))
    rows = _new_rows(xyz, _nearest(kept, streams, threads), cell)
    if room >= 0 and not len(rows):
        return kept
    added: list[Tile] = []
    if room > 0:
        with suppress(SettingError):  # There may be too little room for even one tile.
            added = within_bytes.fit(xyz[rows], numbers[:, rows], room, settings, finest=cell)
    if added and _cell(added[0]) <= cell:
        return kept + added

    # The bytes are short. Either the new places are coarser than the old, or all are made coarser.
    afresh = within_bytes.fit(xyz, numbers, round(ROOM_TO_GROW * budget), settings)
    evenly_spread = xyz[tiling.group(tiling.in_steps(xyz, NEAR * cell))[1]]

    def squared_error(tiles: list[Tile]) -> float:
        return float(np.square(_nearest(tiles, streams, threads).distances(evenly_spread)).sum())

    return min(kept + added, afresh, key=squared_error) if room >= 0 else afresh


class _Remains:
    """Finds what the map still has of each earlier tile."""

    def __init__(self, xyz: Floats, numbers: Ints, earlier: Earlier, threads: int) -> None:
        self._numbers = numbers
        self._earlier = earlier
        self._map = Nearest(xyz, threads)

    def of(self, tile: Tile, limit: float, allowed_share: float) -> list[Tile]:
        """Drops each cell, and each leaf with over that share of points, far from the map."""
        lattice, numbers = decoder.decode_tile(tile, self._earlier.streams)
        positions = tile.positions(lattice)
        is_gone = self._map.is_far(positions, limit)
        if self._earlier.has_same_fields and not is_gone.any():
            return [tile]
        if not self._earlier.has_same_fields:
            numbers = self._numbers.take(self._map.rows(positions), axis=1)
        if tile.kind is not Kind.SURFACES:
            return points.with_points(tile, lattice[~is_gone], numbers[:, ~is_gone])
        left = leaves.read(tile)[0].without(is_gone, allowed_share)
        return leaves.encode(left, _painter(positions, numbers))


def _painter(positions: Floats, numbers: Ints) -> Painter | None:
    """Gives the points the numbers that they had, since averaging anew would blur them."""
    if not len(numbers):
        return None
    tree = Nearest(positions, 1)
    return lambda wanted: numbers.take(tree.rows(wanted), axis=1)


def _nearest(tiles: Sequence[Tile], streams: int, threads: int) -> Nearest:
    """Returns a search among the points that the tiles decode to."""
    parts = [tile.positions(decoder.decode_tile(tile, streams)[0]) for tile in tiles]
    return Nearest(np.vstack([np.zeros((0, 3)), *parts]), threads)


def _new_rows(xyz: Floats, explained: Nearest, cell: float) -> Ints:
    """Returns the rows of the points that are not explained, where they are many or remote."""
    distances = explained.distances(xyz, REMOTE * cell)
    block_of = tiling.group(tiling.in_steps(xyz, BLOCK * cell))[0]
    usual = float(tiling.group(tiling.in_steps(xyz, cell))[2].mean())
    has_news = np.bincount(block_of, distances > FAR * cell) >= max(FEWEST_FAR, NEW_CELLS * usual)
    has_news[block_of[np.isinf(distances)]] = True
    return np.flatnonzero(has_news[block_of] & (distances > NEAR * cell))


def _cell(tile: Tile) -> float:
    """Plain cells are about as faithful as surfaces whose cells are twice as wide."""
    return tile.step * (leaves.UNITS if tile.kind is Kind.SURFACES else 2 * tile.scale)
