"""Deals points into the nodes of a COPC octree, in which each level adds detail to those above."""

from collections.abc import Iterator

import numpy as np

from pcsimp_ros.arrays import Floats, Ints

CELLS = 128
"""A node has this many cells along each side, and keeps one point in each."""
MOST_IN_A_LEAF = 20_000
DEEPEST = 24
"""Here a cell is no larger than one step of LAS's 32-bit coordinates."""

Key = tuple[int, int, int, int]
"""A node's depth, and its place along x, y and z among the nodes of that depth."""


def nodes(within_cube: Floats) -> Iterator[tuple[Key, Ints]]:
    """Yields each node with its ascending rows, for (N, 3) coordinates from 0 to 1."""
    # In a random order, the first point of a cell favours no part of it.
    shuffled = np.random.default_rng(0).permutation(len(within_cube))
    pending: list[tuple[Key, Ints]] = [((0, 0, 0, 0), shuffled)]
    while pending:
        key, rows = pending.pop()
        depth, *place = key
        if len(rows) <= MOST_IN_A_LEAF or depth == DEEPEST:
            yield key, np.sort(rows)
            continue
        within_node = within_cube[rows] * 2**depth - place
        cells = np.clip(within_node * CELLS, 0, CELLS - 1).astype(np.int32)
        _, firsts = np.unique(np.ravel_multi_index(cells.T, (CELLS,) * 3), return_index=True)
        yield key, np.sort(rows[firsts])

        rest = np.delete(rows, firsts)
        halves = np.delete(cells, firsts, axis=0) // (CELLS // 2)
        octants = np.ravel_multi_index(halves.T, (2, 2, 2))
        for octant in np.unique(octants):
            x, y, z = (2 * np.array(place) + np.unravel_index(octant, (2, 2, 2))).tolist()
            pending.append(((depth + 1, x, y, z), rest[octants == octant]))
