"""Finds the best tiles that fit in a number of bytes."""

import math
from collections.abc import Callable

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import leaves, points, surfaces, tiling
from pcsimp_ros.codec.container import Tile, size_of
from pcsimp_ros.codec.pricing import FULL_ENOUGH, LARGEST_CHANGE, ROUNDS, TARGET, Pricing
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.search_rules import USUAL_PRICE, for_crowding
from pcsimp_ros.core.cloud import order, spacing
from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import Settings

BYTES_FOR_CELLS = 0.7
"""With this many bytes for each point, little is left to fill in, and plain cells do as well."""
SURFACE_CELLS_A_BYTE, PLAIN_CELLS_A_BYTE = 6.0, 1.5
"""These give the first guess at the size of a cell."""
NEAR_ENOUGH = 1.4
"""A pilot's size is extrapolated by at most this factor. The price of a bit then does the rest."""
DENSE_POWER, SPARSE_POWER = 2.0, 0.8
"""The size falls as about these powers of the cell, in a dense map and in a sparse one."""
PILOT_CELLS, PILOT_SHARE = 12_000, 0.1
PILOT_SQUARE = 24
"""A pilot encodes that many cells or that share, in scattered squares of this many a side."""
PILOT_EDGES = 0.1
"""The edges of its squares cost this share more than the same cells cost in the whole cloud."""
MOST_ROUNDS = 40
_SPACING_SAMPLE = 100_000
_GOLDEN_SECTIONS = np.array([0.754877666, 0.569840291, 0.618033989])
"""Multiples of these spread evenly."""


def is_flat(xyz: Floats, cell: float) -> bool:
    """Returns whether the cloud is a 2D map, whose walls must not be filled in upwards."""
    return bool(min(np.ptp(along) for along in xyz.T) < cell / 2)


def fit(
    xyz: Floats, numbers: Ints, budget: int, settings: Settings, finest: float = 0
) -> list[Tile]:
    """Returns tiles of at most `budget` bytes. Their cells are no smaller than `finest`."""
    if budget < BYTES_FOR_CELLS * len(xyz) or finest:
        cells = min(budget * SURFACE_CELLS_A_BYTE, len(xyz) / 2)
        cell = max(_guess_cell(xyz, cells, settings), finest)
        if not is_flat(xyz, cell):
            cell, expected = _choose_cell(xyz, numbers, budget, settings, cell, finest)
            paint = surfaces.painter(xyz, numbers, cell)
            pricing = Pricing(sample(xyz, cell, settings), paint, settings.thread_count)
            if tiles := pricing.fit(expected):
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
        power = min(3 / 8 * sum(tile.points for tile in tiles) / size / math.log(2), DENSE_POWER)
        change = (size / (TARGET * budget)) ** (1 / power) * (2 if round_ >= 2 * ROUNDS else 1)
        side *= min(max(change, 1 / LARGEST_CHANGE), LARGEST_CHANGE)
    raise SettingError("so few bytes cannot hold any map; allow at least 200")


def _choose_cell(
    xyz: Floats, numbers: Ints, budget: int, settings: Settings, cell: float, finest: float
) -> tuple[float, int]:
    """Returns the cell at which the usual price fills the budget, and the bytes worth using."""
    # For a size over the budget and for one under it: the logarithms of the excess and the cell.
    nearest: dict[bool, tuple[float, float]] = {}
    for _ in range(ROUNDS):
        size, crowding = _pilot(xyz, numbers, cell, settings)
        excess = max(size, 1) / budget
        if excess * NEAR_ENOUGH < 1 and cell == finest:
            return cell, round(size * NEAR_ENOUGH)
        nearest[excess > 1] = math.log(excess), math.log(cell)
        if len(nearest) > 1:
            # The size leaps where cells become too small to join points into surfaces, so a
            # power law would overshoot again and again.
            excesses, cells = np.transpose([nearest[False], nearest[True]])
            cell = math.exp(np.interp(0, excesses, cells))
        else:
            change = excess ** (1 / for_crowding(DENSE_POWER, SPARSE_POWER, crowding))
            cell = max(cell * min(max(change, 1 / LARGEST_CHANGE), LARGEST_CHANGE), finest)
        if 1 / NEAR_ENOUGH < excess < NEAR_ENOUGH:
            break
    return cell, budget


def _pilot(xyz: Floats, numbers: Ints, cell: float, settings: Settings) -> tuple[float, float]:
    """Estimates the size at the usual price from a part of the cloud. Also gives the crowding."""
    scaled = tiling.in_steps(xyz, cell)
    cell_of, firsts, _ = tiling.group(scaled)
    squares = np.floor(scaled.take(firsts, axis=0) / PILOT_SQUARE)
    squares[:, np.argmin([np.ptp(along) for along in squares.T])] = 0
    draws = (squares * _GOLDEN_SECTIONS).sum(axis=1) % 1
    last = min(max(PILOT_CELLS, round(PILOT_SHARE * len(draws))), len(draws) - 1)
    is_drawn = draws <= np.partition(draws, last)[last]
    rows = np.flatnonzero(is_drawn[cell_of])
    part = xyz.take(rows, axis=0)
    paint = surfaces.painter(part, numbers.take(rows, axis=1), cell)

    def size(region: surfaces.Region) -> int:
        return size_of(leaves.encode(region.search(USUAL_PRICE), paint))

    regions = surfaces.regions(sample(part, cell, settings))
    share = float(is_drawn.mean())
    total = sum(tiling.for_each(size, regions, settings.thread_count))
    return total / share / (1 + PILOT_EDGES * (1 - share)), len(xyz) / len(firsts)
