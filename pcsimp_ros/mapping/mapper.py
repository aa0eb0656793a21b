"""Builds a map from posed frames, and says how it is doing."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.io import files
from pcsimp_ros.io.sites import SITE_SUFFIX
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.mapping.builder import MapBuilder
from pcsimp_ros.mapping.figures import IF_AS_GIVEN, IF_FINAL, IF_REGISTERED, Figures
from pcsimp_ros.mapping.output.snapshot import Candidates, MapState
from pcsimp_ros.mapping.sighting import Sighting
from pcsimp_ros.mapping.sites.pages import Scratch
from pcsimp_ros.mapping.store.points import FINEST
from pcsimp_ros.poses.names import USUAL_WORLD, frame_name
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

FILTERED_OUT = "none of its points pass the filters"
OUT_OF_RANGE = "it has no points between min_range and max_range"
VIEW_STEP = 4.0
"""Metres. A served site is shown anew whenever the robot has gone this far."""
NEGLIGIBLE = 1e-5
"""Metres. This much is left by rounding."""
_VIEWING = "keep_moving", "grid_band", "grid_levelling", "grid_resolution"
"""These settings change what is published of the points that are stored already."""


class Mapper:
    """It belongs to one thread, and hands others the result of `state`."""

    def __init__(
        self,
        settings: Settings,
        *,
        on_drop: Callable[[str], None],
        on_note: Callable[[str], None],
        logs_poses: bool = False,
        beside: Path | None = None,
    ) -> None:
        """`on_drop` hears why each frame is left out, and `on_note` what the user should know.

        With map_gap, the map is paged out to a hidden folder `beside` a path, or a temporary one.
        """
        self._scratch = Scratch(beside or Path(tempfile.gettempdir(), "pcsimp"))
        self._on_drop = on_drop
        self._on_note = on_note
        self.builder = MapBuilder(settings, on_note, self._scratch)
        self.frame = frame_name(settings.map_frame)
        """The name of the world's tf frame, which is empty until one is chosen."""
        self.placed = 0
        """How many frames have entered the map."""
        self.version = 0
        """Rises whenever the map changes."""
        self.generation = 0
        """Rises whenever the map starts afresh."""
        self.is_hurried = False
        """Whether frames are piling up, so that fewer of them are to vote."""
        self._saved = FileDetails()
        self._visited: Floats = np.zeros(3)
        self._false_starts = self._placed_since_reset = 0
        self._pose_log: dict[str, list[tuple[int, int, Transform]]] | None = None
        """For each topic, each frame's stamp and anchor, and its sensor's local pose."""
        if logs_poses:
            self._pose_log = {}

    @property
    def settings(self) -> Settings:
        """The settings. They may be replaced between frames."""
        return self.builder.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings is not self.settings and self.version > 0:
            self.version += any(getattr(settings, n) != getattr(self.settings, n) for n in _VIEWING)
        self.builder.settings = settings

    def add(self, frame: PosedFrame) -> None:
        """Adds a frame, or says why it is left out."""
        self._enter_world(frame)
        sighting = Sighting(frame)
        if not len(sighting.kept):
            self._on_drop(FILTERED_OUT if sighting.is_filtered_out else OUT_OF_RANGE)
            return
        anchor, offsets = self.builder.add(sighting, is_hurried=self.is_hurried)
        self.placed += 1
        self._placed_since_reset += 1
        self.version += 1
        if self._pose_log is not None:
            stamp, pose = frame.at_stamp(offsets)
            self._pose_log.setdefault(frame.frame.topic, []).append((stamp, anchor, pose))

    def resume(self, saved: PointCloud | Site) -> None:
        """Starts from a saved map. A site needs map_gap."""
        if isinstance(saved, PointCloud) and self.settings.map_gap:
            path = self._scratch.new_path(SITE_SUFFIX)
            step = self.settings.precision or min(saved.file.precision or FINEST, FINEST)
            standard = PointCloud.from_xyz(
                saved.xyz, standard_attributes(saved), header=saved.header
            )
            standard = replace(standard, file=FileDetails(is_filled_in=not saved.file.is_measured))
            files.write(
                path,
                standard,
                self.settings.changed(precision=step, map_bytes=None, max_error=None),
            )
            saved = Site.open(path)
        if isinstance(saved, Site):
            frame, details = saved.frame, FileDetails(is_filled_in=not saved.is_measured)
        else:
            frame, file = saved.header.frame_id, saved.file
            details = FileDetails(
                surfaces=file.surfaces, is_filled_in=file.is_filled_in, precision=file.precision
            )
        self.frame, self._saved = self.frame or frame, details
        self.builder = MapBuilder(self.settings, self._on_note, self._scratch, saved)
        self.version += 1

    def visit(self, position: Floats) -> None:
        """Shows a paged map in detail around a robot that sends no frames."""
        has_changed = self.builder.go_to(position)
        if self.builder.pager and (has_changed or math.dist(position, self._visited) > VIEW_STEP):
            self._visited = position
            self.version += 1

    def follow(self, trajectory: Trajectory) -> None:
        """Has the map follow the route as SLAM has corrected it."""
        if len(trajectory.poses):
            self.builder.router.slam.pending = trajectory
            self.version += self.version > 0

    @property
    def follows_trajectory(self) -> bool:
        """Whether any pose of a trajectory has had the time of a frame."""
        return self.builder.router.slam.path_frame is not None

    def reset(self) -> None:
        """Empties the map."""
        self.builder.cleaner.finish()  # Votes that are still being cast would hold the old store.
        self.builder = MapBuilder(self.settings, self._on_note, self._scratch)
        self._saved = FileDetails()
        self._pose_log = None if self._pose_log is None else {}
        self._placed_since_reset = 0
        self.version += 1
        self.generation += 1

    def state(self) -> MapState:
        """Returns the map as it is now."""
        builder, router = self.builder, self.builder.router
        if router.latest:
            builder.correct(router.slam.follow_path(router.latest))
        given, in_map = self._latest_poses()
        is_lined_up = given.distance_to(in_map)[0] < NEGLIGIBLE
        return MapState(
            Header(builder.stamp, router.slam.path_frame or self.frame),
            Candidates.of(builder),
            self.version,
            self.generation,
            self.frame or USUAL_WORLD,
            None
            if is_lined_up
            else router.tracker.given @ router.tracker.map_from_odometry.inverse(),
            in_map.translation[0] if router.latest else self._visited,
            self._saved,
            builder.cleaner.erased_of_saved_map,
            builder.pager.contents(builder.hidden()) if builder.pager else None,
        )

    def used_poses(self) -> tuple[Ints, Transform]:
        """Returns the stamps and the sensor's poses in the map, for the topic with most frames."""
        stamps, anchors, poses = zip(*max((self._pose_log or {}).values(), key=len), strict=True)
        corrections = self.builder.anchors.corrections[np.array(anchors)]
        return np.array(stamps), corrections @ Transform.joined(poses)

    def figures(self) -> Figures:
        """Returns the figures for diagnostics."""
        builder, store, router = self.builder, self.builder.store, self.builder.router
        hidden = int(np.count_nonzero(builder.hidden()))
        budget = self.settings.map_points or max(self.settings.map_budget, store.resumed)
        kept = store.size - hidden
        given, in_map = self._latest_poses()
        correction = given.inverse() @ in_map
        is_final = router.latest is not None and router.latest.kind is PoseKind.FINAL
        return Figures(
            kept + builder.pager.paged if builder.pager else min(kept, budget),
            hidden + store.deleted,
            float(np.linalg.norm(correction.translation)),
            float(correction.angles[0]),
            builder.cleaner.agreement,
            builder.cleaner.erased_of_saved_map,
            IF_REGISTERED if router.is_registering else IF_FINAL if is_final else IF_AS_GIVEN,
        )

    def _latest_poses(self) -> tuple[Transform, Transform]:
        """Returns the sensor's pose as tf gives it, and as the map has it."""
        router = self.builder.router
        pose = router.latest.viewpoint if router.latest else Transform.identity()
        return router.tracker.given @ pose, router.tracker.map_from_odometry @ pose

    def _enter_world(self, frame: PosedFrame) -> None:
        if frame.false_starts != self._false_starts:
            for _ in range(self._placed_since_reset):
                self._on_drop("it came before the odometry, so its pose is not known")
            self.placed -= self._placed_since_reset
            self._false_starts = frame.false_starts
            self.reset()
        elif frame.world != self.frame and self._placed_since_reset:
            self.builder.correct(self.builder.router.carry(frame))
        self.frame = frame.world
