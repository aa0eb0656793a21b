"""Our methods beside the peers on one cloud, at equal counts."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import peers
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.settings import Settings

VOXEL = "voxel grid"
METHODS = ("adaptive", "paper", VOXEL, "random", "farthest point")
MOST_CELLS = 1 << 20
"""small_gicp takes no cloud that reaches more cells from its centre than this."""


@dataclass(frozen=True)
class Outcome:
    """The points that one method kept, their errors, and the time that it took."""

    kept: Floats
    errors: dict[str, float]
    seconds: float | None
    """None if it was not timed, or if it is the voxel grid and no compiled one is installed."""


def sampler(method: str, points: Floats, count: int, settings: Settings) -> Callable[[], Ints]:
    """Returns a call that gives the indices kept. The voxel size is searched for beforehand."""
    if method == VOXEL:
        return partial(peers.voxel_grid, points, peers.voxel_size(points, count))
    if method == "random":
        return partial(peers.random_sample, points, count, settings.seed)
    if method == "farthest point":
        return partial(peers.farthest_points, points, count)
    chosen = settings.changed(method=method, points=count)
    cloud = PointCloud.from_xyz(points)
    return lambda: pipeline.reduce(cloud, chosen).result.indices


def compare(
    reference: Reference,
    count: int,
    settings: Settings,
    methods: Iterable[str] = METHODS,
    *,
    timed: bool = False,
) -> dict[str, Outcome]:
    """Runs each method. It is timed on a second run, so that imports do not count."""
    outcomes = {}
    points = reference.points
    count = min(count, len(points))
    for method in methods:
        run = sampler(method, points, count, settings)
        kept = points[run()]
        seconds = None
        if timed:
            seconds = _grid_seconds(points, count, settings) if method == VOXEL else _seconds(run)
        outcomes[method] = Outcome(kept, reference.errors(kept), seconds)
    return outcomes


def _seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def _grid_seconds(points: Floats, count: int, settings: Settings) -> float | None:
    """Returns the time of the faster compiled grid. That of our NumPy one would flatter us."""
    if not peers.compiled_libraries():
        return None
    centred = points - points.mean(axis=0)  # small_gicp's keys do not reach UTM coordinates.
    size = peers.voxel_size(points, count)
    if np.abs(centred).max() > size * MOST_CELLS:
        return None
    grids = peers.compiled_grids(centred, size, settings.thread_count).values()
    return min(_seconds(run) for run in grids for _ in range(2))
