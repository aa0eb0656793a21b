"""The default method: the papers' stages, made aware that LiDAR density varies a thousandfold."""

import math
from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core import budget
from pcsimp_ros.core.cloud import cells, spacing
from pcsimp_ros.core.features import FLAT, Features, find_features
from pcsimp_ros.core.kmeans import Scales, cluster
from pcsimp_ros.core.membership import Prototypes
from pcsimp_ros.core.selection import Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Design:
    """The method's constants, which the ablation benchmark switches off in turn.

    Lengths are in voxels: the side of the voxel grid that would keep as many points.
    """

    probes: float = 1.7
    fewest_probes: int = 16384
    """Curvature is measured at about `probes` points for each one kept, and at no fewer in all."""
    stray: float = 3.0
    """A point whose neighbourhood is wider than this is no feature."""
    curvature_weight: float = 6.0
    feature_weight: float = 2.0
    """Extra weight of the highest curvatures and of Z-score features, times feature_ratio."""
    thickness: float = 2.0
    """Gain from splitting a group that is not flat, beside the fall in distance."""
    tail: float = 14.0
    tail_start: float = 0.52
    """Gain from each length by which a point lies past `tail_start` from its group's point."""
    gap: float = 0.88
    """Groups that would leave a wider gap are split first."""
    plane: float = 1.0
    """Cost of error along the normal, beside distance, when a group's point is chosen."""
    batch: int = 32
    steps: int = 1
    """Lloyd steps among up to `batch` neighbouring groups."""


DESIGN = Design()


def select(
    cloud: Cloud,
    count: int,
    settings: Settings,
    design: Design = DESIGN,
    importance: Floats | None = None,
) -> Selection:
    """`importance` is by input row, and near one on average."""
    voxel = spacing(cloud, count)

    stride = max(1, round(cloud.size / max(design.probes * count, design.fewest_probes)))
    reach = design.stray * max(voxel, spacing(cloud, cloud.size / settings.neighbours))
    features = find_features(cloud, settings, stride=stride, reach=reach)
    weights = weigh(features, settings.feature_ratio, design)
    if importance is not None:
        weights *= importance[cloud.index]

    prototypes, labels = partition(cloud, count, settings)
    if count == cloud.size:
        return Selection(np.arange(count), features, prototypes, labels)

    k = len(prototypes.eta)
    groups = kernels.Groups(
        cloud,
        weights,
        labels,
        k,
        settings.thread_count,
        squared=False,
        thickness=design.thickness,
        tail=design.tail,
        tail_start=design.tail_start * voxel,
        gap=design.gap * voxel,
    )
    del weights  # the groups have their own copy, and memory peaks as they split
    quotas = budget.by_gain(groups, k, count, guess=0.66 * voxel * cloud.size / count)
    kept, _ = groups.choose(
        quotas,
        batch=design.batch,
        steps=design.steps,
        normals=features.normals,
        probe_of=features.probe_of,
        plane=design.plane,
        gap=design.gap * voxel,
    )
    return Selection(kept, features, prototypes, labels)


def weigh(features: Features, feature_ratio: float, design: Design) -> Floats:
    """How much each point's distance from the nearest kept point counts."""
    rise = (features.curvature - features.high) / max(features.peak - features.high, FLAT)
    weights: Floats = np.minimum(np.maximum(rise, 0), 1) * (feature_ratio * design.curvature_weight)
    weights += features.is_feature * np.float32(feature_ratio * design.feature_weight) + 1
    return weights.take(features.probe_of)


def partition(cloud: Cloud, count: int, settings: Settings) -> tuple[Prototypes, Ints]:
    """Zhang's clusters on coarse cells, then Hu's subclusters by largest membership."""
    k = min(settings.clusters or min(max(round(math.sqrt(count) / 3), 5), 150), count)
    coarse, sizes = cells(cloud, 32 * k)
    # The root of the count keeps the dense ground by the sensor from drawing every cluster.
    weights = np.sqrt(sizes, dtype=np.float32)
    scales = Scales.of(cloud, k, settings)
    # The groups inside the clusters do the fine work, so the clusters need not settle.
    clustering = cluster(
        coarse, k, settings, scales, weights=weights, counts=sizes, most_iterations=2
    )
    prototypes = Prototypes.fit(coarse, clustering.contours.centres, 1, weights)
    return prototypes, np.repeat(prototypes.subclusters(coarse, 1), sizes)
