"""A budget in metres: few points, with no point of the cloud farther than a gap from one.

A sparse cloud has a floor that no method can go below: two points with no input point within the
gap of both each need a kept point.
"""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core import adaptive, designs
from pcsimp_ros.core.cloud import spacing
from pcsimp_ros.core.selection import Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

ROUNDING = 2.0**-21
"""float32 errs by less than this share of the cloud's side, and of the gap."""
SMALLEST_GAP, LARGEST_GAP = 1e-9, 1e15
GAP_IN_VOXELS = 0.65
"""A cover with as many points as a voxel grid keeps has a gap of about this share of its voxel."""
AIM, CLOSE_ENOUGH = 0.96, 0.9
"""The search for a gap aims at one share of the cap, and ends with a cover that has the other."""
USUAL_ROUNDS = 4
"""After so many rounds, it ends with any cover that fits."""
WIDENING = 1.03
"""A gap that needs too many points grows by at least this, and by more in each round."""
FAR_POINTS = 8
"""So many of the farthest points are looked at for each centre that is still wanted."""


@dataclass(frozen=True)
class Cover:
    """Some points, the centres, and the group of points around each."""

    centres: Ints
    labels: Ints
    """Each point's group."""
    distances: Floats
    """From each point to its centre, squared."""

    def sizes(self) -> Ints:
        """Returns how many points each group has."""
        return np.bincount(self.labels)

    def spread(self, by_group: Ints, /) -> Ints:
        """Gives each point the value of its group."""
        return by_group.take(self.labels)


def select(cloud: Cloud, gap: float, settings: Settings) -> Selection:
    """Covers the cloud within the gap, or within a narrow one if `points` is too few for that."""
    local_gap = gap / cloud.unit * (1 - 8 * ROUNDING) - ROUNDING * cloud.side
    if local_gap < SMALLEST_GAP:
        return adaptive.select(cloud, cloud.size, settings)
    local_gap = min(local_gap, LARGEST_GAP)
    cap = settings.points or cloud.size
    threads = settings.thread_count
    cover = Cover(*kernels.find_cover(cloud, local_gap, min(cap, cloud.size), threads))
    if len(cover.centres) > cap:
        cover = fill_up(narrowest_cover(cloud, local_gap, cap, threads), cap)
    kept = cover.centres
    return Selection(
        kept,
        lambda: adaptive.measure(cloud, len(kept), local_gap, settings, designs.LIDAR),
        lambda: adaptive.partition(cloud, kept, cover, settings),
        cover,
    )


def narrowest_cover(cloud: Cloud, too_narrow: float, cap: int, threads: int) -> Cover:
    """Searches for a gap whose cover has nearly `cap` centres, and no more."""
    voxel = spacing(cloud, AIM * cap)
    gap = max(GAP_IN_VOXELS * voxel, WIDENING * too_narrow)
    best: Cover | None = None
    rounds = 0
    while not best or (len(best.centres) < CLOSE_ENOUGH * cap and rounds < USUAL_ROUNDS):
        rounds += 1
        cover = Cover(*kernels.find_cover(cloud, min(gap, LARGEST_GAP), cloud.size, threads))
        count = len(cover.centres)
        # The count follows the gap much as that of a voxel grid follows its voxel.
        change = voxel / spacing(cloud, count)
        if count > cap:
            change = max(change, WIDENING**rounds)
        elif not best or count > len(best.centres):
            best = cover
        gap = max(gap * change, too_narrow)
    return best


def fill_up(cover: Cover, count: int) -> Cover:
    """Makes centres of the farthest points, of one group after another, until there are `count`."""
    wanted = count - len(cover.centres)
    if not wanted:
        return cover
    distances = cover.distances.copy()
    distances[cover.centres] = -1
    rank = max(len(distances) - FAR_POINTS * wanted, len(cover.centres))
    far = np.flatnonzero(distances >= np.partition(distances, rank)[rank])
    far = far[np.argsort(-distances[far], kind="stable")]
    # A group's farthest point goes before all that are not, whose neighbour it may be.
    is_later = np.ones(len(far), bool)
    is_later[np.unique(cover.labels[far], return_index=True)[1]] = False
    added = far[np.argsort(is_later, kind="stable")[:wanted]].astype(np.int32)
    labels = cover.labels.copy()
    labels[added] = np.arange(len(cover.centres), count)
    distances[added] = 0
    return Cover(np.append(cover.centres, added), labels, distances.clip(0))
