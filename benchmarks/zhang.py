"""Zhang et al.'s table 5, and the cluster tree's queries."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import common
from pcsimp_ros import density_kmeans
from pcsimp_ros.arrays import Floats


def inertia(xyz: Floats, centres: Floats, labels: Any) -> float:
    return float(np.square(xyz - centres[labels].astype(float)).sum())


def sample(count: int) -> Floats:
    frame = common.cloud(common.KITTI[0])
    return frame[np.sort(np.random.default_rng(0).choice(len(frame), count, replace=False))]


def rows() -> Iterator[list[Any]]:
    for count, k in itertools.product((10_000, 30_000, 60_000, 100_000), (10, 100, 1000)):
        xyz = sample(count)
        ours = partial(density_kmeans, xyz, k, threads=2)
        calls = {
            "peer": partial(KMeans(k, init="random", n_init=1, random_state=0).fit, xyz),
            "random, no stop": partial(ours, start="random", density_stop=False),
            "random": partial(ours, start="random"),
            "no stop": partial(ours, density_stop=False),
            "default": ours,
        }
        results = {name: call() for name, call in calls.items()}
        peer, seconds = results.pop("peer"), common.timings(calls, 5)
        yardstick = inertia(xyz, peer.cluster_centers_, peer.labels_)
        cells = [
            f"{seconds[name] * 1e3:.1f} ({inertia(xyz, r.centers, r.labels) / yardstick:.2f})"
            for name, r in results.items()
        ]
        speed_up = f"{seconds['peer'] / seconds['default']:.0f}"
        yield [f"{count:,}", k, f"{seconds['peer'] * 1e3:.0f}", *cells, speed_up]


def queries() -> None:
    xyz = sample(100_000)
    tree, (x, y, z) = density_kmeans(xyz, 100).tree, np.ascontiguousarray(xyz.T, float)
    centres = xyz[::500].astype(float)

    def brute_box(c: Floats) -> Any:
        inside = [(v >= m - 2) & (v <= m + 2) for v, m in zip((x, y, z), c, strict=True)]
        return np.flatnonzero(inside[0] & inside[1] & inside[2])

    searches = {
        "box": lambda c: tree.points_in_box(c - 2, c + 2),
        "box, brute force": brute_box,
        "ball": lambda c: tree.points_in_ball(c, 2),
        "ball, brute force": lambda c: np.flatnonzero(
            (x - c[0]) ** 2 + (y - c[1]) ** 2 + (z - c[2]) ** 2 <= 4
        ),
    }
    seconds = common.timings({n: lambda s=s: [*map(s, centres)] for n, s in searches.items()}, 5)
    found = ([name, f"{s / len(centres) * 1e6:.0f}"] for name, s in seconds.items())
    common.table("Regions 4 m across, in 100,000 points and 100 clusters", ["", "µs"], found)


def main() -> None:
    headings = ["points", "K", "scikit-learn", "random start, stop off", "random start, stop on"]
    headings += ["split start, stop off", "default", "default, times faster"]
    common.table("KITTI frame 0: ms (inertia over scikit-learn's)", headings, rows())
    queries()
