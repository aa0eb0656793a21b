"""Chooses the map's points from the reservoir, a part at a time to bound the memory."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.core.budget import by_size
from pcsimp_ros.settings import Settings

PART = 300_000
SLABS = 8
"""A part is this many slabs spread over the map, so that all parts are alike in density."""


def thin(xyz: Floats, hits: Floats, settings: Settings) -> Ints:
    """Ascending rows of distinct points, at most map_points of them."""
    if len(xyz) <= settings.map_points:
        return np.arange(len(xyz))
    count = min(-(-len(xyz) // PART), settings.map_points)
    parts = _parts(xyz, count)
    sizes = np.array([np.count_nonzero(parts == part) for part in range(count)])

    kept = []
    for part, quota in enumerate(by_size(sizes, settings.map_points)):
        if quota:
            rows = np.flatnonzero(parts == part)
            # Surfaces seen often count for more; by the root, so that a slow stretch cannot rule.
            importance = np.sqrt(hits[rows])
            importance /= importance.mean(dtype=np.float64)
            points, chosen = xyz.take(rows, axis=0), settings.changed(points=quota)
            kept.append(
                rows[simplify_with(points, chosen, borrow=True, importance=importance).indices]
            )
    return np.sort(np.concatenate(kept))


def _parts(xyz: Floats, count: int) -> Ints:
    sample = xyz[:: len(xyz) // 50_000 + 1]
    # Across the map's length, but aslant: slabs along a wall would each sample all of it.
    a, b, c = np.array([0.37, 0.53, 1])[sample.std(axis=0).argsort().argsort()]

    def along(points: Floats) -> Floats:
        distances: Floats = points[:, 0] * a + points[:, 1] * b + points[:, 2] * c
        return distances

    edges = np.quantile(along(sample), np.arange(1, SLABS * count) / (SLABS * count))
    slabs = (np.searchsorted(edges, along(block)) for block in np.array_split(xyz, count))
    return np.concatenate([(slab % count).astype(np.uint16) for slab in slabs])
