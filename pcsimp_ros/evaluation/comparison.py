"""Our methods beside the peers on one cloud, at equal counts."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from pcsimp_ros import pipeline
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import peers
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.settings import Settings

VOXEL = "voxel grid"
METHODS = ("adaptive", "paper", VOXEL, "random", "farthest point")
WARM_UP_POINTS = 64


@dataclass(frozen=True)
class Outcome:
    """The points that one method kept, their errors, and the time that it took."""

    kept: Floats
    errors: dict[str, float]
    seconds: float


def sampler(method: str, points: Floats, count: int, settings: Settings) -> Callable[[], Ints]:
    """Returns the call to be timed. The search for the voxel size is done beforehand."""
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
    warm_up: bool = False,
) -> dict[str, Outcome]:
    """Runs each method. With `warm_up`, it runs once untimed, so that imports do not count."""
    outcomes = {}
    points = reference.points
    count = min(count, len(points))
    for method in methods:
        if warm_up:
            sampler(method, points[:WARM_UP_POINTS], 1, settings)()
        run = sampler(method, points, count, settings)
        started = time.perf_counter()
        indices = run()
        seconds = time.perf_counter() - started
        outcomes[method] = Outcome(points[indices], reference.errors(points[indices]), seconds)
    return outcomes
