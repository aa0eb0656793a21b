"""Finds the remains of a thing that has gone: the points that no ray has yet passed near."""

import numpy as np

from pcsimp_ros.arrays import Bools, Ints
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.cleaning.rules import GONE, SETTLED
from pcsimp_ros.mapping.store.points import PointStore, parts

CELLS = 0.75, 0.25
"""Metres. A point in doubt, and a settled one, go with the others in a cell of these sizes."""


def find_gone(store: PointStore) -> Bools:
    """Returns which points have been seen through often enough, or lie amid such points."""
    scores = store.points.scores
    is_gone: Bools = scores >= GONE
    if is_gone.any():
        wide, close = (_amid(store, np.flatnonzero(is_gone), side) for side in CELLS)
        is_gone[wide[scores[wide] > SETTLED]] = True
        is_gone[close[scores[close] >= SETTLED]] = True  # A firmer one is on something thin.
    return is_gone


def _amid(store: PointStore, gone_rows: Ints, side: float) -> Ints:
    """Returns the rows between the heights of the gone points of a cell, where those are most.

    The ground beneath a car, or the lowest of several copies of a road, lies outside those heights.
    """
    gone, cells = store.in_map(gone_rows), CellSet(side, 0, len(gone_rows))
    cell_of_gone = cells.visit(gone, claim=True)
    losses = np.bincount(cell_of_gone)
    cell_of = np.concatenate([cells.visit(store.in_map(p), claim=False) for p in parts(store.size)])
    rows = np.flatnonzero(cell_of >= 0)
    rows = rows[(2 * losses >= np.bincount(cell_of[rows]))[cell_of[rows]]]
    low, high = np.full(len(losses), np.inf), np.full(len(losses), -np.inf)
    np.minimum.at(low, cell_of_gone, gone[:, 2])
    np.maximum.at(high, cell_of_gone, gone[:, 2])
    heights, cell_of = store.in_map(rows)[:, 2], cell_of[rows]
    amid: Ints = rows[(heights >= low[cell_of]) & (heights <= high[cell_of])]
    return amid
