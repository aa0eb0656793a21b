"""Takes frames and poses as they come, and passes each frame on once its poses are known.

One front end serves the reduced frames and the map alike. It has one pose buffer, one queue and one
verdict on each topic's times. Time is passed in, so a bag gives what the node would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pcsimp_ros.cloud.point_times import time_field
from pcsimp_ros.frames.frame import MOST_SENSORS, Frame, Sensor
from pcsimp_ros.frames.placing import Placed, needs_poses, place
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.frames.posing import Poser
from pcsimp_ros.frames.sweeps import FORESIGHT, Timing
from pcsimp_ros.frames.timing import TimingJudge
from pcsimp_ros.frames.waiting import Consumer, Line, WaitingFrames
from pcsimp_ros.frames.world import World
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import REWIND, Source
from pcsimp_ros.poses.rig import Rig
from pcsimp_ros.settings import Settings

SETTLE = 1.0
"""Seconds that the tf tree gets to complete, since its top usually comes last."""
NO_RANGES = (
    "min_range and max_range are not applied, since the clouds are in a world frame and nothing "
    "gives the sensor's pose; publish it, or set sensor_frame"
)

Item = TypeVar("Item")


@dataclass(frozen=True)
class Output(Generic[Item]):
    """Where frames go once they are ready, and what hears why one is left out."""

    take: Callable[[Item], None]
    on_drop: Callable[[Frame, str], None] = lambda _, __: None


class FrontEnd:
    """Without `needs_poses`, a sensor that has no tf at all is mapped by registration alone."""

    def __init__(
        self,
        settings: Settings,
        *,
        frames: Output[Placed] | None = None,
        to_map: Output[PosedFrame] | None = None,
        on_note: Callable[[str], None] = lambda _: None,
        needs_poses: bool = True,
    ) -> None:
        self.settings = settings
        self._frames = frames
        self._map = to_map
        self._on_note = on_note
        self.poses = PoseBuffer(settings.pose_frame, is_lossless=settings.lossless)
        self.rig = Rig(self.poses, settings)
        self.world = World(self.poses, self.rig, on_note, needs_poses=needs_poses)
        self.waiting = WaitingFrames()
        self._poser = Poser(self.poses, self.rig, self.world)
        self._judges: dict[str, TimingJudge] = {}
        self._last_stamps: dict[Sensor, tuple[int, float]] = {}
        """Each sensor's last stamp, and the step to it."""
        self._noted: set[str] = set()
        self._settled_at = math.inf
        self._is_settled = False

    @property
    def wants_odometry_topics(self) -> bool:
        """Whether tf alone has yet to show the sensors moving."""
        if self.settings.pose_topic or not (self._map or self.settings.deskew == "on"):
            return False
        links = (self.rig.odometry_of(frame_id) for _, frame_id in self._last_stamps)
        return not any(link and link.source is not Source.FOUND_TOPIC for link in links)

    def add(self, frame: Frame) -> None:
        """Takes a frame. It is passed on by `advance`, unless it needs no poses."""
        self._note_time(frame)
        frame.revision = self.poses.revision
        self._settled_at = min(self._settled_at, frame.arrival + SETTLE)
        lines = [Line.MAP] if self._map else []
        if self._frames and needs_poses(self.settings):
            lines.append(Line.FRAMES)
        elif self._frames:
            self._place(frame, True)
        if (self._map or self.settings.deskew == "on") and self._is_evidence(frame):
            lines.append(Line.JUDGE)
        self.waiting.add(frame, lines)

    def advance(self, now: float = math.inf) -> None:
        """Passes on what is ready, and drops what is overdue. With no time, no more will come."""
        self._is_settled = now >= self._settled_at
        if not self.waiting:
            return
        consumers = {Line.JUDGE: Consumer(self._judge, lambda _, __: None)}
        if self._frames:
            consumers[Line.FRAMES] = Consumer(self._place, self._frames.on_drop)
        if self._map:
            consumers[Line.MAP] = Consumer(self._pose, self._map.on_drop)
        self.waiting.release(consumers, self.poses.revision, due=now - self.settings.pose_wait)

    def _note_time(self, frame: Frame) -> None:
        previous, interval = self._last_stamps.pop(frame.sensor, (0, math.inf))
        step = frame.stamp - previous if 0 < previous < frame.stamp else math.inf
        self._last_stamps[frame.sensor] = frame.stamp or previous, step
        frame.interval = min(interval, step)
        if len(self._last_stamps) > MOST_SENSORS:
            del self._last_stamps[next(iter(self._last_stamps))]
        if 0 < frame.stamp < previous - REWIND:
            self._rewind(frame)
        self.poses.sensor_topics.add(frame.topic)
        self.poses.needed_from = min(self._last_stamps.values())[0]

    def _rewind(self, frame: Frame) -> None:
        self.waiting.end_wait(frame.sensor)
        self.advance(frame.arrival)
        self.poses.time_jumped_back(frame.stamp)
        self._poser.time_jumped_back()
        if judge := self._judges.get(frame.topic):
            judge.time_jumped_back()
        if self._map:
            self._on_note(f"time jumped back for {frame.frame_id!r}; the map is kept")

    def _is_evidence(self, frame: Frame) -> bool:
        """Returns whether the frame can help to tell what its topic's times mean."""
        if frame.sweep is None:
            return False
        if frame.topic not in self._judges:
            self._judges[frame.topic] = TimingJudge(frame)
        return not self._judges[frame.topic].is_finished

    def _judge(self, frame: Frame, is_last_chance: bool) -> bool:
        chain = self.rig.best_chain(frame.frame_id, frame.stamp)
        if not (chain.odometry or self._is_settled or is_last_chance):
            return False
        query = frame.query(is_last_chance)
        self._judges[frame.topic].hear(
            frame, lambda timing: frame.motion(self.poses, chain.motion, timing, query)
        )
        return True

    def _timing(self, frame: Frame, stamp: int) -> Timing:
        judge = self._judges.get(frame.topic)
        timing = judge.verdict(stamp) if judge else Timing.AS_GIVEN
        if timing is not Timing.AS_GIVEN:
            self._note_once(f"on {frame.topic or 'the input'}, {timing.value}")
        return timing

    def _place(self, frame: Frame, is_last_chance: bool) -> bool:
        assert self._frames is not None
        timing, query = self._timing(frame, frame.stamp), frame.query(is_last_chance)
        self._frames.take(place(frame, timing, query, self.poses, self.rig))
        return True

    def _pose(self, frame: Frame, is_last_chance: bool) -> bool:
        assert self._map is not None
        judge = self._judges.get(frame.topic) if frame.sweep else None
        is_held = judge is not None and judge.holds(frame)
        is_tree_known = self._is_settled or (
            self.rig.named_world and self.rig.sensor_of(frame.frame_id)
        )
        if (is_held or not is_tree_known) and not is_last_chance:
            return False
        if judge and is_held:
            judge.conclude()
        if not len(frame.valid_rows):
            self._map.on_drop(frame, "it has no valid points")
            return True
        timing = self._timing(frame, frame.stamp + FORESIGHT)
        posed = self._poser.pose(frame, timing, frame.query(is_last_chance))
        if frame.skew_problem and time_field(frame.cloud):
            topic = frame.topic or "the input"
            self._note_once(f"{topic} is not de-skewed, since {frame.skew_problem}", key=topic)
        if posed.sensor_poses is None and (frame.settings.min_range or frame.settings.max_range):
            self._note_once(NO_RANGES)
        self._map.take(posed)
        return True

    def _note_once(self, note: str, key: str = "") -> None:
        if (key or note) not in self._noted:
            self._noted.add(key or note)
            self._on_note(note)
