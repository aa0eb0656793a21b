"""Finds the remains of a thing that has gone: the points that no ray has yet passed near."""

import numpy as np

from pcsimp_ros.arrays import Bools, Ints
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.cleaning.rules import GONE, SETTLED
from pcsimp_ros.mapping.store.points import PointStore, parts

CELL_IN_DOUBT, CELL_IF_SETTLED = 0.5, 0.15
"""Metres. A point goes with the others in a cell of this size."""


def find_gone(store: PointStore) -> Bools:
    """Returns which points have been seen through often enough, or lie amid such points."""
    scores = store.points.scores
    is_gone: Bools = scores >= GONE
    if is_gone.any():
        rows = _amid(store, np.flatnonzero(is_gone), CELL_IN_DOUBT)
        is_gone[_amid(store, np.flatnonzero(is_gone), CELL_IF_SETTLED)] = True
        is_gone[rows[scores[rows] > SETTLED]] = True
    return is_gone


def _amid(store: PointStore, gone_rows: Ints, side: float) -> Ints:
    """Returns the rows within the bounds of the gone points of a cell, where those are most.

    The ground beneath a car, or the lowest of several copies of a road, lies outside the bounds.
    """
    gone, cells = store.in_map(gone_rows), CellSet(side, 0, len(gone_rows))
    cell_of_gone = cells.visit(gone, claim=True)
    losses = np.bincount(cell_of_gone)
    cell_of = np.concatenate([cells.visit(store.in_map(p), claim=False) for p in parts(store.size)])
    rows = np.flatnonzero(cell_of >= 0)
    rows = rows[(2 * losses >= np.bincount(cell_of[rows]))[cell_of[rows]]]
    cell_of, is_amid = cell_of[rows], np.ones(len(rows), bool)
    for values, of_gone in zip(store.in_map(rows).T, gone.T, strict=True):
        low, high = np.full(len(losses), np.inf), np.full(len(losses), -np.inf)
        np.minimum.at(low, cell_of_gone, of_gone)
        np.maximum.at(high, cell_of_gone, of_gone)
        is_amid &= (values >= low[cell_of]) & (values <= high[cell_of])
    amid: Ints = rows[is_amid]
    return amid
