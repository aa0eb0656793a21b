"""Hu, Xu, Yin and Wang's simplification by probabilistic membership (2024), as published.

The defaults are the paper's table 1. Where its text is silent or differs, we chose as follows.

- Curvature is the smallest eigenvalue of the PCA over the sum of all three.
- Features that exceed the budget get at most 60% of it.
- Before any membership exists, eta comes from the hard k-means labels, with a floor above zero.
- The largest membership is found by comparing exponents, since the exponential underflows.
- There is one cluster for each 500 points, from 5 to 150 of them.
- Mini-batch k-means is fitted to a seeded sample of 32 points a cluster, and at least 4,096.
- A ring's quota goes by its size, with largest remainders.
- K-means in a ring starts by bisection and takes up to 20 steps. Over 256 centres, it is in parts.
- If two centres have one nearest point, each takes the nearest of its own members.
"""

import threading
from functools import cache
from typing import Any

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core import budget
from pcsimp_ros.core.features import find_features
from pcsimp_ros.core.kmeans import Scales, cluster
from pcsimp_ros.core.membership import Prototypes
from pcsimp_ros.core.selection import Partition, Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

LARGEST_FEATURE_SHARE = 0.6
"""Of the budget, so that the surface between the features is never left bare."""
RING_STEPS = 20
RING_BATCH = 256
"""A ring with a larger quota is bisected, and k-means runs in each part."""
_ONE_AT_A_TIME = threading.Lock()
"""Thread limits belong to the process, so two callers must not set and restore them at once."""


def select(cloud: Cloud, count: int, settings: Settings) -> Selection:
    """Keeps a share of the features, and reduces all other points to the rest of the budget."""
    features = find_features(cloud, settings)
    feature_points = np.flatnonzero(features.is_feature)
    feature_count = min(
        round(settings.feature_ratio * len(feature_points)), int(LARGEST_FEATURE_SHARE * count)
    )
    kept = np.zeros(cloud.size, bool)
    if feature_count:
        chosen, _ = reduce(cloud.take(feature_points), feature_count, settings)
        kept[feature_points[chosen]] = True

    remaining = np.flatnonzero(~kept)
    chosen, prototypes = reduce(cloud.take(remaining), count - feature_count, settings)
    kept[remaining[chosen]] = True

    def partition() -> Partition:
        return Partition(prototypes, prototypes.subclusters(cloud, settings.thread_count))

    return Selection(np.flatnonzero(kept), lambda: features, partition)


def reduce(cloud: Cloud, count: int, settings: Settings) -> tuple[Ints, Prototypes]:
    """The hierarchical simplification of section 2.2."""
    threads = settings.thread_count
    k = min(settings.clusters or min(max(round(cloud.size / 500), 5), 150), cloud.size)
    prototypes = Prototypes.fit(cloud, _centres(cloud, k, settings), threads)
    subclusters = prototypes.subclusters(cloud, threads)
    exponents = prototypes.exponents(cloud.points(), subclusters)
    rings, sizes = peel(subclusters, exponents, settings.ring_ratio, settings.ring_stop)

    quotas = budget.by_size(sizes, count)
    kept, _ = kernels.find_groups(
        cloud, None, rings, quotas, batch=RING_BATCH, steps=RING_STEPS, threads=threads
    )
    return kept, prototypes


def peel(subclusters: Ints, exponents: Floats, ratio: float, stop: int) -> tuple[Ints, Ints]:
    """Each point's ring, and the rings' sizes: subcluster by subcluster, from the outside in."""
    sizes = []
    for left in np.bincount(subclusters).tolist():
        while left:
            sizes.append(left if left <= stop else max(round(ratio * left), 1))
            left -= sizes[-1]
    # The bits of a float that is not negative order as it does, so one key sorts by both.
    keys = (subclusters.astype(np.int64) << 32) - exponents.astype(np.float32).view(np.int32)
    rings = np.empty(len(keys), np.int32)
    rings[np.argsort(keys, kind="stable")] = np.repeat(np.arange(len(sizes)), sizes)
    return rings, np.array(sizes)


def _centres(cloud: Cloud, k: int, settings: Settings) -> Floats:
    if settings.partition == "density":
        return cluster(cloud, k, settings, Scales.of(cloud, k, settings)).contours.centres

    # Mini-batches see only a sample, and scikit-learn takes time by the cloud's size to draw each.
    sample = np.random.RandomState(settings.seed).permutation(cloud.size)[: max(32 * k, 4096)]
    kind, pools = _scikit_learn()
    model = kind(
        k, batch_size=max(1024, k), n_init=1, compute_labels=False, random_state=settings.seed
    )
    # On one thread, since its sums depend on the thread count.
    with _ONE_AT_A_TIME, pools.limit(limits=1):
        centres: Floats = model.fit(cloud.points()[sample].astype(np.float64)).cluster_centers_
    return centres


@cache
def _scikit_learn() -> tuple[Any, Any]:
    """Loaded on first use, because it takes longer than the whole node takes to start."""
    from sklearn.cluster import MiniBatchKMeans
    from threadpoolctl import ThreadpoolController

    return MiniBatchKMeans, ThreadpoolController()
