"""Distances to the nearest point of a cloud."""

import math

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints


class Nearest:
    """A k-d tree that is quick to build."""

    def __init__(self, xyz: Floats, threads: int) -> None:
        from scipy.spatial import cKDTree  # It is slow to load, and frames do not need it.

        self._tree = cKDTree(xyz, balanced_tree=False, compact_nodes=False)
        self._threads = threads

    def rows(self, xyz: Floats) -> Ints:
        """Returns the row of the nearest point to each of these."""
        return self._query(xyz, math.inf)[1]

    def distances(self, xyz: Floats, limit: float = math.inf) -> Floats:
        """Returns the distance to it, or infinity if that is over the limit."""
        return self._query(xyz, limit)[0]

    def is_far(self, xyz: Floats, limit: float) -> Bools:
        """Returns which of these have no point within the limit."""
        return np.isinf(self.distances(xyz, limit))

    def _query(self, xyz: Floats, limit: float) -> tuple[Floats, Ints]:
        distances, rows = self._tree.query(xyz, distance_upper_bound=limit, workers=self._threads)
        return distances, rows
