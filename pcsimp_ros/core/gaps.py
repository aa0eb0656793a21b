"""Brings scenes that lie far apart together, so that float32 resolves all of them alike."""

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.cloud import order
from pcsimp_ros.kernels import Cloud

LARGEST_SIDE = 2**19
"""In typical spacings. Across a wider cloud, float32 errs by over a sixteenth of a spacing."""
WIDEST_GAP = 2**14
"""In typical spacings. This is still wider than a LiDAR's whole view."""


def close_gaps(cloud: Cloud, xyz: Floats, threads: int) -> Cloud | None:
    """Returns the cloud with its empty stretches shortened, or None if it needs no such change."""
    if cloud.side <= LARGEST_SIDE:
        return None
    closed = np.full(xyz.shape, np.nan)
    widest = WIDEST_GAP * cloud.unit
    for axis in range(3):
        closed[cloud.index, axis] = _shorten(xyz[cloud.index, axis].astype(np.float64), widest)
    closed[cloud.repeats[:, 0]] = closed[cloud.index[cloud.repeats[:, 1]]]
    result, _ = order(closed, threads, borrow=True)
    # Moving points can round distinct positions into one.
    return result if result.size == cloud.size else None


def _shorten(values: Floats, widest: float) -> Floats:
    ranked = np.sort(values)
    breaks = np.flatnonzero(np.diff(ranked) > widest)
    starts = ranked[np.append(0, breaks + 1)]
    lengths = ranked[np.append(breaks, -1)] - starts + widest
    run = np.searchsorted(starts, values, side="right") - 1
    shortened: Floats = values - starts[run] + (np.cumsum(lengths) - lengths)[run]
    return shortened
