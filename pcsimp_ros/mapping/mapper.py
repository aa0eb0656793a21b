"""Places frames by their poses, and adds them to the map."""

import math
from collections.abc import Callable

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.map_frame import FrameChange, MapFrame
from pcsimp_ros.mapping.parking import Parking
from pcsimp_ros.mapping.point_store import ATTRIBUTES, PointStore
from pcsimp_ros.mapping.snapshot import MapState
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
        self._fields: frozenset[str] = frozenset()
        self._stamp = 0
        self._now = 0.0
        self._placed_since_reset = 0

    def _new_store(self) -> PointStore:
        """Holds six candidates for each point of the budget, and more where memory allows it."""
        budget = self.settings.map_points
        return PointStore(max(6 * budget, min(10 * budget, 2_000_000), 500_000))

    @property
    def frame(self) -> str:
        """The name of the map's tf frame, which is empty until one is chosen."""
        return self.map_frame.name

    @property
    def size(self) -> int:
        """How many points the map has."""
        return min(self._store.size, self.settings.map_points)

    def add(self, cloud: PointCloud, now: float, topic: str = "") -> None:
        """Queues a frame until its pose is known. `now` is in seconds on any steady clock."""
        cloud = pipeline.prepare_for_map(cloud)
        if not len(cloud):
            self._on_drop("it has no valid points")
            return
        sensor = topic, frame_name(cloud.header.frame_id)
        self.poses.sensor_topics.add(topic)
        state = self._sensor_state(sensor)
        if 0 < cloud.header.stamp < state.stamp - REWIND:
            self.waiting.end_wait(sensor)
            self.advance(now)
            self.poses.time_jumped_back(cloud.header.stamp)
            self._on_note(f"time jumped back for {sensor[1]!r}; the map is kept")
        state.stamp = cloud.header.stamp or state.stamp
        self.waiting.add(WaitingFrame(cloud, sensor, now, self.poses.revision))

    def _sensor_state(self, sensor: Sensor) -> _SensorState:
        self._sensors[sensor] = self._sensors.pop(sensor, _SensorState())
        if len(self._sensors) > MOST_SENSORS:
            del self._sensors[next(iter(self._sensors))]
        return self._sensors[sensor]

    def advance(self, now: float) -> None:
        """Places the waiting frames whose poses have come, and drops those that waited too long."""
        self._now = now
        if self.frame or now - self.waiting.oldest_arrival() >= min(
            SETTLE, self.settings.pose_wait
        ):
            self.waiting.release(self._place, due=now - self.settings.pose_wait)

    def finish(self) -> None:
        """Places or drops every waiting frame, since no more poses will come."""
        self.advance(math.inf)

    def _place(self, waiting: WaitingFrame) -> None:
        cloud, cloud_frame = waiting.cloud, waiting.sensor[1]
        stamp = cloud.header.stamp
        stamps = np.array([stamp]) if cloud.times is None or stamp == 0 else stamp + cloud.times
        query = Query(stamps, waiting.revision, waiting.last_chance)
        settled = waiting.last_chance or self._now - waiting.arrival >= SETTLE
        sensor_frame = frame_name(self.settings.sensor_frame) or find_sensor(
            self.poses, cloud_frame
        )
        if change := self.map_frame.update(sensor_frame or cloud_frame, query):
            self._change_frame(change)
        pose = self.poses.lookup(self.frame, cloud_frame, query)
        sensor_pose: Transform | None = pose
        if sensor_frame != cloud_frame:
            sensor_pose = self._sensor_pose(sensor_frame, query, settled=settled)

        placed = pipeline.place(cloud, pose, sensor_pose, self.settings)
        if not len(placed):
            self._on_drop("it has no points between min_range and max_range")
            return
        parking = self._sensor_state(waiting.sensor).parking
        xyz = np.ascontiguousarray(placed.xyz)
        fresh = parking.fresh(sensor_pose or pose, xyz, self.settings.parked_gap)
        if fresh is not None and (sensor_pose or fresh.mean() <= NOVELTY):
            placed = placed.take(np.flatnonzero(fresh))
        self._insert(placed)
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

    def resume(self, saved: PointCloud) -> None:
        """Starts from the points of a saved map."""
        self.map_frame.resume_in(saved.header.frame_id)
        self._insert(pipeline.prepare_for_map(saved))
        self._store.resumed = self._store.size

    def _insert(self, cloud: PointCloud) -> None:
        if len(cloud):
            fields = frozenset(ATTRIBUTES.names or ()).intersection(cloud.names)
            attributes = np.zeros(len(cloud), ATTRIBUTES)
            for name in fields:
                attributes[name] = cloud.records[name]
            self._store.add(np.ascontiguousarray(cloud.xyz, np.float64), attributes)
            self._fields |= fields
            self._stamp = cloud.header.stamp
            self.version += 1

    def reset(self) -> None:
        """Empties the map."""
        self._store = self._new_store()
        self._fields = frozenset()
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
        return MapState(header, self._store.view(), self._fields, self.version, self.generation)
