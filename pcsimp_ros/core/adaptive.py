"""The default method: the papers' stages, made aware that LiDAR density varies a thousandfold."""

import math

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core import budget
from pcsimp_ros.core.cloud import cell_bits, cells, spacing
from pcsimp_ros.core.designs import MAP, Design, design_for
from pcsimp_ros.core.features import FLAT, Features, find_features
from pcsimp_ros.core.kmeans import Scales, cluster
from pcsimp_ros.core.membership import Prototypes
from pcsimp_ros.core.selection import Groups, Partition, Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

USUAL_GAIN = 1.3
"""The last split gains about this many voxels for each point of a group."""
CELLS_A_CLUSTER = 32
STEADY_CELLS = 256
"""Clusters that follow earlier ones get finer cells, so that their edges flicker less."""
CHANGE_OF_CLUSTERS = 0.2


def select(
    cloud: Cloud,
    count: int,
    settings: Settings,
    design: Design | None = None,
    importance: Floats | None = None,
) -> Selection:
    """`importance` is by input row, and near one on average."""
    voxel = spacing(cloud, count)
    if design is None:
        design = design_for(cloud) if importance is None else MAP
    if count == cloud.size:
        everything = np.arange(count, dtype=np.int32)
        return Selection(
            everything,
            lambda: measure(cloud, count, voxel, settings, design),
            lambda: partition(cloud, everything, None, settings),
        )

    # Features: curvature and its Z-score say how much each point's error counts.
    features = measure(cloud, design.probes * count, voxel, settings, design)
    weights = weigh(features, settings.feature_ratio, design)

    # Budget: cells of the octree are cut in two, each time where that gains the most.
    usual_gain = USUAL_GAIN * voxel * cloud.size / count
    groups = kernels.GainTree(
        cloud,
        find_roots(cloud, count, voxel, design),
        weights,
        features.probe_of,
        importance,
        run_bits=cell_bits(cloud, design.cells * count),
        steps=design.steps,
        width=design.width,
        breadth=design.breadth,
        thickness=design.thickness,
        tail=design.tail,
        tail_start=design.tail_start * voxel,
        gap=design.gap * voxel,
        threads=settings.thread_count,
    )
    budget.by_gain(groups, count, guess=usual_gain)

    # Real points: each group gives the member that stands best for the others.
    if cloud.size > design.large_group * count:
        kept = groups.medoids(features.normals, plane=design.medoid_plane, tail=design.medoid_tail)
    else:
        kept = groups.central_points()
    return Selection(
        kept,
        lambda: features,
        lambda: partition(cloud, kept, groups, settings),
        groups,
    )


def measure(
    cloud: Cloud, probes: float, voxel: float, settings: Settings, design: Design
) -> Features:
    """Finds the features, from the neighbourhoods of about so many points."""
    reach = design.stray * max(voxel, spacing(cloud, cloud.size / settings.neighbours))
    if cloud.size <= design.most_for_exact_features:
        return find_features(cloud, settings, reach=reach)
    stride = round(cloud.size / max(probes, design.fewest_probes))
    stride = min(max(stride, 1), design.widest_stride)
    return find_features(cloud, settings, stride=stride, reach=reach, window=design.window)


def find_roots(cloud: Cloud, count: int, voxel: float, design: Design) -> Ints:
    """Returns the start and the longest run of each cell that the true cuts begin from."""
    gain = voxel * cloud.size / count
    members = max(min(design.members, design.member_share * cloud.size / count), 1)
    roots = kernels.find_roots(cloud, voxel, gain, design.root_groups, members)
    if 2 * len(roots) <= count:
        return roots
    # With hardly more points to keep than cells, the cuts would have no say.
    return np.array([[0, cloud.size / (design.members * count)]], np.int32)


def weigh(features: Features, feature_ratio: float, design: Design) -> Floats:
    """Returns how much a distance from the nearest kept point counts, by probe."""
    rise = max(features.peak - features.high, FLAT)
    weights: Floats = np.maximum(features.curvature - features.high, 0)
    np.minimum(weights, rise, out=weights)
    weights *= feature_ratio * design.curvature_weight / rise
    weights += features.is_feature * np.float32(feature_ratio * design.feature_weight) + 1
    return weights


def partition(
    cloud: Cloud,
    kept: Ints,
    groups: Groups | None,
    settings: Settings,
    start: Floats | None = None,
) -> Partition:
    """Gathers whole groups into Zhang's clusters, and then Hu's by largest membership.

    Without `groups`, each kept point stands for itself alone. The clusters begin at `start`, if
    that has about as many centres as are wanted, and then stay Zhang's.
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
    coarse, groups_in_cell = cells(
        cloud.take(kept[ascending]), k * (CELLS_A_CLUSTER if start is None else STEADY_CELLS)
    )
    cell_of_group = np.empty(len(kept), np.int32)
    cell_of_group[ascending] = np.repeat(np.arange(coarse.size), groups_in_cell)
    sizes = np.bincount(cell_of_group, groups.sizes() if groups else None).astype(np.int64)
    # The root of the count keeps the dense ground by the sensor from drawing every cluster.
    weights = np.sqrt(sizes, dtype=np.float32)
    scales = Scales.of(cloud, k, settings)
    # The groups inside the clusters do the fine work, so the clusters need not settle.
    clustering = cluster(
        coarse, k, settings, scales, weights=weights, counts=sizes, most_iterations=2, start=start
    )
    prototypes = Prototypes.fit(coarse, clustering.contours.centres, 1, weights)
    # Memberships would move the edges between clusters from frame to frame.
    by_cell = prototypes.subclusters(coarse, 1) if start is None else clustering.labels
    labels = by_cell.take(cell_of_group)
    return Partition(prototypes, groups.spread(labels) if groups else labels)
