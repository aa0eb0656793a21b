"""Finding a region's points by ruling out whole clusters first."""

from collections.abc import Callable

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints


class Regions:
    """The input's valid points stored cluster by cluster, in full precision."""

    def __init__(self, xyz: Floats, labels: Ints) -> None:
        self._rows = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
        self._points = np.ascontiguousarray(xyz[self._rows].T, np.float64)
        sizes = np.bincount(labels[self._rows])
        self._ends = np.cumsum(sizes)
        self._starts = self._ends - sizes
        self._lo = np.minimum.reduceat(self._points, self._starts, axis=1)
        self._hi = np.maximum.reduceat(self._points, self._starts, axis=1)

    def find(self, reaches: Callable[[Floats, Floats], Bools]) -> Ints:
        """`reaches(lo, hi)` says which of the (3, n) boxes touch the region. A point is a box."""
        touched = reaches(self._lo, self._hi)
        spans = [slice(*s) for s in zip(self._starts[touched], self._ends[touched], strict=True)]
        points = np.concatenate([self._points[:, span] for span in [slice(0), *spans]], axis=1)
        rows = np.concatenate([self._rows[span] for span in [slice(0), *spans]])
        return np.sort(rows[reaches(points, points)])
