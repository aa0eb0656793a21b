"""The default method's constants, and which set of them suits a cloud."""

import math
from dataclasses import dataclass

from pcsimp_ros.core.cloud import spacing
from pcsimp_ros.kernels import Cloud

MOST_IN_A_SCAN = 2000
MOST_IN_A_SMALL_CLOUD = 8000


@dataclass(frozen=True)
class Design:
    """The method's constants, which the ablation benchmark switches off in turn.

    Lengths are in voxels: the side of the voxel grid that would keep as many points.
    """

    probes: float = 1.0
    widest_stride: int = 12
    fewest_probes: int = 1000
    """Curvature is measured at about `probes` points for each one kept, within these two bounds."""
    window: int = 96
    """A probe's neighbours are the nearest of so many points beside it in order. Zero means all."""
    most_for_exact_features: int = 0
    """In a cloud of up to so many points, each is a probe, and its neighbours are exact."""
    stray: float = 3.0
    """A point whose neighbourhood is wider than this is no feature."""
    curvature_weight: float = 8.3
    feature_weight: float = 0.3
    """Extra weight of the highest curvatures and of Z-score features, times feature_ratio."""
    members: float = 14
    member_share: float = math.inf
    cells: float = 6
    """Where a group has many points, runs of them count as one member. That leaves about `members`
    in each group, or `member_share` of its points if that is fewer. No run crosses a border of a
    grid with `cells` for each point kept."""
    root_groups: float = 32
    """The octree gives the cuts down to boxes of about this many groups. The rest are true cuts."""
    steps: int = 3
    """Steps of 2-means that move each cut."""
    width: float = 0.1
    breadth: float = 0.83
    thickness: float = 1.7
    """Gain from splitting a group that is wide, not straight, and not flat."""
    tail: float = 22.5
    tail_start: float = 0.555
    """Gain from each length by which a point lies past `tail_start` from its group's point."""
    gap: float = 0.88
    """Groups that would leave a wider gap are split first."""
    large_group: float = 20
    """Groups with more points than this on average give a medoid, and not their central point."""
    medoid_plane: float = 1.1
    medoid_tail: float = 6.5
    """Cost of error along the normal and of the tail, beside distance, when a medoid is chosen."""


LIDAR = Design(window=80, member_share=0.3, cells=4.5, root_groups=16, steps=2, tail_start=0.565)
"""Most of a frame's points crowd around the sensor, where coarser work costs little accuracy."""
SCAN = Design(window=64, feature_weight=1.5, tail=16, large_group=0, medoid_tail=4)
"""A scan's neighbours lie close in order, and its Z-score features are corners and wall ends."""
SMALL = Design(fewest_probes=MOST_IN_A_SMALL_CLOUD, window=256, root_groups=1000, large_group=0)
"""In a sparse frame an edge is one point wide, so every point is a probe, and all cuts are true."""
EVEN = Design(
    probes=2.5,
    most_for_exact_features=MOST_IN_A_SMALL_CLOUD,
    root_groups=48,
    steps=2,
    curvature_weight=5.7,
    feature_weight=0.5,
    breadth=0,
    thickness=1.35,
    tail=4.5,
    tail_start=0.575,
    large_group=0,
    medoid_plane=2.2,
    medoid_tail=0.85,
)
"""On an evenly sampled cloud there is little to gain but by its features, so they get more care."""
MAP = Design(
    probes=0,
    widest_stride=64,
    curvature_weight=0,
    feature_weight=0,
    width=1,
    breadth=0,
    thickness=0,
    tail=2,
    gap=1.5,
    large_group=math.inf,
)
"""A robot registers best to round groups' central points, which lie amid a wall's thickness."""

EVENNESS = 3.2
"""A cloud is even if voxels for a tenth of its points are under this many times those for half."""


def design_for(cloud: Cloud) -> Design:
    """Returns the design for a frame or a file."""
    if cloud.size <= MOST_IN_A_SCAN:
        return SCAN
    if spacing(cloud, cloud.size / 10) < EVENNESS * spacing(cloud, cloud.size / 2):
        return EVEN
    return SMALL if cloud.size <= MOST_IN_A_SMALL_CLOUD else LIDAR
