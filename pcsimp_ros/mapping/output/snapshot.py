"""The map as users see it: the stored points, cleaned, corrected and thinned to the budget."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Column, Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.cloud.rewriting import fits_float32, narrowed
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.mapping.builder import MapBuilder
from pcsimp_ros.mapping.output.thinning import thin
from pcsimp_ros.mapping.route.anchors import RESUMED
from pcsimp_ros.mapping.sites.cutting import Cut, samples
from pcsimp_ros.mapping.sites.pager import Contents
from pcsimp_ros.mapping.sites.view import FAR_SHARE, nearest_first
from pcsimp_ros.mapping.store.columns import ATTRIBUTES
from pcsimp_ros.mapping.store.points import PointStore, compress, parts
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


class Candidates(NamedTuple):
    """A copy of the stored points that belong in the map, each where it belongs."""

    xyz: Floats
    attributes: Columns
    hits: Floats
    resumed: int
    """This many of the first points are a saved map's."""
    ends: Ints
    """The points are in the order of their anchors. This is where each anchor's end."""
    origins: Floats
    """The sensor's position at each anchor."""
    is_planar: Bools
    """Which points come from a planar scanner that is about level."""
    base_height: float
    """The height of the robot's base above the sensor, or 0 if it is not known."""

    @classmethod
    def of(cls, builder: MapBuilder) -> "Candidates":
        """Copies the points that are not hidden."""
        is_kept, points, anchors = ~builder.hidden(), builder.store.points, builder.anchors
        count = int(np.count_nonzero(is_kept))

        def copied(column: Column) -> Column:
            copy = np.empty(count, column.dtype)
            compress([column], is_kept, [copy])
            return copy

        xyz = _positions(builder.store, is_kept, np.float32)
        names = [name for name in ATTRIBUTES.names or () if name in builder.fields]
        attributes = {name: copied(points.attributes[name]) for name in names}
        numbers = np.arange(len(anchors), dtype=np.int32)
        stored_ends = np.searchsorted(points.anchors, numbers, "right")
        ends = stored_ends - np.searchsorted(np.flatnonzero(~is_kept), stored_ends)
        origins = (anchors.corrections @ anchors.sensor_poses).translation
        base = (anchors.corrections[-1] @ anchors.base_poses[-1]).translation[0]
        resumed = int(ends[RESUMED])
        is_scanner, are_all_scanners = builder.sensors.level_scanners()
        is_planar = is_scanner[copied(points.sensors)]
        is_planar[:resumed] = are_all_scanners
        hits, base_height = copied(points.hits), float(base[2] - origins[-1, 2])
        return cls(xyz, attributes, hits, resumed, ends, origins, is_planar, base_height)

    def around(self, place: Floats, reach: float) -> "Candidates":
        """Returns the points in a square around a place."""
        rows = np.flatnonzero((np.abs(self.xyz[:, :2] - place[:2]) <= reach).all(axis=1))
        ends = np.searchsorted(rows, self.ends)
        return self._replace(
            xyz=self.xyz.take(rows, axis=0),
            attributes={name: values[rows] for name, values in self.attributes.items()},
            hits=self.hits[rows],
            resumed=int(ends[RESUMED]),
            ends=ends,
            is_planar=self.is_planar[rows],
        )


def _positions(store: PointStore, is_kept: Bools, dtype: type) -> Floats:
    """Returns the kept points in the map. They are float64 if they lie too far out for float32."""
    xyz: Floats = np.empty((np.count_nonzero(is_kept), 3), dtype)
    end = 0
    for part in parts(len(is_kept)):
        moved = store.in_map(part.start + np.flatnonzero(is_kept[part]))
        if dtype is np.float32 and not fits_float32(moved):
            return _positions(store, is_kept, np.float64)
        xyz[end : end + len(moved)] = moved
        end += len(moved)
    return xyz


@dataclass(frozen=True)
class MapState:
    """The map at one moment. It never changes, so any thread may thin it."""

    header: Header
    """The header of the map as it is saved."""
    points: Candidates
    version: int
    generation: int
    live_frame: str
    live_from_saved: Transform | None
    """What lines the map up with the robot as tf has it now."""
    position: Floats
    """Where the sensor is in the saved map."""
    saved: FileDetails
    """What is known of the file that the map was resumed from. Saving keeps what it can."""
    erased_of_saved_map: float
    """The largest share of the resumed map's points that frames have seen through."""
    contents: Contents | None
    """All the points of a paged map, of which `points` are only those around the robot."""

    @property
    def size(self) -> int:
        """About how many points there are to choose from."""
        return (
            sum(page.size for page in self.contents.pages)
            if self.contents
            else len(self.points.xyz)
        )

    def snapshot(self, settings: Settings) -> PointCloud:
        """Returns the whole map, within its budget. A full one takes about a second."""
        points = self.points
        if self.contents:
            tiles = Cut(self.contents, points.attributes).tiles()
            whole = joined([tile for _, tile in tiles])
            cloud = _cloud(whole.xyz, whole.others(), self.header)
        else:
            cloud = self._of_rows(thin(points.xyz, points.hits, points.resumed, settings))
        return replace(cloud, file=replace(self.saved, precision=None))

    def view(self, settings: Settings) -> PointCloud:
        """Returns at most map_points of a paged map, most of them near the robot."""
        assert self.contents is not None
        budget, points = settings.map_budget, self.points
        far = samples(self.contents, points.attributes, slice(-1))
        most_far = max(int(FAR_SHARE * budget), budget - len(points.xyz))
        far = far.take(nearest_first(far.xyz, self.position, most_far))
        near = self._of_rows(nearest_first(points.xyz, self.position, budget - len(far)))
        both = joined([near, far])
        return _cloud(both.xyz, both.others(), self.header)

    def _of_rows(self, rows: Ints) -> PointCloud:
        columns = {name: values[rows] for name, values in self.points.attributes.items()}
        return _cloud(self.points.xyz.take(rows, axis=0), columns, self.header)

    def lined_up(self, snapshot: PointCloud) -> PointCloud:
        """Returns the snapshot as it is published, where the robot's present pose fits it."""
        header = self.header._replace(frame_id=self.live_frame)
        if self.live_from_saved is None:
            return replace(snapshot, header=header)
        columns = snapshot.others()
        return _cloud(self.live_from_saved.apply(snapshot.xyz), columns, header)


def _cloud(xyz: Floats, columns: Columns, header: Header) -> PointCloud:
    return PointCloud.from_xyz(narrowed(xyz), columns, header=header)
