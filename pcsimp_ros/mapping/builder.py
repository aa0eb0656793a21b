"""Adds posed frames to the map. `add` lists the steps."""

from collections.abc import Callable

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.tiling import Tiling
from pcsimp_ros.mapping.cleaning.votes import Cleaner, Rays
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors
from pcsimp_ros.mapping.route.jumps import RouteSamples
from pcsimp_ros.mapping.route.router import Placement, Router
from pcsimp_ros.mapping.sensors import Sensors
from pcsimp_ros.mapping.sighting import Sighting
from pcsimp_ros.mapping.sites.pager import Pager
from pcsimp_ros.mapping.sites.pages import Scratch
from pcsimp_ros.mapping.store.columns import ATTRIBUTES, Measured, attributes_of
from pcsimp_ros.mapping.store.points import FINEST, PointStore
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

NOVELTY = 0.02
"""Without the sensor's pose, a frame shows motion if more than this share of it is new."""
CANDIDATES_A_POINT = 4.5, 10
STORE_SIZES = 500_000, 2_000_000
"""The store holds the lower multiple of the budget, or up to the higher within these sizes."""
PAGED_STORE_SIZE = 1_000_000


class MapBuilder:
    """One map, from its first frame until it is reset. It may start from a saved one."""

    def __init__(
        self,
        settings: Settings,
        on_note: Callable[[str], None],
        scratch: Scratch,
        saved: PointCloud | Site | None = None,
    ) -> None:
        """With map_gap, the map is paged out to `scratch`, and only a site can be resumed."""
        self.settings = settings
        self.anchors = Anchors()
        self.pager = None
        if settings.map_gap:
            tiling = Tiling.of(settings.map_gap, settings.precision or FINEST)
            tiling = saved.tiling._replace(gap=tiling.gap) if isinstance(saved, Site) else tiling
            self.store = PointStore(PAGED_STORE_SIZE, tiling.cell, self.anchors)
            self.pager = Pager(self.store, self.anchors, tiling, scratch)
        else:
            fewest, most = (factor * settings.map_budget for factor in CANDIDATES_A_POINT)
            capacity = int(max(fewest, np.clip(most, *STORE_SIZES)))
            pinned = len(saved) if isinstance(saved, PointCloud) and not settings.map_points else 0
            self.store = PointStore(capacity, settings.map_resolution, self.anchors, pinned)
        self.visit = RouteSamples() if isinstance(saved, Site) else None
        """Some of the points that have been added to a site, to check their frame by."""
        self.sensors = Sensors()
        self.router = Router(self.anchors, self.store, self.sensors, on_note)
        self.cleaner = Cleaner(self.store, self.anchors)
        self.fields: frozenset[str] = frozenset()
        self.stamp = 0
        self.fills_every_cell = False
        """Whether a paged map has a point in each cell that was hit, as it must to be merged."""
        if isinstance(saved, Site):
            assert self.pager is not None
            self.pager.resume(saved, on_note)
            self.fields = frozenset(ATTRIBUTES.names or ()).intersection(saved.fields)
        elif saved:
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

        # Page: bring back what was mapped around here before.
        self.go_to(
            self.anchors.to_map(pose.translation if posed.sensor_poses else xyz[:1], anchor)[0]
        )
        if self.visit:
            self.visit.add(xyz, anchor)

        # Store: a parked sensor adds only what it has not seen before, and a site what it lacks.
        places, new_xyz = sighting.kept, xyz
        is_new = sensor.parking.unseen(pose, xyz, self.settings.parked_gap)
        is_wanted = (
            is_new if is_new is None or posed.sensor_poses or is_new.mean() <= NOVELTY else None
        )
        if self.pager:
            in_map = self.anchors.to_map(xyz, anchor)
            is_wanted = None if self.fills_every_cell else self.pager.needed(in_map)
        if is_wanted is not None:
            places, new_xyz = places[is_wanted], xyz[is_wanted]
        added = self._insert(frame.cloud, frame.valid_rows[places], new_xyz, anchor, sensor.number)

        # Clean: this frame votes on the stored points, and earlier frames vote on its new ones.
        rays, has_stayed = None, sensor.has_stayed_at(anchor, has_moved=is_new is None)
        if sensor.pattern and sensor.takes_view(posed.middle, is_hurried=is_hurried):
            ends = xyz if sighting.rays is None else sighting.placed(offsets, sighting.rays)
            rays = Rays(ends, pose, sensor.pattern, anchor, sensor.number if has_stayed else -1)
        self.cleaner.start(rays, added, self.settings.thread_count)
        return placement

    def go_to(self, position: Floats) -> bool:
        """Holds the part of a paged map around this place. Returns whether the store changed."""
        misses_pages = self.pager is not None and self.pager.misses_pages(position)
        has_changed = bool(
            self.pager and misses_pages and self.pager.turn(self.hidden, is_full=False)
        )
        if has_changed:
            self.router.forget_references()
        return has_changed

    def correct(self, corrections: Transform | None) -> None:
        """Gives the anchors new corrections, if there are any. Nothing else moves the map."""
        if corrections is None:
            return
        self.cleaner.follow(corrections @ self.anchors.corrections.inverse())
        if motions := self.anchors.correct(corrections):
            self.cleaner.take_back(motions)
            self.store.regrid()
            self.router.forget_references()
            if self.pager:
                self.pager.look_again()

    def _make_room(self) -> None:
        if self.pager:
            self.pager.turn(self.hidden, is_full=True)
        else:
            self.store.make_room(self.hidden())

    def _insert(self, cloud: PointCloud, rows: Ints, xyz: Floats, anchor: int, sensor: int) -> int:
        if not len(rows):
            return 0
        attributes = attributes_of(cloud, rows)
        self.fields |= standard_attributes(cloud.take(rows[:1])).keys()
        self.stamp = cloud.header.stamp
        deleted = self.store.deleted
        added = self.store.add(Measured(xyz, attributes, anchor, sensor), self._make_room)
        if self.store.deleted > deleted:
            self.sensors.forget_parking()  # What was deleted must be able to come back.
        return added

    def hidden(self) -> Bools:
        """Returns which of the stored points are left out of the map."""
        self.cleaner.finish()
        return np.zeros(self.store.size, bool) if self.settings.keep_moving else self.cleaner.gone()
