"""Places frames by their poses, and adds them to the map."""

import math
from collections.abc import Callable

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.io.frame import Frame, Header
from pcsimp_ros.mapping.map_frame import FrameChange, MapFrame
from pcsimp_ros.mapping.parking import Parking
from pcsimp_ros.mapping.point_store import PointStore
from pcsimp_ros.mapping.ranges import within_range
from pcsimp_ros.mapping.snapshot import MapState
from pcsimp_ros.mapping.sweep import Sweep
from pcsimp_ros.mapping.waiting import Sensor, WaitingFrame, WaitingFrames
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.fixed_frame import find_sensor
from pcsimp_ros.poses.link import REWIND, NoPoseError, Query
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

SETTLE = 1.0
"""Seconds that the tf tree gets to complete, since its top usually comes last."""
MOST_SENSORS = 256
"""Past this many frame ids, the one heard longest ago forgets where it was parked."""
NOVELTY = 0.02
"""Without the sensor's pose, a frame shows motion if more than this share of it is new."""


class _SensorState:
    def __init__(self) -> None:
        self.stamp = 0
        self.parking = Parking()


class Mapper:
    """Builds the map. It belongs to one thread, and hands others the result of `state`."""

    def __init__(
        self,
        settings: Settings,
        *,
        on_drop: Callable[[str], None],
        on_note: Callable[[str], None],
    ) -> None:
        """`on_drop` hears why each frame is left out, and `on_note` what the user should know."""
        self.settings = settings
        self._on_drop = on_drop
        self._on_note = on_note
        self.poses = PoseBuffer(settings.pose_frame)
        self.map_frame = MapFrame(self.poses, settings.map_frame)
        self.waiting = WaitingFrames(on_drop)
        self.placed = 0
        """How many frames have entered the map."""
        self.version = 0
        """Rises whenever the map changes."""
        self.generation = 0
        """Rises whenever the map starts afresh."""
        self._sensors: dict[Sensor, _SensorState] = {}
        self._store = self._new_store()
        self._attributes: frozenset[str] = frozenset()
        self._stamp = 0
        self._now = 0.0
        self._placed_since_reset = 0

    def _new_store(self) -> PointStore:
        """Holds six candidates for each point of the budget, and more where memory allows it."""
        budget = self.settings.map_points
        return PointStore(max(6 * budget, min(10 * budget, 2_000_000), 500_000))

    @property
    def frame(self) -> str:
        return self.map_frame.name

    @property
    def size(self) -> int:
        return min(self._store.size, self.settings.map_points)

    def add(self, frame: Frame, now: float, topic: str = "") -> None:
        """Queues a frame until its pose is known. `now` is in seconds on any steady clock."""
        sweep = Sweep.of(frame)
        if not len(sweep.xyz):
            self._on_drop("it has no valid points")
            return
        sensor = topic, frame_name(frame.header.frame_id)
        self.poses.sensor_topics.add(topic)
        state = self._sensor_state(sensor)
        if 0 < sweep.stamp < state.stamp - REWIND:
            self.waiting.end_wait(sensor)
            self.advance(now)
            self.poses.time_jumped_back(sweep.stamp)
            self._on_note(f"time jumped back for {sensor[1]!r}; the map is kept")
        state.stamp = sweep.stamp or state.stamp
        self.waiting.add(WaitingFrame(sweep, sensor, now, self.poses.revision))

    def _sensor_state(self, sensor: Sensor) -> _SensorState:
        self._sensors[sensor] = self._sensors.pop(sensor, _SensorState())
        if len(self._sensors) > MOST_SENSORS:
            del self._sensors[next(iter(self._sensors))]
        return self._sensors[sensor]

    def advance(self, now: float) -> None:
        """Places the waiting frames whose poses have come, and drops those that waited too long."""
        self._now = now
        self.waiting.release(self._place, due=now - self.settings.pose_wait)

    def finish(self) -> None:
        """Places or drops every waiting frame, since no more poses will come."""
        self.advance(math.inf)

    def _place(self, waiting: WaitingFrame) -> None:
        sweep, cloud_frame = waiting.sweep, waiting.sensor[1]
        query = Query(sweep.stamps, waiting.revision, waiting.last_chance)
        settled = waiting.last_chance or self._now - waiting.arrival >= SETTLE
        sensor_frame = frame_name(self.settings.sensor_frame) or find_sensor(
            self.poses, cloud_frame
        )
        if change := self.map_frame.update(sensor_frame or cloud_frame, query, settled=settled):
            self._change_frame(change)
        pose = self.poses.lookup(self.frame, cloud_frame, query)
        sensor_pose: Transform | None = pose
        if sensor_frame != cloud_frame:
            sensor_pose = self._sensor_pose(sensor_frame, query, settled=settled)

        xyz, extra = pose.apply(sweep.xyz), sweep.extra
        origin = sensor_pose.translation if sensor_pose else None
        in_range = within_range(xyz, origin, self.settings)
        if not in_range.any():
            self._on_drop("it has no points between min_range and max_range")
            return
        if not in_range.all():
            xyz, extra = xyz[in_range], extra[in_range]
        parking = self._sensor_state(waiting.sensor).parking
        fresh = parking.fresh(sensor_pose or pose, xyz, self.settings.parked_gap)
        if fresh is not None and (sensor_pose or fresh.mean() <= NOVELTY):
            xyz, extra = xyz[fresh], extra[fresh]
        self._insert(xyz, extra, sweep.attributes, sweep.stamp)
        self.placed += 1
        self._placed_since_reset += 1

    def _sensor_pose(self, sensor: str | None, query: Query, *, settled: bool) -> Transform | None:
        """Returns the pose of a sensor whose cloud came in another frame, if it is known."""
        limits_range = bool(self.settings.min_range or self.settings.max_range)
        if sensor is None:
            if limits_range and not settled and not self.placed:
                raise NoPoseError("the tf tree is still forming")
            if limits_range and not self.placed:
                self._on_note(
                    "min_range and max_range are not applied, since the clouds are in a world "
                    "frame and nothing gives the sensor's pose; publish it, or set sensor_frame"
                )
            return None
        try:
            return self.poses.lookup(self.frame, sensor, query)
        except NoPoseError as error:
            if limits_range or not (error.final or query.last_chance):
                raise
            return None

    def _change_frame(self, change: FrameChange) -> None:
        self._on_note(change.note)
        if not change.keeps_points:
            for _ in range(self._placed_since_reset):
                self._on_drop("it came before the odometry, so its pose is not known")
            self.placed -= self._placed_since_reset
            self.reset()
        elif change.carry:
            self._store.move(change.carry)
            self._forget_parking()
            self.version += 1

    def resume(self, frame: str, xyz: Floats, extra: Ints, attributes: frozenset[str]) -> None:
        """Starts from the valid points of a saved map."""
        self.map_frame.resume_in(frame)
        self._insert(xyz, extra, attributes, 0)
        self._store.resumed = self._store.size

    def _insert(self, xyz: Floats, extra: Ints, attributes: frozenset[str], stamp: int) -> None:
        if len(xyz):
            self._store.add(np.ascontiguousarray(xyz), extra)
            self._attributes |= attributes
            self._stamp = stamp
            self.version += 1

    def reset(self) -> None:
        """Empties the map."""
        self._store = self._new_store()
        self._attributes = frozenset()
        self._placed_since_reset = 0
        self._forget_parking()
        self.version += 1
        self.generation += 1

    def _forget_parking(self) -> None:
        for state in self._sensors.values():
            state.parking = Parking()

    def state(self) -> MapState:
        """Returns the map as it is now."""
        header = Header(self._stamp, self.frame)
        return MapState(header, self._store.view(), self._attributes, self.version, self.generation)
