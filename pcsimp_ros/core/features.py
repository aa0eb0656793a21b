"""Curvature, its Z-score and the feature points (Hu et al., section 2.1)."""

import math
from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

FLAT = 1e-6
"""Curvature up to this is rounding error."""


@dataclass(frozen=True)
class Features:
    """One value a probe. With a stride of one, every point is a probe."""

    curvature: Floats
    normals: Floats
    z_score: Floats
    is_feature: Bools
    high: float
    """The curvature at which high curvature starts."""
    peak: float
    """The curvature that a tenth of the high curvatures exceed."""
    probe_of: Ints
    """The probe that speaks for each point."""


def find_features(
    cloud: Cloud,
    settings: Settings,
    *,
    stride: int = 1,
    reach: float = math.inf,
    quick: bool = False,
) -> Features:
    """A probe without a full neighbourhood within `reach` is a stray, and has no curvature.

    With `quick`, about one neighbour in seventy is not among the very nearest.
    """
    threads = settings.thread_count
    k = min(settings.neighbours, cloud.size)
    search = kernels.find_quick_neighbours if quick else kernels.find_neighbours
    neighbours = search(cloud, stride, k, reach, threads)
    curvature, normals, _ = kernels.fit_shapes(cloud, stride, neighbours, False, threads)
    if curvature.max() <= FLAT:
        # A planar scan bends only within its plane. A wall's end does not bend at all, but its
        # neighbours lie to one side; the cube makes that count about as much as a right angle.
        bend, normals, off_centre = kernels.fit_shapes(cloud, stride, neighbours, True, threads)
        curvature = bend + 0.5 * off_centre * off_centre * off_centre
    probe_of = kernels.nearest_probes(cloud, stride, threads)
    z_score = kernels.score_curvature(neighbours, probe_of, curvature, threads)

    ranked = np.sort(curvature if stride == 1 else curvature[:: len(curvature) // 2048 | 1])
    high, peak = (
        max(float(ranked[min(int((1 - share) * len(ranked)), len(ranked) - 1)]), FLAT)
        for share in (settings.high_curvature, settings.high_curvature / 10)
    )
    is_feature = (z_score > settings.z_threshold) & (curvature >= high)
    return Features(curvature, normals, z_score, is_feature, high, peak, probe_of)
