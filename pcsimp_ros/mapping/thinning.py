"""Chooses the map's points from the reservoir, a part at a time to bound the memory."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.core.budget import by_size
from pcsimp_ros.settings import Settings

PART = 800_000
SLABS = 12
"""A part is this many slabs spread over the map, so that all parts are alike in density."""


def thin(xyz: Floats, hits: Floats, settings: Settings) -> Ints:
    """Ascending rows of distinct points, at most map_points of them."""
    if len(xyz) <= settings.map_points:
        return np.arange(len(xyz))
    count = min(-(-len(xyz) // PART), settings.map_points)
    step = len(xyz) // 50_000 + 1
    # Across the map's length, but aslant: slabs along a wall would each sample all of it.
    slant = np.array([0.37, 0.53, 1])[xyz[::step].std(axis=0).argsort().argsort()]
    along = xyz[:, 0] * slant[0] + xyz[:, 1] * slant[1] + xyz[:, 2] * slant[2]
    edges = np.quantile(along[::step], np.arange(1, SLABS * count) / (SLABS * count))
    parts = (np.searchsorted(edges, along) % count).astype(np.uint8)
    del along

    kept = []
    for part, quota in enumerate(by_size(np.bincount(parts), settings.map_points)):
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
