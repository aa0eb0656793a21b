"""Finds the best tiles that fit in a number of bytes."""

import math
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaves, points, surfaces, tiling
from pcsimp_ros.codec.container import Tile
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.core.cloud import order, spacing
from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import Settings

BYTES_FOR_CELLS = 0.35
"""With this many bytes for each point, little is left to fill in, and plain cells do as well."""
SURFACE_CELLS_A_BYTE, PLAIN_CELLS_A_BYTE = 4.0, 1.5
"""These give the first guess at the size of a cell."""
FULL_ENOUGH = 0.97
TARGET = (1 + FULL_ENOUGH) / 2
NEAR_ENOUGH = 1.8
"""A pilot's size is extrapolated by at most this factor. The price of a bit then does the rest."""
CELL_POWER, PRICE_POWER = 2.0, 0.55
"""The size falls as about these powers of the cell and of the price."""
LARGEST_CHANGE = 4.0
SHARE_REPRICED = 8
"""To gain or lose a byte, tiles of this many bytes are searched again."""
PILOT_CELLS = 12_000
PILOT_SQUARE = 24
"""A pilot encodes about that many cells, in scattered squares of this many cells a side."""
PILOT_EDGES = 0.1
"""The edges of its squares cost this share more than the same cells cost in the whole cloud."""
ROUNDS = 6
MOST_ROUNDS = 40
_SPACING_SAMPLE = 100_000
_GOLDEN_SECTIONS = np.array([0.754877666, 0.569840291, 0.618033989])
"""Multiples of these spread evenly."""


def size_of(tiles: Iterable[Tile]) -> int:
    """Returns the bytes that the tiles add to a file."""
    return sum(tile.size for tile in tiles)


def is_flat(xyz: Floats, cell: float) -> bool:
    """Returns whether the cloud is a 2D map, whose walls must not be filled in upwards."""
    return bool(min(np.ptp(along) for along in xyz.T) < cell / 2)


def fit(
    xyz: Floats, numbers: Ints, budget: int, settings: Settings, finest: float = 0
) -> list[Tile]:
    """Returns tiles of at most `budget` bytes. Their cells are no smaller than `finest`."""
    if budget < BYTES_FOR_CELLS * len(xyz) or finest:
        cell = max(_guess_cell(xyz, budget * SURFACE_CELLS_A_BYTE, settings), finest)
        if not is_flat(xyz, cell):
            cell, expected = _choose_cell(xyz, numbers, budget, settings, cell, finest)
            regions = surfaces.regions(sample(xyz, cell, settings))
            search = _Search(regions, surfaces.painter(xyz, numbers, cell), settings.thread_count)
            if tiles := search.fit(expected):
                return tiles
    return _fit_cells(
        lambda side: points.cell_tiles(xyz, numbers, side, settings.thread_count),
        _guess_cell(xyz, budget * PLAIN_CELLS_A_BYTE, settings),
        budget,
        finest=max(settings.precision or points.default_step(xyz), finest / 2),
    )


def _guess_cell(xyz: Floats, cells: float, settings: Settings) -> float:
    """Returns the size of which the cloud occupies about so many cells."""
    stride = max(int(len(xyz) / max(4 * cells, _SPACING_SAMPLE)), 1)
    cloud, _ = order(xyz[::stride], settings.thread_count)
    # Once most points have a cell of their own, each halving of the cells costs three bits a point.
    crowded = min(cells, cloud.size / 2)
    halvings = min((cells - crowded) / PLAIN_CELLS_A_BYTE * 8 / 3 / len(xyz), leaves.UNITS)
    return float(spacing(cloud, crowded) * cloud.unit / 2**halvings)


def _fit_cells(
    encode: Callable[[float], list[Tile]], side: float, budget: int, finest: float
) -> list[Tile]:
    best: list[Tile] = []
    for round_ in range(MOST_ROUNDS):
        side = max(side, finest)
        tiles = encode(side)
        size = size_of(tiles)
        if size_of(best) < size <= budget:
            best = tiles
        if best and (size_of(best) >= FULL_ENOUGH * budget or round_ >= ROUNDS or side == finest):
            return best
        # Halving the cells adds about three bits for each, and at most quadruples the size.
        power = min(3 / 8 * sum(tile.points for tile in tiles) / size / math.log(2), CELL_POWER)
        change = (size / (TARGET * budget)) ** (1 / power) * (2 if round_ >= 2 * ROUNDS else 1)
        side *= min(max(change, 1 / LARGEST_CHANGE), LARGEST_CHANGE)
    raise SettingError("so few bytes cannot hold any map; allow at least 200")


def _choose_cell(
    xyz: Floats, numbers: Ints, budget: int, settings: Settings, cell: float, finest: float
) -> tuple[float, int]:
    """Returns the cell at which the usual price fills the budget, and the bytes worth using."""
    for _ in range(ROUNDS):
        excess = _pilot_size(xyz, numbers, cell, settings) / budget
        if excess * NEAR_ENOUGH < 1 and cell == finest:
            return cell, round(excess * NEAR_ENOUGH * budget)
        change = np.clip(excess ** (1 / CELL_POWER), 1 / LARGEST_CHANGE, LARGEST_CHANGE)
        cell = max(cell * float(change), finest)
        if 1 / NEAR_ENOUGH < excess < NEAR_ENOUGH:
            break
    return cell, budget


def _pilot_size(xyz: Floats, numbers: Ints, cell: float, settings: Settings) -> float:
    """Estimates the size at the usual price from a part of the cloud."""
    scaled = tiling.in_steps(xyz, cell)
    cell_of, firsts, _ = tiling.group(scaled)
    squares = np.floor(scaled.take(firsts, axis=0) / PILOT_SQUARE)
    squares[:, np.argmin([np.ptp(along) for along in squares.T])] = 0
    draws = (squares * _GOLDEN_SECTIONS).sum(axis=1) % 1
    last = min(PILOT_CELLS, len(draws) - 1)
    is_drawn = draws <= np.partition(draws, last)[last]
    rows = np.flatnonzero(is_drawn[cell_of])
    part = xyz.take(rows, axis=0)
    paint = surfaces.painter(part, numbers.take(rows, axis=1), cell)

    def size(region: surfaces.Region) -> int:
        return size_of(leaves.encode(region.search(surfaces.USUAL_PRICE), paint))

    regions = surfaces.regions(sample(part, cell, settings))
    share = float(is_drawn.mean())
    total = sum(tiling.for_each(size, regions, settings.thread_count))
    return total / share / (1 + PILOT_EDGES * (1 - share))


class _Search:
    """The regions of one cell size, each with its tiles at the last price that it was given."""

    def __init__(
        self, regions: list[surfaces.Region], paint: leaves.Painter | None, threads: int
    ) -> None:
        self._regions = regions
        self._paint = paint
        self._threads = threads
        self._prices = np.full(len(regions), surfaces.USUAL_PRICE)
        self._tiles: list[list[Tile]] = [[] for _ in regions]

    def fit(self, budget: int) -> list[Tile]:
        """Moves the prices until the tiles just fit. Returns none if they cannot."""
        self._search(range(len(self._regions)))
        best: list[Tile] = []
        for round_ in range(2 * ROUNDS):
            sizes = self._sizes()
            if size_of(best) < sizes.sum() <= budget:
                best = list(chain(*self._tiles))
            if size_of(best) >= FULL_ENOUGH * budget or (best and round_ >= ROUNDS):
                break
            # The regions whose prices are the most out of line go first.
            change = TARGET * budget - sizes.sum()
            ranked = np.argsort(-np.sign(change) * self._prices, kind="stable")
            needed = np.searchsorted(np.cumsum(sizes[ranked]), SHARE_REPRICED * abs(change)) + 1
            chosen = ranked[: max(int(needed), 2)]
            self._prices[chosen] *= _price_factor(sizes[chosen].sum(), sizes[chosen].sum() + change)
            self._search(chosen.tolist())
        return best

    def _sizes(self) -> Ints:
        return np.array([size_of(tiles) for tiles in self._tiles])

    def _search(self, numbers: Iterable[int]) -> None:
        def search(number: int) -> None:
            found = self._regions[number].search(self._prices[number])
            self._tiles[number] = leaves.encode(found, self._paint)

        largest_first = sorted(numbers, key=lambda number: -self._regions[number].size)
        tiling.for_each(search, largest_first, self._threads)


def _price_factor(size: float, wanted: float) -> float:
    factor = (max(size, 1) / max(wanted, 1)) ** (1 / PRICE_POWER)
    return float(np.clip(factor, 1 / LARGEST_CHANGE, LARGEST_CHANGE))
