"""Decides where each frame goes. `place` lists the steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors
from pcsimp_ros.mapping.route.jumps import Glimpse
from pcsimp_ros.mapping.route.reference import Reference
from pcsimp_ros.mapping.route.refinement import Refiner, best_guess, may_be_registered
from pcsimp_ros.mapping.route.slam import SlamFollower
from pcsimp_ros.mapping.route.tracker import Tracker
from pcsimp_ros.mapping.sensors import Sensors, SensorState
from pcsimp_ros.mapping.sighting import Sighting
from pcsimp_ros.mapping.store.points import PointStore
from pcsimp_ros.poses.registration import is_level
from pcsimp_ros.poses.transform import Transform

VOXEL_CHANGE = 1.5
"""A reference is made anew when the voxel that suits the frames differs by this factor."""
REGISTERING = "frames are registered to the map, since their poses alone would blur it"

Correct = Callable[[Transform | None], None]
"""Gives the anchors new corrections, unless it is given None."""


class Placement(NamedTuple):
    """Where a frame goes."""

    anchor: int
    offsets: Transform
    """T_local_odom, across the sweep or for all of it."""


class Router:
    """It reads the store, and changes only the anchors."""

    def __init__(
        self, anchors: Anchors, store: PointStore, sensors: Sensors, on_note: Callable[[str], None]
    ) -> None:
        self._anchors = anchors
        self._store = store
        self._sensors = sensors
        self._on_note = on_note
        self.tracker = Tracker()
        self.slam = SlamFollower(anchors, self.tracker, on_note)
        self.latest: PosedFrame | None = None
        """The last frame whose sensor's pose was known."""
        self._refiners: dict[bool, Refiner] = {}
        self._references: dict[bool, Reference] = {}
        self._voxels = {False: np.zeros(2), True: np.zeros(2)}
        """The sum and the count of the frames' voxels. All three are by `is_planar`."""

    @property
    def is_registering(self) -> bool:
        """Whether every frame of some sensor is registered."""
        return any(refiner.is_engaged for refiner in self._refiners.values())

    def place(self, sighting: Sighting, sensor: SensorState, correct: Correct) -> Placement:
        """Returns the frame's place, after any corrections that it brings have been made."""
        frame, tracker = sighting.posed, self.tracker
        tracker.begin(frame)
        if frame.sensor_poses is None and len(self._anchors) > RESUMED + 1:
            given = tracker.given.inverse() @ frame.correction if frame.correction else None
            offsets = tracker.offsets @ given if given else tracker.offsets
            return Placement(len(self._anchors) - 1, offsets)
        if sensor.pattern:
            self._voxels[sensor.pattern.is_planar] += sighting.voxel, 1

        if guesses := tracker.offsets_after_restart(frame):
            self._bridge_restart(sighting, sensor, guesses)
        if self.latest and self.slam.is_path_due(frame):
            correct(self.slam.follow_path(self.latest))
        self._notice_carry(sighting, sensor)
        self._register(sighting, sensor)
        if frame.correction:
            self._follow_tf(sighting, sensor, correct)
        return Placement(self._anchor(sighting, sensor), tracker.offsets)

    def carry(self, frame: PosedFrame) -> Transform:
        """Returns the corrections that take the whole map into this frame's world."""
        before = self.tracker.slam
        self.tracker.agree_with(frame.correction or Transform.identity())
        return self.tracker.slam @ before.inverse() @ self._anchors.corrections

    def forget_references(self) -> None:
        """Has the references made anew from the store."""
        self._references.clear()

    def _bridge_restart(self, sighting: Sighting, sensor: SensorState, guesses: Transform) -> None:
        frame, tracker = sighting.posed, self.tracker
        placing = tracker.map_from_odometry
        motions = tracker.slam @ guesses @ placing.inverse()
        pose, motion, surface = placing @ frame.viewpoint, motions[0], None
        if sensor.pattern:
            position = (motion @ pose).translation[0]
            surface = self._reference(position, is_planar=sensor.pattern.is_planar).surface(
                position
            )
        if surface:
            may_register = frame.frame.settings.refine_poses != "off"
            xyz = sighting.sample(placing)
            motion = best_guess(xyz, pose, motions, surface, may_register=may_register)
        tracker.adjust(motion)
        if not motion.is_identity:
            self._on_note("the odometry has started again, and the map goes on where it was")

    def _register(self, sighting: Sighting, sensor: SensorState) -> None:
        frame, tracker = sighting.posed, self.tracker
        if sensor.pattern is None or sensor.pattern.is_one_layer:
            return
        is_planar, follows_path = sensor.pattern.is_planar, self.slam.path_frame is not None
        if not may_be_registered(frame, is_planar=is_planar, follows_path=follows_path):
            return
        if is_planar and not _is_level_scan(frame, sensor):
            return
        if is_planar not in self._refiners:
            self._refiners[is_planar] = Refiner(
                is_engaged=frame.frame.settings.refine_poses == "on"
            )
        refiner, was_registering = self._refiners[is_planar], self.is_registering
        if not refiner.is_due(frame, self._voxel(is_planar=is_planar)):
            return
        pose = tracker.map_from_odometry @ frame.viewpoint
        reference = self._reference(pose.translation[0], is_planar=is_planar)
        xyz = sighting.sample(tracker.slam @ tracker.offsets)
        if motion := refiner.refine(frame, xyz, pose, reference):
            tracker.adjust(motion)
        if self.is_registering and not was_registering:
            self._on_note(REGISTERING)

    def _notice_carry(self, sighting: Sighting, sensor: SensorState) -> None:
        """This comes before registration, which would fit the frame to the old place."""
        earlier = sensor.glimpse
        if earlier is None or abs(sighting.posed.middle - earlier.stamp) <= SECOND:
            return
        now = self._glimpse(sighting, sensor)
        if now.contradicts(earlier):
            self.slam.judge.note_carry(self.tracker.slam @ now.pose)
            self._start_afresh()
            sensor.glimpse = now

    def _follow_tf(self, sighting: Sighting, sensor: SensorState, correct: Correct) -> None:
        now, earlier = self._glimpse(sighting, sensor), sensor.glimpse
        is_registered = self.is_registering
        if moved := self.slam.follow_tf(sighting.posed, now, earlier, is_registered=is_registered):
            correct(moved)
            self._start_afresh()
        if earlier is None or not now.pose.is_near(earlier.pose):
            sensor.glimpse = now

    def _glimpse(self, sighting: Sighting, sensor: SensorState) -> Glimpse:
        frame, offsets, pattern = sighting.posed, self.tracker.offsets, sensor.pattern
        voxel = self._voxel(is_planar=pattern.is_planar) if pattern else sighting.voxel
        return Glimpse(
            sighting.sample(offsets), frame.middle, offsets.middle @ frame.viewpoint, voxel
        )

    def _start_afresh(self) -> None:
        """The robot is somewhere else, even if its local pose has not changed."""
        self._anchors.close()
        self._sensors.forget_parking()

    def _anchor(self, sighting: Sighting, sensor: SensorState) -> int:
        frame, tracker, known = sighting.posed, self.tracker, len(self._anchors)
        stamp, pose = frame.at_stamp(tracker.offsets)
        base = pose @ frame.body.mount.inverse()
        anchor = self._anchors.note(stamp, frame.frame.sensor, pose, base, tracker.slam)
        tracker.end(frame)
        self.latest = frame if frame.sensor_poses else self.latest
        if anchor >= known and sensor.glimpse:
            self.slam.judge.samples.add(sensor.glimpse.xyz, anchor)
        is_planar = bool(sensor.pattern and sensor.pattern.is_planar)
        reference = self._references.get(is_planar)
        if anchor >= known and reference and (not is_planar or _is_level_scan(frame, sensor)):
            reference.add(sighting.sample(tracker.slam @ tracker.offsets))
        return anchor

    def _voxel(self, *, is_planar: bool) -> float:
        """Returns the mean over the frames so far, so that an occluded first one does no harm."""
        total, count = self._voxels[is_planar]
        return float(total / count)

    def _reference(self, position: Floats, *, is_planar: bool) -> Reference:
        voxel, old = self._voxel(is_planar=is_planar), self._references.get(is_planar)
        if old and old.serves(position) and 1 / VOXEL_CHANGE < voxel / old.voxel < VOXEL_CHANGE:
            return old
        new = Reference(voxel, position, old.size if old else 0, is_planar=is_planar)
        self._references[is_planar] = new
        points = self._store.points
        is_scanner, are_all_scanners = self._sensors.level_scanners()
        for start, end in self._store.spans_near(position, 2 * new.reach).tolist():
            rows = np.arange(start, end)
            if is_planar and not are_all_scanners:
                rows = rows[is_scanner[points.sensors[rows]]]
            new.add(self._store.in_map(rows), points.hits[rows])
        return new


def _is_level_scan(frame: PosedFrame, sensor: SensorState) -> bool:
    """A bump tilts a few scans, and a nodding scanner most. Neither shows the floor plan."""
    return is_level(frame.viewpoint) and 2 * sensor.level_scans > sensor.frames
