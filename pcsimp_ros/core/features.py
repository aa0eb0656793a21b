"""Curvature, its Z-score and the feature points (Hu et al., section 2.1)."""

import math
from dataclasses import dataclass

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

FLAT = 1e-6
"""Curvature up to this is rounding error."""
RANKED_PROBES = 2048
"""Where probes are only a sample, about this many of them set the level of high curvature."""


@dataclass(frozen=True)
class Features:
    """One value a probe. With a stride of one, every point is a probe."""

    curvature: Floats
    normals: Floats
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
    window: int = 0,
) -> Features:
    """A probe without a full neighbourhood within `reach` is a stray, and has no curvature.

    With a `window`, neighbours are sought only among so many points beside the probe in order.
    """
    threads = settings.thread_count
    k = min(settings.neighbours, cloud.size)
    neighbours = kernels.find_neighbours(cloud, stride, k, reach, threads, window)
    is_planar = cloud.is_level
    if not is_planar:
        curvature, normals, _ = kernels.fit_shapes(cloud, stride, neighbours, False, threads)
        high, peak = _high_and_peak(curvature, stride, settings)
        is_planar = peak <= FLAT and float(curvature.max()) <= FLAT
    if is_planar:
        # A planar scan bends only within its plane. A wall's end does not bend at all, but its
        # neighbours lie to one side; the cube makes that count about as much as a right angle.
        bend, normals, off_centre = kernels.fit_shapes(cloud, stride, neighbours, True, threads)
        curvature = bend + 0.5 * off_centre * off_centre * off_centre
        high, peak = _high_and_peak(curvature, stride, settings)
    probe_of = kernels.nearest_probes(cloud, stride)
    is_feature = kernels.score_curvature(
        neighbours, probe_of, curvature, high, settings.z_threshold
    )
    return Features(curvature, normals, is_feature, high, peak, probe_of)


def _high_and_peak(curvature: Floats, stride: int, settings: Settings) -> tuple[float, float]:
    step = 1 if stride == 1 else (len(curvature) // RANKED_PROBES) | 1
    ranked = curvature[::step].copy()
    ranked.sort()

    def exceeded_by(share: float) -> float:
        return max(ranked.item(min(int((1 - share) * len(ranked)), len(ranked) - 1)), FLAT)

    return exceeded_by(settings.high_curvature), exceeded_by(settings.high_curvature / 10)
