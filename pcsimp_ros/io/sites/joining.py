"""Joins the points of tiles."""

from collections.abc import Sequence

import numpy as np

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import join


def joined(clouds: Sequence[PointCloud]) -> PointCloud:
    """Returns all the points. A field that only some of the clouds have is zero in the others."""
    if not clouds:
        return PointCloud.from_xyz(np.zeros((0, 3), np.float32))
    types = {name: cloud.records.dtype[name] for cloud in clouds for name in cloud.names}
    columns = {
        name: np.concatenate(
            [c.records[name] if name in c.names else np.zeros(len(c), kind) for c in clouds]
        )
        for name, kind in types.items()
    }
    return PointCloud(join(columns))
