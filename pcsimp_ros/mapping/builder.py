"""Adds posed frames to the map. `add` lists the steps."""

from collections.abc import Callable

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.mapping.cleaning.votes import Cleaner, Rays
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors
from pcsimp_ros.mapping.route.router import Placement, Router
from pcsimp_ros.mapping.sensors import Sensors
from pcsimp_ros.mapping.sighting import Sighting
from pcsimp_ros.mapping.store.points import ATTRIBUTES, Measured, PointStore
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

NOVELTY = 0.02
"""Without the sensor's pose, a frame shows motion if more than this share of it is new."""
CANDIDATES_A_POINT = 4.5, 10
STORE_SIZES = 500_000, 2_000_000
"""The store holds the lower multiple of the budget, or up to the higher within these sizes."""


class MapBuilder:
    """One map, from its first frame until it is reset. It may start from a saved one."""

    def __init__(
        self, settings: Settings, on_note: Callable[[str], None], saved: PointCloud | None = None
    ) -> None:
        self.settings = settings
        fewest, most = (factor * settings.map_budget for factor in CANDIDATES_A_POINT)
        capacity = int(max(fewest, np.clip(most, *STORE_SIZES)))
        pinned = len(saved) if saved and not settings.map_points else 0
        self.anchors = Anchors()
        self.store = PointStore(capacity, settings.map_resolution, self.anchors, pinned)
        self.sensors = Sensors()
        self.router = Router(self.anchors, self.store, self.sensors, on_note)
        self.cleaner = Cleaner(self.store, self.anchors)
        self.fields: frozenset[str] = frozenset()
        self.stamp = 0
        if saved:
            rows = np.flatnonzero(is_valid(saved.xyz))
            self._insert(saved, rows, saved.xyz.take(rows, axis=0).astype(np.float64), RESUMED, 0)

    def add(self, sighting: Sighting, *, is_hurried: bool) -> Placement:
        """Adds a frame that has points. While `is_hurried`, fewer frames vote."""
        posed, frame = sighting.posed, sighting.posed.frame
        sensor = self.sensors.state_of(sighting)

        # Place: use the given poses, unless they are of a kind that drifts and have proved poor.
        anchor, offsets = placement = self.router.place(sighting, sensor, self.correct)
        xyz = sighting.placed(offsets, sighting.kept)
        pose = offsets.middle @ posed.viewpoint

        # Store: a parked sensor adds only what it has not seen before.
        places, new_xyz = sighting.kept, xyz
        is_new = sensor.parking.unseen(pose, xyz, self.settings.parked_gap)
        if is_new is not None and (posed.sensor_poses or is_new.mean() <= NOVELTY):
            places, new_xyz = places[is_new], xyz[is_new]
        added = self._insert(frame.cloud, frame.valid_rows[places], new_xyz, anchor, sensor.number)

        # Clean: this frame votes on the stored points, and earlier frames vote on its new ones.
        rays, has_stayed = None, sensor.has_stayed_at(anchor, has_moved=is_new is None)
        if sensor.pattern and sensor.takes_view(posed.middle, is_hurried=is_hurried):
            ends = xyz if sighting.rays is None else sighting.placed(offsets, sighting.rays)
            rays = Rays(ends, pose, sensor.pattern, anchor, sensor.number if has_stayed else -1)
        self.cleaner.start(rays, added, self.settings.thread_count)
        return placement

    def correct(self, corrections: Transform | None) -> None:
        """Gives the anchors new corrections, if there are any. Nothing else moves the map."""
        if corrections is None:
            return
        self.cleaner.follow(corrections @ self.anchors.corrections.inverse())
        if motions := self.anchors.correct(corrections):
            self.cleaner.take_back(motions)
            self.store.regrid()
            self.router.forget_references()

    def _insert(self, cloud: PointCloud, rows: Ints, xyz: Floats, anchor: int, sensor: int) -> int:
        if not len(rows):
            return 0
        attributes = np.zeros(len(rows), ATTRIBUTES)
        for name, values in standard_attributes(cloud).items():
            attributes[name] = values.take(rows)
            self.fields |= {name}
        self.stamp = cloud.header.stamp
        deleted = self.store.deleted
        added = self.store.add(Measured(xyz, attributes, anchor, sensor), self.hidden)
        if self.store.deleted > deleted:
            self.sensors.forget_parking()  # What was deleted must be able to come back.
        return added

    def hidden(self) -> Bools:
        """Returns which of the stored points are left out of the map."""
        self.cleaner.finish()
        return np.zeros(self.store.size, bool) if self.settings.keep_moving else self.cleaner.gone()
