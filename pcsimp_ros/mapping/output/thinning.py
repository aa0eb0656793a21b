"""Chooses the map's points from the stored ones.

The points go where the sensor has looked most, since a robot that comes back looks there again.
Every surface keeps a share by its area. A saved map does not say how often it was seen, so it keeps
the shares that its points show. Within a part of the map, the simplifier chooses.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.rows import take_rows
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.core.budget import by_size
from pcsimp_ros.kernels import CellSet, tally
from pcsimp_ros.mapping.store.points import FINEST, parts
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

KEPT_IN_A_CELL = 4
"""Area is counted in cells so large that a thinned surface still has this many points in each."""
UNSEEN_CELLS = 0.7
"""Thinning empties cells that a surface only clips: this many for each left with one point."""
ATTENTION_POWER = 2 / 3
"""On a surface, the mean distance to a point is least if density goes as this power of the hits."""
AREA_SHARE = 0.1
"""This much of the budget goes by area alone, so that what was seldom seen stays covered."""
SAMPLE = 50_000
PARTS = 16
"""Within a part the points go where they lower the error most, so few parts give a better map."""
FEWEST_KEPT_IN_A_PART = 200
MOST_POINTS_IN_A_PART = 200_000
"""This bounds the simplifier's memory."""
_SEARCH_STEPS = 12
_RUNGS = 4
"""Rungs of the ladder of cell sides in each doubling."""
_ASLANT = Transform(np.array([[[2, 2, -1], [-1, 2, 2], [2, -1, 2]]]) / 3, np.zeros((1, 3)))
"""Turns the grid. A wall or floor along a boundary between cells would otherwise count twice."""


def thin(xyz: Floats, hits: Floats, resumed: int, settings: Settings) -> Ints:
    """Returns the ascending rows of the map's points. The first `resumed` are a saved map's.

    Those all stay, unless map_points is set.
    """
    budget = settings.map_points or max(settings.map_budget, resumed)
    if len(xyz) <= budget:
        return np.arange(len(xyz))
    cell_of, cell_rows, counts = _coarse_cells(xyz, max(budget // KEPT_IN_A_CELL, 1))
    resumed_counts = np.bincount(cell_of[:resumed], minlength=len(counts))
    is_resumed = 2 * resumed_counts > counts
    is_lacking = (2 * resumed_counts < KEPT_IN_A_CELL)[cell_of]

    demand = _demand(np.bincount(cell_of, hits), resumed_counts, is_resumed)

    most_cells = len(counts) * max(1 / PARTS, FEWEST_KEPT_IN_A_PART / budget)
    part_of_cell = np.empty(len(counts), np.uint16)
    areas: list[int] = []
    axes = np.ascontiguousarray(xyz.take(cell_rows, axis=0).T)
    for group in np.flatnonzero(is_resumed), np.flatnonzero(~is_resumed):
        for cells in _split(group, axes, counts, most_cells):
            part_of_cell[cells] = len(areas)
            areas.append(round(demand[cells].sum()))
    part_of = np.concatenate([part_of_cell[cell_of[part]] for part in parts(len(xyz))])
    del cell_of
    sizes = np.bincount(part_of_cell, counts).astype(np.int64)
    quotas = _share(np.array(areas), sizes, budget)

    def choose(number: int, quota: int) -> Ints:
        rows = np.flatnonzero(part_of == number)
        if quota in (0, len(rows)):
            return rows[:quota]
        importance = hits[rows] / np.float32(hits[rows].mean(dtype=np.float64))
        part = take_rows(xyz, rows)
        chosen = settings.changed(points=quota, max_gap=None, threads=1)
        return rows[simplify_with(part, chosen, borrow=True, importance=importance).indices]

    with ThreadPoolExecutor(settings.thread_count) as pool:
        rows = np.sort(np.concatenate(list(pool.map(choose, range(len(sizes)), quotas.tolist()))))
    if settings.map_points:
        return rows
    # New points are added only where the saved map lacks some, or each visit would enlarge it.
    return np.concatenate([np.arange(resumed), rows[(rows >= resumed) & is_lacking[rows]]])


def _demand(hits: Floats, resumed: Ints, is_resumed: Bools) -> Floats:
    """Returns each cell's claim on the budget. Saved and new cells each claim their area."""
    demand = np.ones(len(hits))
    if not is_resumed.all():
        attention = hits[~is_resumed] ** ATTENTION_POWER
        demand[~is_resumed] = AREA_SHARE + (1 - AREA_SHARE) * attention / attention.mean()
    if is_resumed.any():
        counts = resumed[is_resumed]
        demand[is_resumed] = counts / counts.mean() * (1 + UNSEEN_CELLS * np.mean(counts == 1))
    return demand


def _coarse_cells(xyz: Floats, wanted: int) -> tuple[Ints, Ints, Ints]:
    """Returns each point's cell, and each cell's first row and size, for about so many cells."""
    sample = xyz[:: len(xyz) // SAMPLE + 1]
    extent = np.percentile(sample, 99, axis=0) - np.percentile(sample, 1, axis=0)
    # Sides come from a fixed ladder, so that a few more points do not change the grid.
    rung = round(_RUNGS * math.log2(float(extent.max()) / math.sqrt(wanted) + FINEST))
    capacity = min(4 * wanted + 8, len(xyz))
    for step in count():
        cell_of = _visit_aslant(CellSet(2 ** (rung / _RUNGS), 0, capacity), xyz)
        if len(cell_of) < len(xyz):
            rung += _RUNGS
            continue
        # On a surface, the number of cells goes as the inverse square of their side.
        change = _RUNGS * math.log2((int(cell_of.max()) + 1) / wanted) / 2
        if abs(change) < 1 or step >= _SEARCH_STEPS:
            break
        rung += round(change)
    counts = np.empty(capacity, np.float32)
    first_rows = tally(cell_of, None, counts, 0)
    return cell_of, first_rows, counts[: len(first_rows)].astype(np.int64)


def _visit_aslant(cells: CellSet, xyz: Floats) -> Ints:
    """Numbers the points' cells, up to the point at which the set is full."""
    numbers = np.empty(len(xyz), np.int32)
    for start in range(0, len(xyz), SAMPLE):
        block = xyz[start : start + SAMPLE]
        found = cells.visit(_ASLANT.apply(block), claim=True)
        numbers[start : start + len(found)] = found
        if len(found) < len(block):
            return numbers[: start + len(found)]
    return numbers


def _split(cells: Ints, axes: Floats, counts: Ints, most_cells: float) -> Iterator[Ints]:
    """Cuts the cells across their longest side until each part is small enough.

    `axes` has a row of coordinates for each axis.
    """
    is_small = len(cells) <= most_cells and counts[cells].sum() <= MOST_POINTS_IN_A_PART
    if len(cells) == 1 or (len(cells) and is_small):
        yield cells
    elif len(cells):
        own = axes.take(cells, axis=1)
        along = own[np.ptp(own, axis=1).argmax()]
        # The cut lies at a round number, so that it stays put while the map grows.
        step = 2.0 ** math.floor(math.log2(np.ptp(along) / 2))
        is_beyond = along > step * round((along.min() + along.max()) / 2 / step)
        for half in cells[~is_beyond], cells[is_beyond]:
            yield from _split(half, axes, counts, most_cells)


def _share(areas: Ints, sizes: Ints, budget: int) -> Ints:
    """Shares the budget by area. What a part has too few points to take goes to the others."""
    quotas = sizes.copy()
    has_more = np.ones(len(sizes), bool)
    while True:
        quotas[has_more] = by_size(areas[has_more], budget - int(sizes[~has_more].sum()))
        too_few = quotas > sizes
        if not too_few.any():
            return quotas
        quotas[too_few] = sizes[too_few]
        has_more &= ~too_few
