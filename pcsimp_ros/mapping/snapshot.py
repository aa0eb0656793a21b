"""The map as users see it: the stored points, thinned to the budget."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.point_store import ATTRIBUTES, StoredPoints
from pcsimp_ros.mapping.thinning import thin
from pcsimp_ros.settings import Settings

FLOAT32_REACH = 8192
"""Up to here float32 rounds by at most a quarter of a millimetre."""


@dataclass(frozen=True)
class MapState:
    """The stored points at one moment. It never changes, so any thread may thin it."""

    header: Header
    points: StoredPoints
    fields: frozenset[str]
    """The attributes that any sensor has given."""
    version: int
    generation: int

    def snapshot(self, settings: Settings) -> PointCloud:
        """Returns at most map_points of the points. For a full map this takes about a second."""
        rows = thin(self.points, settings)
        xyz = self.points.xyz.take(rows, axis=0)
        if np.abs(xyz).max(initial=0) <= FLOAT32_REACH:
            xyz = xyz.astype(np.float32)
        attributes = self.points.attributes.take(rows)
        columns = {name: attributes[name] for name in ATTRIBUTES.names or () if name in self.fields}
        return PointCloud.from_xyz(xyz, columns, header=self.header)
