"""The map as users see it: the stored points, cleaned, corrected and thinned to the budget."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Column, Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.mapping.keyframes import RESUMED
from pcsimp_ros.mapping.point_store import ATTRIBUTES, StoredPoints, compress, parts
from pcsimp_ros.mapping.sensors import Sensors
from pcsimp_ros.mapping.thinning import thin
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

FLOAT32_REACH = 8192
"""Up to here float32 rounds by at most a quarter of a millimetre."""


class Candidates(NamedTuple):
    """A copy of the stored points that belong in the map, each where it belongs."""

    xyz: Floats
    attributes: Columns
    hits: Floats
    resumed: int
    """This many of the first points are a saved map's."""
    ends: Ints
    """The points are in the order of their keyframes. This is where each keyframe's end."""
    origins: Floats
    """The sensor's position at each keyframe."""
    is_planar: Bools
    """Which points come from a planar scanner that is about level."""
    base_height: float
    """The height of the robot's base above the sensor, or 0 if it is not known."""

    @classmethod
    def of(
        cls,
        points: StoredPoints,
        is_kept: Bools,
        fields: Collection[str],
        motions: Transform | None,
        poses: Transform,
        sensors: Sensors,
    ) -> "Candidates":
        """Copies these rows with these attributes, and moves each by its keyframe's motion."""
        count = int(np.count_nonzero(is_kept))

        def copied(column: Column) -> Column:
            copy = np.empty(count, column.dtype)
            compress(column, is_kept, copy)
            return copy

        xyz = _positions(points, is_kept, motions, np.float32)
        names = [name for name in ATTRIBUTES.names or () if name in fields]
        attributes = {name: copied(points.attributes[name]) for name in names}
        stored_ends = np.searchsorted(
            points.keyframes, np.arange(len(poses), dtype=np.int32), "right"
        )
        ends = stored_ends - np.searchsorted(np.flatnonzero(~is_kept), stored_ends)
        origins = (motions @ poses if motions else poses).translation.copy()
        resumed = int(ends[RESUMED])
        is_planar = sensors.are_level_scanners(copied(points.sensors), resumed)
        hits = copied(points.hits)
        return cls(xyz, attributes, hits, resumed, ends, origins, is_planar, sensors.base_height)


def _positions(
    points: StoredPoints, is_kept: Bools, motions: Transform | None, dtype: type
) -> Floats:
    """Returns the kept points, moved. They come in float64 if they lie too far out for float32."""
    xyz: Floats = np.empty((np.count_nonzero(is_kept), 3), dtype)
    end = 0
    for part in parts(len(is_kept)):
        rows = part.start + np.flatnonzero(is_kept[part])
        moved = points.xyz.take(rows, axis=0)
        if motions:
            moved = motions.apply(moved, points.keyframes[rows])
        if dtype is np.float32 and not _fits_float32(moved):
            return _positions(points, is_kept, motions, np.float64)
        xyz[end : end + len(rows)] = moved
        end += len(rows)
    return xyz


def _fits_float32(xyz: Floats) -> bool:
    return bool(np.abs(xyz).max(initial=0) <= FLOAT32_REACH)


@dataclass(frozen=True)
class MapState:
    """The map at one moment. It never changes, so any thread may thin it."""

    header: Header
    """The header of the map as it is saved."""
    points: Candidates
    version: int
    generation: int
    follows_trajectory: bool
    live_frame: str
    live_from_saved: Transform | None
    """What lines the map up with the robot as tf has it now."""
    position: Floats
    """Where the sensor is in the saved map."""
    surfaces: bytes
    """The file that the map was resumed from, if it held surfaces. Saving keeps what it can."""
    erased_of_saved_map: float
    """The largest share of the resumed map's points that frames have seen through."""

    def snapshot(self, settings: Settings) -> PointCloud:
        """Returns the map to be saved, of at most map_points. A full one takes about a second."""
        points = self.points
        kept = thin(points.xyz, points.hits, points.resumed, settings)
        columns = {name: values[kept] for name, values in points.attributes.items()}
        cloud = _cloud(points.xyz.take(kept, axis=0), columns, self.header)
        return replace(cloud, file=FileDetails(surfaces=self.surfaces))

    def lined_up(self, snapshot: PointCloud) -> PointCloud:
        """Returns the snapshot as it is published, where the robot's present pose fits it."""
        header = self.header._replace(frame_id=self.live_frame)
        if self.live_from_saved is None:
            return replace(snapshot, header=header)
        columns = snapshot.others()
        return _cloud(self.live_from_saved.apply(snapshot.xyz), columns, header)


def _cloud(xyz: Floats, columns: Columns, header: Header) -> PointCloud:
    if _fits_float32(xyz):
        xyz = xyz.astype(np.float32)
    return PointCloud.from_xyz(xyz, columns, header=header)
