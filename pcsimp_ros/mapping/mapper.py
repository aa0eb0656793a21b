"""Takes frames and poses as they come, and passes each frame to the map once its pose is known."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.builder import MapBuilder
from pcsimp_ros.mapping.deskew import Candidate, Timing, TimingJudge
from pcsimp_ros.mapping.locator import Locator
from pcsimp_ros.mapping.map_frame import FrameChange, MapFrame
from pcsimp_ros.mapping.posed_frame import PosedFrame
from pcsimp_ros.mapping.snapshot import MapState
from pcsimp_ros.mapping.waiting import MOST_SENSORS, Sensor, WaitingFrame, WaitingFrames
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.fixed_frame import find_sensor
from pcsimp_ros.poses.link import REWIND, NoPoseError, Query
from pcsimp_ros.poses.names import frame_name, is_world_name
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.settings import Settings

SETTLE = 1.0
"""Seconds that the tf tree gets to complete, since its top usually comes last."""
LONGEST_HOLD = 2.0
"""Seconds for which frames are held until the meaning of their times has first been judged."""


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
        self._judges: dict[str, TimingJudge] = {}
        self._held: list[tuple[float, dict[Timing, PosedFrame]]] = []
        """Frames that wait for a first verdict: when each came, and its poses by reading."""
        self._noted: set[str] = set()
        self._placed_since_reset = 0

    @property
    def settings(self) -> Settings:
        """The settings. They may be replaced between frames."""
        return self.builder.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self.version += settings.keep_moving != self.settings.keep_moving and self.version > 0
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
        waited = now - self.waiting.oldest_arrival()
        if (
            (self.frame and self.placed)
            or waited >= min(SETTLE, self.settings.pose_wait)
            or self._can_start()
        ):
            self.waiting.release(self._locate, due=now - self.settings.pose_wait)
        if self._held and now - self._held[0][0] > SETTLE + LONGEST_HOLD:
            self._release_held()

    def _can_start(self) -> bool:
        """Ranges in a world frame need the robot's tf, which gets its time to arrive."""
        limits_range = self.settings.min_range or self.settings.max_range
        return bool(self.frame) and not (
            limits_range and self.poses.revision == 0 and is_world_name(self.frame)
        )

    def finish(self) -> None:
        """Places or drops every waiting frame, since no more poses will come."""
        self.waiting.release(self._locate, due=math.inf)
        self._release_held()

    def resume(self, saved: PointCloud) -> None:
        """Starts from the points of a saved map."""
        self.map_frame.resume_in(saved.header.frame_id)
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
        self._held.clear()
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
        query = Query(np.array([waiting.cloud.header.stamp]), waiting.revision, waiting.last_chance)
        if change := self.map_frame.update(sensor_frame or cloud_frame, query):
            self._change_frame(change)

        def posed(timing: Timing) -> PosedFrame:
            motion = self._locator.motion(waiting, timing)
            return self._locator.locate(waiting, motion, sensor_frame, settings)

        cloud = waiting.cloud
        if cloud.times is None or cloud.scan or settings.deskew == "on":
            self._add_to_map(posed(Timing.AS_GIVEN))
            return
        judge = self._judges.setdefault(topic, TimingJudge())
        if judge.is_finished:
            self._add_to_map(posed(judge.timing))
            return
        readings = {Timing.AS_GIVEN: posed(Timing.AS_GIVEN)}
        for timing in Timing.STAMP_AT_END, Timing.IGNORED:
            with suppress(NoPoseError):
                readings[timing] = posed(timing)
        self._judge(judge, waiting.arrival, readings)

    def _judge(
        self, judge: TimingJudge, arrival: float, readings: dict[Timing, PosedFrame]
    ) -> None:
        frame = readings[Timing.AS_GIVEN]
        candidate = Candidate(
            frame.cloud, {timing: each.motion for timing, each in readings.items()}
        )
        verdict = judge.timing
        judge.add(candidate)
        if judge.timing is not verdict:
            self._on_note(f"on {frame.sensor[0] or 'the input'}, {judge.timing.value}")
        self._held.append((arrival, readings))
        if judge.trials or (len(self._held) == 1 and not candidate.is_bent):
            self._release_held()

    def _release_held(self) -> None:
        held, self._held = self._held, []
        for _, readings in held:
            judge = self._judges[readings[Timing.AS_GIVEN].sensor[0]]
            if not judge.trials and len(held) > 1:
                judge.conclude_trial()
            if judge.timing in readings:
                self._add_to_map(readings[judge.timing])
            else:
                self._on_drop("the poses do not cover its sweep")

    def _add_to_map(self, frame: PosedFrame) -> None:
        if self.builder.add(frame):
            self.placed += 1
            self._placed_since_reset += 1
            self.version += 1
        else:
            self._on_drop("it has no points between min_range and max_range")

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
