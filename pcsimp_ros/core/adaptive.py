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
from pcsimp_ros.core.selection import Partition, Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Design:
    """The method's constants, which the ablation benchmark switches off in turn.

    Lengths are in voxels: the side of the voxel grid that would keep as many points.
    """

    probes: float = 1.25
    widest_stride: int = 11
    fewest_probes: int = 2000
    """Curvature is measured at about `probes` points for each one kept, within these two bounds."""
    even_probes: float = 3.3
    """An evenly sampled cloud gets more, since its features are all that there is to gain by."""
    quick: bool = True
    """Neighbourhoods are nearly the nearest points, which takes half the time."""
    root_groups: float = 32
    """The octree gives the cuts down to boxes of about this many groups. The rest are true cuts."""
    stray: float = 3.0
    """A point whose neighbourhood is wider than this is no feature."""
    curvature_weight: float = 11.0
    feature_weight: float = 1.5
    """Extra weight of the highest curvatures and of Z-score features, times feature_ratio."""
    thickness: float = 3.5
    """Gain from splitting a group that is not flat, beside the fall in distance."""
    tail: float = 17.0
    tail_start: float = 0.516
    """Gain from each length by which a point lies past `tail_start` from its group's point."""
    gap: float = 0.88
    """Groups that would leave a wider gap are split first."""
    plane: float = 1.35
    """Cost of error along the normal, beside distance, when a group's point is chosen."""
    batch: int = 16
    steps: int = 1
    """Lloyd steps among up to `batch` neighbouring groups. Large groups get twice as many."""


DESIGN = Design()
USUAL_GAIN = 0.66
"""The last split gains about this many voxels for each point of a group."""
LARGE_GROUP = 20
EVEN = 3.2
"""A cloud is even if voxels for a tenth of its points are under this many times those for half."""
CELLS_A_CLUSTER = 32
STEADY_CELLS = 256
"""Clusters that follow earlier ones get finer cells, so that their edges flicker less."""
CHANGE_OF_CLUSTERS = 0.2


def select(
    cloud: Cloud,
    count: int,
    settings: Settings,
    design: Design = DESIGN,
    importance: Floats | None = None,
) -> Selection:
    """`importance` is by input row, and near one on average."""
    voxel = spacing(cloud, count)
    if count == cloud.size:
        everything = np.arange(count, dtype=np.int32)
        return Selection(
            everything,
            lambda: measure(cloud, count, voxel, settings, design),
            lambda: partition(cloud, everything, everything, settings),
        )

    # Features: curvature and its Z-score say how much each point's error counts.
    probes = design.even_probes if importance is None and is_even(cloud) else design.probes
    features = measure(cloud, probes * count, voxel, settings, design)
    weights = weigh(features, settings.feature_ratio, design)
    if importance is not None:
        weights *= importance[cloud.index]

    # Budget: boxes of the octree are cut in two, each time where that gains the most.
    usual_gain = USUAL_GAIN * voxel * cloud.size / count
    groups = kernels.GainTree(
        cloud,
        weights,
        first_groups(cloud, count, voxel, design),
        settings.thread_count,
        thickness=design.thickness,
        tail=design.tail,
        tail_start=design.tail_start * voxel,
        gap=design.gap * voxel,
    )
    budget.by_gain(groups, count, guess=usual_gain)

    # Real points: neighbouring groups trade members, and each then gives its best one.
    kept, group_of = groups.choose(
        count,
        batch=design.batch,
        steps=design.steps * (2 if cloud.size > LARGE_GROUP * count else 1),
        normals=features.normals,
        probe_of=features.probe_of,
        plane=design.plane,
    )
    return Selection(
        kept, lambda: features, lambda: partition(cloud, kept, group_of, settings), group_of
    )


def measure(
    cloud: Cloud, probes: float, voxel: float, settings: Settings, design: Design
) -> Features:
    """Finds the features, from the neighbourhoods of about so many points."""
    stride = round(cloud.size / max(probes, design.fewest_probes))
    reach = design.stray * max(voxel, spacing(cloud, cloud.size / settings.neighbours))
    stride = min(max(stride, 1), design.widest_stride)
    return find_features(cloud, settings, stride=stride, reach=reach, quick=design.quick)


def is_even(cloud: Cloud) -> bool:
    """Returns whether the points are spread as evenly as a model's, and not as a LiDAR's."""
    return spacing(cloud, cloud.size / 10) < EVEN * spacing(cloud, cloud.size / 2)


def first_groups(cloud: Cloud, count: int, voxel: float, design: Design) -> Ints:
    """Returns where each of the boxes starts that the true cuts begin from."""
    starts = kernels.first_groups(cloud, voxel, voxel * cloud.size / count, design.root_groups)
    # With hardly more points to keep than boxes, the cuts would have no say.
    return starts if 2 * len(starts) <= count else starts[:1]


def weigh(features: Features, feature_ratio: float, design: Design) -> Floats:
    """How much each point's distance from the nearest kept point counts."""
    rise = (features.curvature - features.high) / max(features.peak - features.high, FLAT)
    weights: Floats = np.minimum(np.maximum(rise, 0), 1) * (feature_ratio * design.curvature_weight)
    weights += features.is_feature * np.float32(feature_ratio * design.feature_weight) + 1
    return weights.take(features.probe_of)


def partition(
    cloud: Cloud, kept: Ints, group_of: Ints, settings: Settings, start: Floats | None = None
) -> Partition:
    """Gathers whole groups into Zhang's clusters, and then Hu's by largest membership.

    The clusters begin at `start`, if that has about as many centres as are wanted.
    """
    k = min(settings.clusters or min(max(round(math.sqrt(len(kept)) / 3), 5), 150), len(kept))
    if (
        start is not None
        and abs(len(start) - k) <= CHANGE_OF_CLUSTERS * k
        and len(start) <= len(kept)
    ):
        k = len(start)
    else:
        start = None
    ascending = np.argsort(kept)
    coarse, groups = cells(
        cloud.take(kept[ascending]), k * (CELLS_A_CLUSTER if start is None else STEADY_CELLS)
    )
    cell_of_group = np.empty(len(kept), np.int32)
    cell_of_group[ascending] = np.repeat(np.arange(coarse.size), groups)
    cell_of = cell_of_group.take(group_of)
    sizes = np.bincount(cell_of)
    # The root of the count keeps the dense ground by the sensor from drawing every cluster.
    weights = np.sqrt(sizes, dtype=np.float32)
    scales = Scales.of(cloud, k, settings)
    # The groups inside the clusters do the fine work, so the clusters need not settle.
    clustering = cluster(
        coarse, k, settings, scales, weights=weights, counts=sizes, most_iterations=2, start=start
    )
    prototypes = Prototypes.fit(coarse, clustering.contours.centres, 1, weights)
    return Partition(prototypes, prototypes.subclusters(coarse, 1).take(cell_of))
