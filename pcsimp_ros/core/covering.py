"""A budget in metres: few points, with no point of the cloud farther than a gap from one."""

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.core import adaptive, designs
from pcsimp_ros.core.cloud import spacing
from pcsimp_ros.core.selection import Selection
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

ROUNDING = 2.0**-21
"""float32 errs by less than this share of the cloud's side, and of the gap."""
SMALLEST_GAP, LARGEST_GAP = 1e-9, 1e15
GAP_IN_VOXELS = 0.6
"""As many points as a voxel grid keeps leave a gap of about this share of its voxel."""
NARROWING = 0.8


def select(cloud: Cloud, gap: float, settings: Settings) -> Selection:
    """Cuts groups in two until each has a point within the gap of all its members.

    The widest groups are cut first, so if `points` is reached sooner, the gap is still narrow.
    """
    local_gap = gap / cloud.unit * (1 - 8 * ROUNDING) - ROUNDING * cloud.side
    if local_gap < SMALLEST_GAP:
        return adaptive.select(cloud, cloud.size, settings)
    local_gap = min(local_gap, LARGEST_GAP)
    groups = kernels.GainTree(
        cloud,
        roots=np.array([[0, 1]], np.int32),
        weights=np.ones(1, np.float32),
        probe_of=np.zeros(cloud.size, np.int32),
        importance=None,
        run_bits=0,
        steps=designs.LIDAR.steps,
        width=0,
        breadth=0,
        thickness=0,
        tail=0,
        tail_start=local_gap / 2,
        gap=local_gap,
        threads=settings.thread_count,
    )
    cap = settings.points or cloud.size
    # Cuts beyond the cap would only be undone, so the gap narrows in steps from a likely one.
    reach = max(GAP_IN_VOXELS * spacing(cloud, cap) / local_gap, 1) if settings.points else 1
    while (count := groups.split(kernels.ABOVE_ANY_GAIN * reach)) < cap and reach > 1:
        reach = max(NARROWING * reach, 1)
    count = min(count, cap)
    groups.prune(count)
    kept = groups.central_points()
    return Selection(
        kept,
        lambda: adaptive.measure(cloud, count, local_gap, settings, designs.LIDAR),
        lambda: adaptive.partition(cloud, kept, groups, settings),
        groups,
    )
