"""Finds the remains of a thing that has gone: the points that no ray has yet passed near."""

import numpy as np

from pcsimp_ros.arrays import Bools, Ints
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.cleaning.rules import GONE, SETTLED
from pcsimp_ros.mapping.store.points import PointStore, parts

CELLS = 0.75, 0.25
"""Metres. A point in doubt, and a settled one, go with the others in a cell of these sizes.
The smaller cells must nest within the larger."""


def find_gone(store: PointStore) -> Bools:
    """Returns which points have been seen through often enough, or lie amid such points."""
    scores = store.points.scores
    is_gone: Bools = scores >= GONE
    gone_rows = np.flatnonzero(is_gone)
    rows: Ints = np.arange(store.size, dtype=np.int32)
    if len(gone_rows):
        wide, rows = _amid(store, gone_rows, rows, CELLS[0])
        close, _ = _amid(store, gone_rows, rows, CELLS[1])
        is_gone[wide[scores[wide] > SETTLED]] = True
        is_gone[close[scores[close] >= SETTLED]] = True  # A firmer one is on something thin.
    return is_gone


def _amid(store: PointStore, gone_rows: Ints, rows: Ints, side: float) -> tuple[Ints, Ints]:
    """Returns the rows between the heights of the gone points of a cell, where those are most.

    The ground beneath a car, or the lowest of several copies of a road, lies outside those heights.
    It also returns all the rows that share a cell with a gone point.
    """
    gone, cells = store.in_map(gone_rows), CellSet(side, 0, len(gone_rows))
    cell_of_gone = cells.visit(gone, claim=True)
    losses = np.bincount(cell_of_gone)
    is_all = len(rows) == store.size
    cell_of = np.concatenate(
        [cells.visit(store.in_map(p if is_all else rows[p]), claim=False) for p in parts(len(rows))]
    )
    beside, cell_of = rows[cell_of >= 0], cell_of[cell_of >= 0]
    is_outvoted = (2 * losses >= np.bincount(cell_of, minlength=len(losses)))[cell_of]
    rows, cell_of = beside[is_outvoted], cell_of[is_outvoted]
    low, high = np.full(len(losses), np.inf), np.full(len(losses), -np.inf)
    np.minimum.at(low, cell_of_gone, gone[:, 2])
    np.maximum.at(high, cell_of_gone, gone[:, 2])
    heights = store.in_map(rows)[:, 2]
    return rows[(heights >= low[cell_of]) & (heights <= high[cell_of])], beside
