"""Adds posed frames to the map. `add` lists the steps."""

from collections.abc import Callable

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.filters import within_range
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.alignment import LARGE_JUMP, TYPICAL_RANGE, Alignment
from pcsimp_ros.mapping.cleaning import Cleaner, Sweep, is_gone
from pcsimp_ros.mapping.corrections import Cause, RouteSamples, explain_jump, motions_along
from pcsimp_ros.mapping.figures import Figures
from pcsimp_ros.mapping.keyframes import MOST_KEYFRAMES, RESUMED, Keyframes
from pcsimp_ros.mapping.point_store import ATTRIBUTES, PointStore, StoredPoints
from pcsimp_ros.mapping.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.mapping.refinement import CLEAR_GAIN, Refiner
from pcsimp_ros.mapping.sensors import Sensors, SensorState
from pcsimp_ros.mapping.snapshot import Candidates, MapState
from pcsimp_ros.mapping.sweeps import knot_places
from pcsimp_ros.poses.registration import WORST_MISFIT, voxel_for
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

NOVELTY = 0.02
"""Without the sensor's pose, a frame shows motion if more than this share of it is new."""
CANDIDATES_A_POINT = 4.5, 10
STORE_SIZES = 500_000, 2_000_000
"""The store holds the lower multiple of the budget, or up to the higher within these sizes."""
SLIGHT_BEND = 0.25
"""Metres. A trajectory that bends the route less is applied to snapshots, and not to the store."""
PAUSE_BETWEEN_BENDS = 2 * SECOND


class MapBuilder:
    """One map, from its first frame until it is reset."""

    def __init__(self, settings: Settings, on_note: Callable[[str], None]) -> None:
        self.settings = settings
        self._on_note = on_note
        fewest, most = (factor * settings.map_points for factor in CANDIDATES_A_POINT)
        capacity = int(max(fewest, np.clip(most, *STORE_SIZES)))
        self._store = PointStore(capacity, settings.map_resolution, self._is_expendable)
        self.keyframes = Keyframes()
        self._cleaner = Cleaner(self._store)
        self._alignment = Alignment()
        self._refiner: Refiner | None = None
        self._samples = RouteSamples()
        self._sensors = Sensors()
        self._voxel = 0.0
        self._agreed_keyframe = RESUMED
        self._trajectory: Trajectory | None = None
        self._last_bend = 0
        self._fields: frozenset[str] = frozenset()
        self._stamp = 0
        self._erased_of_saved_map = 0.0
        self.is_hurried = False
        """Whether frames are piling up, so that fewer of them are to vote."""
        self.surfaces = b""
        """The .pcsimp file of surfaces that the map was resumed from, if any."""

    def add(self, frame: PosedFrame) -> bool:
        """Adds a frame, and returns whether any of its points were within range."""
        is_lead = self._sensors.leads(frame)

        # Place: put each point where the poses say that it was measured.
        if is_lead:
            self._alignment.bridge_jumps(frame, is_refined=self._is_refined or self.has_slam_route)
        offsets = self._alignment.coast(frame) if is_lead else self._alignment.offset
        whole = self._place(frame, offsets)

        # Filter: drop what the user has cropped, and what is too near, too far, or wild.
        placed = whole if frame.passes is None else whole.take(np.flatnonzero(frame.passes))
        placed = within_range(placed, self.settings.min_range, self.settings.max_range)
        if not len(placed):
            return False
        xyz = np.ascontiguousarray(placed.xyz)
        sensor = self._sensors.state_of(frame)
        if sensor.pattern and not self._voxel:
            local = frame.local_points()
            self._voxel = voxel_for(local if frame.passes is None else local[frame.passes])

        # Bridge: if the odometry was down and has started again, find how far the robot went.
        sensor_pose = first_pose = self._alignment.aligned(frame.sensor_pose)
        if is_lead and frame.has_jumped and (motion := self._best_guess(frame, xyz)):
            xyz, sensor_pose = motion.apply(xyz), motion @ sensor_pose
            self._alignment.adjust(motion)

        # Refine: move the frame onto the map, if the poses have proved to be poor.
        if motion := self._refine(frame, xyz, sensor, is_lead=is_lead):
            xyz, sensor_pose = motion.apply(xyz), motion @ sensor_pose
            if is_lead:
                self._alignment.adjust(motion)

        # Follow SLAM: if the pose has jumped, move the map in the way that leaves it sharpest.
        if is_lead and not self.has_slam_route and self._alignment.needs_explaining(frame):
            xyz = self._explain_jump(frame, xyz)
            sensor_pose = self._alignment.aligned(frame.sensor_pose)
        keyframe = self._note_route(frame, xyz, sensor_pose) if is_lead else len(self.keyframes) - 1

        # Store: a parked sensor adds only what it has not seen before.
        is_new = sensor.parking.unseen(sensor_pose, xyz, self.settings.parked_gap)
        new_xyz = xyz
        if is_new is not None and (frame.sensor_poses or is_new.mean() <= NOVELTY):
            placed, new_xyz = placed.take(np.flatnonzero(is_new)), xyz[is_new]
        added = self._insert(placed, new_xyz, keyframe, sensor.number)

        # Clean: this frame votes on the stored points, and earlier frames vote on its new ones.
        sweep = None
        if sensor.pattern and sensor.takes_view(frame.middle, is_hurried=self.is_hurried):
            if frame.passes is not None:
                xyz = (sensor_pose @ first_pose.inverse()).apply(self._ends_of_rays(whole))
            sweep = Sweep(xyz, sensor_pose, sensor.pattern, keyframe, sensor.number)
        self._cleaner.start(sweep, added, self.settings.thread_count)
        return True

    def resume(self, saved: PointCloud) -> None:
        """Starts from the valid points of a saved map."""
        self._insert(saved, np.ascontiguousarray(saved.xyz, np.float64), RESUMED)

    def follow(self, trajectory: Trajectory) -> None:
        """Takes SLAM's corrected route. Snapshots follow it, as does the store if it gains."""
        self._trajectory = trajectory
        if abs(self._stamp - self._last_bend) < PAUSE_BETWEEN_BENDS:
            return
        motions = self._motions_along_trajectory()
        if motions is None:
            return
        self._last_bend = self._stamp
        # A rigid motion of the whole route changes nothing within the store, so it is left out.
        start = motions[RESUMED + 1].inverse()
        bends = Transform.joined([Transform.identity(), (start @ motions)[RESUMED + 1 :]])
        if self._store.points.keyframes[:1].tolist() == [RESUMED]:
            bends = motions
        poses = self.keyframes.poses
        if poses.distance_to(bends @ poses, TYPICAL_RANGE).max() > SLIGHT_BEND:
            as_it_is = self._samples.blur(Transform.identity(len(bends)), self._voxel)
            if self._samples.blur(bends, self._voxel) < as_it_is:
                self._move(bends)
                self._alignment.follow(bends[-1])

    def carry(self, new_from_old: Transform) -> None:
        """Moves the whole map into another tf frame."""
        motion = self._alignment.change_frame(new_from_old)
        self._move(motion[np.zeros(len(self.keyframes), int)])

    def state(self, frame: str, version: int, generation: int) -> MapState:
        """Returns the map as it is now, for a mapper whose tf frame has this name."""
        motions = self._motions_along_trajectory()
        is_kept = ~self._is_expendable(self._store.points)
        points = Candidates.of(
            self._store.points, is_kept, self._fields, motions, self.keyframes.poses, self._sensors
        )
        saved_from_live, saved_frame = self._alignment.offset, frame
        if motions and self._trajectory:
            saved_from_live = motions[-1] @ self._alignment.aligned(Transform.identity())
            saved_frame = self._trajectory.frame or frame
        live_from_saved = saved_from_live.inverse() if saved_from_live else None
        header = Header(self._stamp, saved_frame)
        lead = self._sensors.lead
        robot = (saved_from_live or Transform.identity()) @ lead.sensor_pose if lead else None
        position = robot.translation[0] if robot else np.zeros(3)
        return MapState(
            header,
            points,
            version,
            generation,
            bool(motions),
            frame,
            live_from_saved,
            position,
            self.surfaces,
            self._erased_of_saved_map,
        )

    def figures(self) -> Figures:
        """Returns the figures for diagnostics."""
        hidden = int(np.count_nonzero(self._is_expendable(self._store.points)))
        points = min(self._store.size - hidden, self.settings.map_points)
        lead = self._sensors.lead
        given = lead.sensor_pose if lead else Transform.identity()
        correction = given.inverse() @ self._alignment.aligned(given)
        distance, angle = float(np.linalg.norm(correction.translation)), float(correction.angles[0])
        removed, agreement = hidden + self._store.deleted, self._cleaner.agreement
        return Figures(points, removed, distance, angle, agreement, self._erased_of_saved_map)

    @property
    def _is_refined(self) -> bool:
        return self._refiner is not None and self._refiner.is_engaged

    @property
    def has_slam_route(self) -> bool:
        """Whether a corrected trajectory, and not the jumps of tf, says where the map belongs."""
        return bool(self.settings.trajectory_topic or self._trajectory)

    def _place(self, frame: PosedFrame, offsets: Transform | None) -> PointCloud:
        poses = offsets @ frame.motion.poses if offsets else frame.motion.poses
        origin = None
        if frame.sensor_poses:
            origin = self._alignment.aligned(frame.sensor_pose).translation[0]
        places = knot_places(frame.cloud, len(poses))
        return pipeline.place(frame.cloud, poses, places, origin)

    def _ends_of_rays(self, whole: PointCloud) -> Floats:
        """A ray that ends outside a box has passed through it. One out of range may be false."""
        limits = [*self.settings.crop_range[1:], *filter(None, [self.settings.max_range])]
        return within_range(whole, self.settings.min_range, min(limits, default=None)).xyz

    def _best_guess(self, frame: PosedFrame, xyz: Floats) -> Transform | None:
        is_bridged = self._alignment.gap(frame) > LARGE_JUMP
        guesses = self._alignment.guesses(frame.middle) if is_bridged else None
        if guesses is None or self._refiner is None:
            return None
        pose = self._alignment.aligned(frame.sensor_pose)
        guessed = self._refiner.fit_best(xyz, pose, guesses)
        # The robot may truly have gone back to its dock while nothing was recorded.
        unbridged = self._alignment.unbridged()
        as_given = self._refiner.fit_best(xyz, pose, unbridged)
        is_better = guessed.misfit_after < CLEAR_GAIN * as_given.misfit_before
        is_off_the_map = as_given.misfit_before == WORST_MISFIT
        return guessed.motion if is_better or is_off_the_map else unbridged

    def _refine(
        self, frame: PosedFrame, xyz: Floats, sensor: SensorState, *, is_lead: bool
    ) -> Transform | None:
        mode = self.settings.refine_poses
        if not is_lead:
            # Another sensor's stamps may be off by a little, so its frames are fitted on their own.
            return self._refiner.fit_other(xyz) if self._refiner else None
        if (
            sensor.pattern is None
            or mode == "off"
            or (mode == "auto" and frame.kind is PoseKind.FINAL)
        ):
            return None
        if self._refiner is None or self._refiner.is_planar != sensor.pattern.is_planar:
            self._refiner = Refiner(self._voxel, is_planar=sensor.pattern.is_planar)
            points = self._store.points
            self._refiner.resume(points.xyz[points.keyframes == RESUMED])
        was_refined = self._is_refined
        self._refiner.is_engaged |= mode == "on"
        pose = self._alignment.aligned(frame.sensor_pose)
        has_odometry = frame.kind is not PoseKind.NONE
        motion = self._refiner.refine(xyz, pose, frame.middle, has_odometry=has_odometry)
        if self._is_refined and not was_refined:
            self._on_note("frames are registered to the map, since their poses alone would blur it")
        return motion

    def _explain_jump(self, frame: PosedFrame, xyz: Floats) -> Floats:
        """Returns the frame's points where they now belong."""
        gap = self._alignment.gap(frame)
        jump = self._alignment.aligned(Transform.identity()).inverse()
        as_given = jump.apply(xyz)
        voxel = self._voxel or self.settings.map_resolution
        cause, motions = explain_jump(
            jump, self.keyframes, self._agreed_keyframe, self._samples, as_given, voxel
        )
        self._agreed_keyframe = len(self.keyframes) - 1
        # Only SLAM can say that the map is in the wrong place. Odometry has merely been reset.
        is_reset = cause is not Cause.NEITHER and not frame.is_in_slam_frame
        self._alignment.settle(frame.middle, joins_frames=not is_reset)
        if is_reset:
            self._on_note(f"the odometry jumped by {gap:.1f} m, and the map goes on where it was")
            return xyz
        self._on_note(f"the pose jumped by {gap:.1f} m, which is taken as {cause.value}")
        if cause is not Cause.NEITHER:
            self._move(motions)
        return as_given

    def _note_route(self, frame: PosedFrame, xyz: Floats, sensor_pose: Transform) -> int:
        if len(self.keyframes) >= MOST_KEYFRAMES:
            self._halve_keyframes()
        known = len(self.keyframes)
        keyframe = self.keyframes.note(frame.middle, sensor_pose)
        self._alignment.note(frame.middle, sensor_pose)
        if keyframe >= known:
            self._samples.add(xyz, keyframe)
            if self._refiner:
                self._refiner.add(xyz, keyframe)
        return keyframe

    def _halve_keyframes(self) -> None:
        self._cleaner.forget_views()
        numbers = self.keyframes.halve()
        self._store.renumber(numbers)
        self._samples.renumber(numbers)
        self._agreed_keyframe = int(numbers[self._agreed_keyframe])
        if self._refiner:
            self._refiner.reference.renumber(numbers)

    def _motions_along_trajectory(self) -> Transform | None:
        lead = self._sensors.lead
        if self._trajectory is None or lead is None:
            return None
        mount = lead.mount or Transform.identity()
        return motions_along(self._trajectory, self.keyframes, mount)

    def _move(self, motions: Transform) -> None:
        """Moves each keyframe, and all that belongs to it."""
        self._cleaner.follow(motions)
        self._store.move(motions)
        self._samples.move(motions)
        self.keyframes.move(motions)
        if self._refiner:
            self._refiner.move(motions)
        self._sensors.forget_parking()

    def _insert(self, cloud: PointCloud, xyz: Floats, keyframe: int, sensor: int = 0) -> int:
        if not len(cloud):
            return 0
        fields = frozenset(ATTRIBUTES.names or ()).intersection(cloud.names)
        attributes = np.zeros(len(cloud), ATTRIBUTES)
        for name in fields:
            attributes[name] = cloud.records[name]
        self._fields |= fields
        self._stamp = cloud.header.stamp
        deleted = self._store.deleted
        added = self._store.add(xyz, attributes, keyframe, sensor)
        if self._store.deleted > deleted:
            self._sensors.forget_parking()  # What was deleted must be able to come back.
        return added

    def _is_expendable(self, points: StoredPoints) -> Bools:
        self._cleaner.finish()
        if self.settings.keep_moving:
            return np.zeros(len(points.xyz), bool)
        has_gone = is_gone(points)
        if resumed := int(np.searchsorted(points.keyframes, RESUMED, "right")):
            erased = float(has_gone[:resumed].mean())
            self._erased_of_saved_map = max(self._erased_of_saved_map, erased)
        return has_gone
