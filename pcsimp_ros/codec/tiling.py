"""Lattices, and their division into tiles that are coded side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec.container import FARTHEST_STEP
from pcsimp_ros.errors import SettingError
from pcsimp_ros.kernels import CellSet, tally

Item = TypeVar("Item")
Result = TypeVar("Result")
_SAMPLE = 1000


def in_steps(xyz: Floats, step: float) -> Floats:
    """Returns float64 coordinates in units of the step, if a lattice of it can reach them all."""
    scaled: Floats = np.divide(xyz, step, dtype=np.float64, order="C")
    if max(scaled.max(initial=0), -scaled.min(initial=0)) > FARTHEST_STEP // 64:
        raise SettingError(f"steps of {step:g} are too fine for this cloud; choose larger ones")
    return scaled


def group(scaled: Floats) -> tuple[Ints, Ints, Floats]:
    """Groups points by their nearest whole coordinates.

    Returns each point's group, and each group's first point and size.
    """
    groups = CellSet(1, 0, len(scaled)).visit(scaled, claim=True)
    sizes = np.empty(len(scaled), np.float32)
    firsts = tally(groups, None, sizes, 0)
    return groups, firsts, sizes[: len(firsts)]


def means(rows: Sequence[Floats] | Floats | Ints, groups: Ints, sizes: Floats) -> Floats:
    """Returns the mean of each row's values within each group."""
    totals = np.array([np.bincount(groups, row) for row in rows]).reshape(len(rows), len(sizes))
    return totals / sizes


def box_of(axes: Ints) -> Ints:
    """Returns the lowest corner and the extent of points that are given as a row for each axis."""
    corner = axes.min(axis=1)
    return np.array([corner, axes.max(axis=1) - corner])


def divide(axes: Ints, most: int, widest: int, *, parts_ties: bool) -> Iterator[Ints]:
    """Yields the places of the points in each tile. `axes` has a row for each axis.

    A tile is narrower than `widest`. It has at most `most` points, unless they all coincide and
    `parts_ties` is off.
    """
    pending = [(np.arange(axes.shape[1]), axes)] if axes.size else []
    while pending:
        places, own = pending.pop()
        corner, extent = box_of(own)
        axis = int(extent.argmax())
        if len(places) <= most and extent[axis] < widest:
            yield places
            continue
        if extent[axis] == 0:
            yield from np.array_split(places, len(places) // most + 1 if parts_ties else 1)
            continue
        cut = corner[axis] + extent[axis] // 2 + 1
        if len(places) > most:
            sample = np.sort(own[axis, :: len(places) // _SAMPLE + 1])
            cut = max(sample[len(sample) // 2], corner[axis] + 1)
        is_upper = own[axis] >= cut
        for half in np.flatnonzero(is_upper), np.flatnonzero(~is_upper):
            pending.append((places.take(half), own.take(half, axis=1)))


def for_each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Returns the work's result for each item, in order."""
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
