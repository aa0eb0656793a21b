"""Cluster contours and the density that they give (Zhang et al., definition 1 and lemmas 1, 2)."""

from functools import cache

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.kernels import Cloud

PLANES = ((0, 1), (1, 2), (2, 0))
NORMALS = [2, 0, 1]


@cache
def direction_vectors(directions: int) -> Floats:
    """(3 * directions, 3): half a turn in equal steps in the planes xy, yz and zx."""
    angles = np.pi * np.arange(directions) / directions
    vectors = np.zeros((3, directions, 3), np.float32)
    for plane, (first, second) in enumerate(PLANES):
        vectors[plane, :, first] = np.cos(angles).round(12)
        vectors[plane, :, second] = np.sin(angles).round(12)
    return vectors.reshape(-1, 3)


class Contours:
    """Centres and contours of k clusters. `lo` and `hi`, (k, 3, d), are offsets from the centre."""

    def __init__(self, centres: Floats, directions: int) -> None:
        k = len(centres)
        self.directions = directions
        self.centres = centres.astype(np.float32)
        self.sizes = np.zeros(k, np.int32)
        self.weights = np.zeros(k, np.float32)
        self.heights = np.zeros((k, 3), np.float32)
        self.lo = np.zeros((k, 3, directions), np.float32)
        self.hi = np.zeros((k, 3, directions), np.float32)

    def update(
        self,
        cloud: Cloud,
        labels: Ints,
        threads: int,
        *,
        weights: Floats | None = None,
        wanted: Bools | None = None,
        bandwidth: float = np.inf,
    ) -> None:
        """Mean-shifts the wanted clusters' centres (equation 5), then measures around them."""
        wanted = np.ones(len(self.sizes), bool) if wanted is None else wanted
        vectors = direction_vectors(self.directions)
        kernels.describe(cloud, weights, labels, wanted, bandwidth, vectors, self, threads)

    def volumes(self, estimate: str, thickness: float) -> Floats:
        """The numerator of equation 8 or 9: area times mean height, summed over the planes.

        Points count as `thickness` across, or every flat or straight cluster would have none.
        """
        reach = np.concatenate([self.hi, -self.lo], axis=2, dtype=np.float64) + thickness / 2
        d = self.directions
        if estimate == "area":
            following = np.concatenate([reach[..., 1:], reach[..., :1]], axis=2)
            step = np.pi / d
            areas = (reach * (following - reach * np.cos(step))).sum(axis=2) / np.sin(step)
        else:
            widths = reach[..., :d] + reach[..., d:]
            areas = (widths[..., : d // 2] * widths[..., d // 2 :]).sum(axis=2) / (d // 2)
        volumes: Floats = (areas * (self.heights[:, NORMALS] + thickness / 4)).sum(axis=1)
        return volumes


def polygons(lo: Floats, hi: Floats) -> Floats:
    """The corners, (..., 2d, 2), of the polygons with the contours (..., d) in one plane."""
    reach = np.concatenate([hi, -lo], axis=-1)
    step = np.pi / lo.shape[-1]
    angles = step * np.arange(reach.shape[-1])
    along = (np.roll(reach, -1, axis=-1) - reach * np.cos(step)) / np.sin(step)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([reach * cos - along * sin, reach * sin + along * cos], axis=-1)
