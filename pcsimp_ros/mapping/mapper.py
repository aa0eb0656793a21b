"""Takes frames and poses as they come, and passes each frame to the map once its pose is known."""

import math
from collections.abc import Callable
from dataclasses import replace

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.builder import MapBuilder
from pcsimp_ros.mapping.locator import Locator
from pcsimp_ros.mapping.map_frame import FrameChange, MapFrame
from pcsimp_ros.mapping.posed_frame import PosedFrame
from pcsimp_ros.mapping.snapshot import MapState
from pcsimp_ros.mapping.sweeps import Timing, motion_of
from pcsimp_ros.mapping.timing_gate import TimingGate
from pcsimp_ros.mapping.waiting import MOST_SENSORS, Sensor, WaitingFrame, WaitingFrames
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.fixed_frame import find_sensor
from pcsimp_ros.poses.link import REWIND
from pcsimp_ros.poses.names import frame_name, is_world_name
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.settings import Settings

SETTLE = 1.0
"""Seconds that the tf tree gets to complete, since its top usually comes last."""
FILTERED_OUT = "none of its points pass the filters"
OUT_OF_RANGE = "it has no points between min_range and max_range"
_VIEWING = "keep_moving", "grid_band", "grid_resolution"
"""These settings change what is published of the points that are stored already."""


class Mapper:
    """It belongs to one thread, and hands others the result of `state`."""

    def __init__(
        self,
        settings: Settings,
        *,
        on_drop: Callable[[str], None],
        on_note: Callable[[str], None],
        needs_poses: bool = True,
    ) -> None:
        """`on_drop` hears why each frame is left out, and `on_note` what the user should know.

        Without `needs_poses`, a sensor with no tf at all is mapped by registration alone.
        """
        self._on_drop = on_drop
        self._on_note = on_note
        self.builder = MapBuilder(settings, on_note)
        self.poses = PoseBuffer(settings.pose_frame)
        needs_poses |= settings.refine_poses == "off"
        self.map_frame = MapFrame(self.poses, settings.map_frame, needs_poses=needs_poses)
        self.waiting = WaitingFrames(on_drop)
        self.placed = 0
        """How many frames have entered the map."""
        self.version = 0
        """Rises whenever the map changes."""
        self.generation = 0
        """Rises whenever the map starts afresh."""
        self._locator = Locator(self.poses, self.map_frame, on_note)
        self._last_stamps: dict[Sensor, int] = {}
        self._gates: dict[str, TimingGate] = {}
        self._noted: set[str] = set()
        self._placed_since_reset = 0

    @property
    def settings(self) -> Settings:
        """The settings. They may be replaced between frames."""
        return self.builder.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings is not self.settings and self.version > 0:
            self.version += any(getattr(settings, n) != getattr(self.settings, n) for n in _VIEWING)
        self.builder.settings = settings

    @property
    def frame(self) -> str:
        """The name of the map's tf frame, which is empty until one is chosen."""
        return self.map_frame.name

    def add(self, cloud: PointCloud, now: float, topic: str = "") -> None:
        """Queues a frame until its pose is known. `now` is in seconds on any steady clock."""
        cloud, problem = pipeline.prepare_for_map(cloud, with_times=self.settings.deskew != "off")
        if not len(cloud):
            self._on_drop("it has no valid points")
            return
        if problem and topic not in self._noted:
            self._noted.add(topic)
            self._on_note(f"{topic or 'the input'} is not de-skewed, since {problem}")
        sensor, stamp = (topic, frame_name(cloud.header.frame_id)), cloud.header.stamp
        self.poses.sensor_topics.add(topic)
        previous = self._last_stamps.pop(sensor, 0)
        self._last_stamps[sensor] = stamp or previous
        if len(self._last_stamps) > MOST_SENSORS:
            del self._last_stamps[next(iter(self._last_stamps))]
        if 0 < stamp < previous - REWIND:
            self.waiting.end_wait(sensor)
            self.advance(now)
            self.poses.time_jumped_back(stamp)
            self._on_note(f"time jumped back for {sensor[1]!r}; the map is kept")
        self.waiting.add(WaitingFrame(cloud, sensor, now, self.poses.revision, previous))

    def advance(self, now: float) -> None:
        """Places the waiting frames whose poses have come, and drops those that waited too long."""
        is_settled = now - self.waiting.oldest_arrival() >= min(SETTLE, self.settings.pose_wait)
        if is_settled or (self.frame and (self.placed or not self._awaits_sensor_pose())):
            self.waiting.release(self._locate, due=now - self.settings.pose_wait)
        for gate in self._gates.values():
            gate.advance(now - self.settings.pose_wait)

    def _awaits_sensor_pose(self) -> bool:
        """Ranges in a world frame need the robot's tf, which gets its time to arrive."""
        limits_range = bool(self.settings.min_range or self.settings.max_range)
        return limits_range and self.poses.revision == 0 and is_world_name(self.frame)

    def finish(self) -> None:
        """Places or drops every waiting frame, since no more poses will come."""
        self.waiting.release(self._locate, due=math.inf)
        self._release_held()

    def resume(self, saved: PointCloud) -> None:
        """Starts from the points of a saved map."""
        self.map_frame.resume_in(saved.header.frame_id)
        self.builder.surfaces = saved.file.surfaces
        self.builder.resume(pipeline.prepare_for_map(saved, with_times=False)[0])
        self.version += 1

    def follow(self, trajectory: Trajectory) -> None:
        """Has the map follow the route as SLAM has corrected it."""
        if len(trajectory.poses):
            self.builder.follow(trajectory)
            self.version += self.version > 0

    def reset(self) -> None:
        """Empties the map."""
        self.builder = MapBuilder(self.settings, self._on_note)
        self._gates.clear()
        self._placed_since_reset = 0
        self.version += 1
        self.generation += 1

    def state(self) -> MapState:
        """Returns the map as it is now."""
        return self.builder.state(self.frame, self.version, self.generation)

    def _locate(self, waiting: WaitingFrame) -> None:
        topic, cloud_frame = waiting.sensor
        settings = self.settings
        sensor_frame = frame_name(settings.sensor_frame) or find_sensor(self.poses, cloud_frame)
        if settings.filters and waiting.passes is None:
            to_boxes = waiting.box_from_cloud(self.poses, settings)
            waiting.passes = pipeline.passing(waiting.cloud, to_boxes, settings)
        if waiting.passes is not None and not waiting.passes.any():
            self._on_drop(FILTERED_OUT)
            return
        if change := self.map_frame.update(sensor_frame or cloud_frame, waiting.query()):
            self._change_frame(change)

        def posed(timing: Timing) -> PosedFrame:
            motion = motion_of(waiting, timing, self.poses, self.frame)
            frame = self._locator.locate(waiting, motion, sensor_frame, settings)
            return frame if waiting.passes is None else replace(frame, passes=waiting.passes)

        if waiting.cloud.times is None or settings.deskew == "on":
            self._add_to_map(posed(Timing.AS_GIVEN))
            return
        if topic not in self._gates:
            self._gates[topic] = TimingGate(
                of_scans=waiting.cloud.scan is not None,
                on_frame=self._add_to_map,
                on_verdict=lambda way: self._on_note(f"on {topic or 'the input'}, {way.value}"),
            )
        self._gates[topic].add(waiting, posed)

    def _release_held(self) -> None:
        for gate in self._gates.values():
            gate.release()

    def _add_to_map(self, frame: PosedFrame) -> None:
        if self.builder.add(frame):
            self.placed += 1
            self._placed_since_reset += 1
            self.version += 1
        else:
            self._on_drop(OUT_OF_RANGE)

    def _change_frame(self, change: FrameChange) -> None:
        self._release_held()
        self._on_note(change.note)
        if not change.keeps_points:
            for _ in range(self._placed_since_reset):
                self._on_drop("it came before the odometry, so its pose is not known")
            self.placed -= self._placed_since_reset
            self.reset()
        elif change.carry:
            self.builder.carry(change.carry)
            self.version += 1
