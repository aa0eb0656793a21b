"""The map as users see it: the stored points, cleaned, corrected and thinned to the budget."""

from dataclasses import dataclass, replace

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, Columns
from pcsimp_ros.mapping.cleaning import is_gone
from pcsimp_ros.mapping.keyframes import RESUMED
from pcsimp_ros.mapping.point_store import ATTRIBUTES, StoredPoints
from pcsimp_ros.mapping.thinning import thin
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

FLOAT32_REACH = 8192
"""Up to here float32 rounds by at most a quarter of a millimetre."""


@dataclass(frozen=True)
class MapState:
    """The stored points at one moment. It never changes, so any thread may thin it."""

    header: Header
    """The header of the map as it is saved."""
    points: StoredPoints
    fields: frozenset[str]
    """The attributes that any sensor has given."""
    version: int
    generation: int
    motions: Transform | None
    """What SLAM's trajectory says that each keyframe must still move by."""
    live_frame: str
    live_from_saved: Transform | None
    """What lines the map up with the robot as tf has it now."""

    def snapshot(self, settings: Settings) -> PointCloud:
        """Returns the map to be saved, of at most map_points. A full one takes about a second."""
        points = self.points
        rows = np.arange(len(points.xyz), dtype=np.int32)
        if not settings.keep_moving:
            rows = rows[~is_gone(points)]
        xyz = points.xyz if len(rows) == len(points.xyz) else points.xyz.take(rows, axis=0)
        if self.motions:
            xyz = self.motions.apply(xyz, points.keyframes[rows])
        resumed = np.searchsorted(rows, np.searchsorted(points.keyframes, RESUMED, side="right"))
        kept = thin(xyz, points.hits[rows], int(resumed), settings)
        attributes = points.attributes.take(rows[kept])
        columns = {name: attributes[name] for name in ATTRIBUTES.names or () if name in self.fields}
        return _cloud(xyz.take(kept, axis=0), columns, self.header)

    def lined_up(self, snapshot: PointCloud) -> PointCloud:
        """Returns the snapshot as it is published, where the robot's present pose fits it."""
        header = self.header._replace(frame_id=self.live_frame)
        if self.live_from_saved is None:
            return replace(snapshot, header=header)
        columns = {name: values for name, values in snapshot.columns().items() if name not in AXES}
        return _cloud(self.live_from_saved.apply(snapshot.xyz), columns, header)


def _cloud(xyz: Floats, columns: Columns, header: Header) -> PointCloud:
    if np.abs(xyz).max(initial=0) <= FLOAT32_REACH:
        xyz = xyz.astype(np.float32)
    return PointCloud.from_xyz(xyz, columns, header=header)
