"""Possibilistic c-means membership and the subclusters that it gives (Hu et al., section 2.2.1)."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.kernels import Cloud


@dataclass(frozen=True)
class Prototypes:
    """Membership in cluster j is exp(-d² / eta[j]), d being the distance from centres[j]."""

    centres: Floats
    eta: Floats

    @classmethod
    def fit(
        cls, cloud: Cloud, centres: Floats, threads: int, weights: Floats | None = None
    ) -> "Prototypes":
        """Takes eta from hard labels, since no membership exists before it."""
        centres = centres.astype(np.float32)
        labels = cls(centres, np.ones(len(centres), np.float32)).subclusters(cloud, threads)
        distance2 = _distance2(cloud.points(), centres[labels])
        k = len(centres)
        total = np.bincount(labels, distance2 if weights is None else weights * distance2, k)
        eta = total / np.maximum(np.bincount(labels, weights, k), 1e-30)
        return cls(centres, np.maximum(eta, 1e-6).astype(np.float32))

    def subclusters(self, cloud: Cloud, threads: int) -> Ints:
        """Each point's cluster of largest membership. Exponents are compared: exp underflows."""
        labels = np.full(cloud.size, -1, np.int32)
        everyone = np.ones(len(self.eta), bool)
        kernels.assign(cloud, self.centres, 1 / self.eta, everyone, labels, threads)
        return labels

    def exponents(self, points: Floats, labels: Ints) -> Floats:
        """Returns d² / eta for each point in its own cluster. Membership falls with it."""
        return np.divide(_distance2(points, self.centres[labels]), self.eta[labels])


def _distance2(a: Floats, b: Floats) -> Floats:
    x, y, z = np.square(a - b).T
    total: Floats = x + y + z
    return total
