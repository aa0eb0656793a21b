"""K-means with a density constraint (Zhang et al., section 3).

Where the text is silent or misprinted, we chose as follows.

- The density of equations 8 and 9 is the volume per point, so smaller is denser. `area` uses the
  polygon that the contour bounds, and `extent` the mean product of perpendicular widths.
- So that a flat cluster has a volume, points are as thick as the spacing, or twice scanner_error.
- The shift of equation 6 is always zero, so a centre takes the mean shift of equation 5.
- The loop's condition never ends it. Here a cluster moves while its density is above sigma, that
  still changes by 2%, and iterations remain. A resting cluster is not measured again.
- Sigma is the density of a flat patch at the spacing, or at the scanner's step times its range.
- Lambda is three times a typical cluster's width.
- The paper's random starts are `start="random"`. Bisection is faster and better.
"""

import math
from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.core.cloud import spacing
from pcsimp_ros.core.contours import Contours
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

STEADY = 0.02
"""A density that changes by a smaller share than this in an iteration has stopped changing."""


@dataclass(frozen=True)
class Scales:
    """The paper's thresholds, in the cloud's local unit."""

    sigma: float
    bandwidth: float
    adjacency: float
    thickness: float

    @classmethod
    def of(cls, cloud: Cloud, k: int, settings: Settings) -> "Scales":
        """Returns the thresholds that are set, and derives the others from the cloud's spacing."""

        def local(length: float | None, derived: float) -> float:
            return derived if length is None else length / cloud.unit

        typical = spacing(cloud, cloud.size / 2) / math.sqrt(2)
        step = typical
        if settings.scanner_step and settings.scanner_range:
            step = math.radians(settings.scanner_step) * settings.scanner_range / cloud.unit
        thickness = 2 * local(settings.scanner_error, typical / 2)
        # This is the density of any flat square with points `step` apart.
        sigma = 0.75 * step * step * thickness
        if settings.sigma is not None:
            sigma = settings.sigma / cloud.unit / cloud.unit / cloud.unit
        width = spacing(cloud, k)
        return cls(
            sigma,
            local(settings.bandwidth, 3 * width),
            local(settings.adjacency, max(width / 16, 2 * typical)),
            thickness,
        )


@dataclass(frozen=True)
class Clustering:
    """Each point's cluster, the clusters' contours, and how many iterations it took."""

    labels: Ints
    contours: Contours
    iterations: int


def cluster(
    cloud: Cloud,
    k: int,
    settings: Settings,
    scales: Scales,
    *,
    weights: Floats | None = None,
    counts: Ints | None = None,
    most_iterations: float = math.inf,
    start: Floats | None = None,
) -> Clustering:
    """Clusters with k at most the cloud's size. Every point gets its nearest centre.

    `weights` say how hard points pull on centres, and `counts` how many points each stands for.
    """
    threads = settings.thread_count
    centres = _first_centres(cloud, k, settings, weights) if start is None else start
    contours = Contours(centres, settings.directions)
    labels = np.full(cloud.size, -1, np.int32)
    moving = np.ones(k, bool)
    density = np.zeros(k)
    _assign(cloud, contours.centres, moving, labels, threads)
    iterations, last = 0, min(settings.max_iterations, most_iterations)
    while moving.any():
        iterations += 1
        before = contours.centres.copy()
        contours.update(
            cloud, labels, threads, weights=weights, wanted=moving, bandwidth=scales.bandwidth
        )
        shifts = abs(contours.centres - before).max(axis=1)
        if iterations == last:
            moving[:] = False
        elif settings.density_stop:
            points = contours.weights if counts is None else np.bincount(labels, counts, k)
            volumes = contours.volumes(settings.density, scales.thickness)
            previous, density = density, volumes / np.maximum(points, 1)
            moving &= (density > scales.sigma) & (abs(density - previous) > STEADY * previous)
        else:
            moving[:] = shifts.max() > 1e-4 * scales.thickness
        _assign(cloud, contours.centres, shifts > 0, labels, threads)
    return Clustering(labels, contours, iterations)


def _first_centres(cloud: Cloud, k: int, settings: Settings, weights: Floats | None) -> Floats:
    if settings.start == "random":
        chosen = np.random.RandomState(settings.seed).permutation(cloud.size)[:k]
        return cloud.take(np.sort(chosen)).points()
    labels, quota = np.zeros(cloud.size, np.int32), np.array([k], np.int32)
    return kernels.find_groups(cloud, weights, labels, quota, batch=1, steps=0, threads=1)[1]


def _assign(cloud: Cloud, centres: Floats, moved: Bools, labels: Ints, threads: int) -> None:
    """Updates the labels. A centre left without points moves to the worst served point."""
    k = len(centres)
    for _ in range(k):
        kernels.assign(cloud, centres, np.ones(k, np.float32), moved, labels, threads)
        sample = labels[:: cloud.size // (64 * k) + 1]  # usually finds every cluster, and sooner
        if np.bincount(sample, minlength=k).all():
            return
        moved = np.bincount(labels, minlength=k) == 0
        if not moved.any():
            return
        points = cloud.points()
        error = np.square(points - centres[labels]).sum(axis=1)
        if not error.any():  # the points left coincide in float32
            return
        centres[moved] = points[np.argsort(-error, kind="stable")[: moved.sum()]]
