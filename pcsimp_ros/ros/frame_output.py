"""The per-frame half of the node: a thread that owns the flow of frames, and answers each."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from rclpy.node import Node

from pcsimp_ros.frames.answer import answer
from pcsimp_ros.frames.flow import FrameFlow, Placed, needs_poses
from pcsimp_ros.ros.backlog import Backlog, Intake
from pcsimp_ros.ros.frame_topics import FrameTopics
from pcsimp_ros.ros.health import Cause, Health, Timing
from pcsimp_ros.ros.lidar_inputs import listed_topics
from pcsimp_ros.ros.link import Link
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.workarounds.reader import Reader

if TYPE_CHECKING:
    from pcsimp_ros.ros.pose_inputs import PoseInputs

MAX_DELAY = 0.15
"""Seconds of delay that count as jitter. Past that, the node skips to the newest frame."""
HOLDING_PERIOD, IDLE_PERIOD = 0.004, 0.5
"""Seconds between looks at new poses, while frames wait for them and while none does."""


class FrameOutput:
    """`undo` collects the steps that withdraw its topics."""

    def __init__(
        self, node: Node, link: Link, parameters: Parameters, health: Health, undo: ExitStack
    ) -> None:
        self._parameters = parameters
        self._health = health
        self._listed = [node.resolve_topic_name(t) for t in listed_topics(parameters.settings)]
        has_own_outputs = len(self._listed) > 1 and not parameters.settings.merge
        self._topics = {
            suffix: FrameTopics(node, link, suffix, parameters, health, undo)
            for suffix in (self._listed if has_own_outputs else [""])
        }
        self._flow = FrameFlow(parameters.settings, self._listed, self._on_no_pose)
        self._poses: PoseInputs | None = None
        self._new_poses: deque[Callable[[], None]] = deque()
        self._gap: float | None = None

    def start(self, reader: Reader, undo: ExitStack) -> Intake:
        """Starts the worker thread, and returns the way in for frames."""
        settings = self._parameters.settings
        if needs_poses(settings):
            from pcsimp_ros.ros.pose_inputs import PoseInputs  # This needs SciPy, which is slow.

            poses = self._flow.poses
            self._poses = PoseInputs(reader, poses, self._new_poses.append, settings, undo)
        backlog = Backlog(None if settings.lossless else MAX_DELAY, self._on_overload)
        for topics in self._topics.values():
            topics.is_closing = lambda: backlog.closed
        worker = threading.Thread(target=self._work, args=(backlog,), name="frames")
        worker.start()
        undo.callback(worker.join)
        undo.callback(backlog.close)
        return Intake(backlog.put, backlog.has_room)

    def follow(self) -> None:
        """Follows the pose topics' publishers as they come and go."""
        if self._poses:
            deskews = self._parameters.settings.deskew == "on"
            self._poses.follow(
                find_odometry=deskews and self._flow.fixed_frame.needs_odometry_topic
            )

    def figures(self) -> dict[str, str]:
        """Returns the frames' own entries for /diagnostics."""
        return {} if self._gap is None else {"gap reached (m)": f"{self._gap:.3f}"}

    def _on_overload(self, count: int) -> None:
        reason = (
            "overload: frames arrive faster than they are reduced, so some are skipped; "
            "raise threads, lower ratio, or slow the input"
        )
        self._health.dropped(Cause.OVERLOAD, count, reason)

    def _on_no_pose(self, reason: str, _: object) -> None:
        self._health.dropped(Cause.NO_POSE, 1, f"a frame was not answered: {reason}")

    def _work(self, backlog: Backlog) -> None:
        flow = self._flow
        while not backlog.closed:
            arrival = backlog.take(HOLDING_PERIOD if flow.is_holding else IDLE_PERIOD)
            groups: list[list[Placed]] = []
            with self._health.surviving("placing a frame", frames=1):
                flow.settings = self._parameters.settings
                while self._new_poses:
                    self._new_poses.popleft()()
                if arrival:
                    flow.add(arrival.cloud, arrival.time, arrival.topic)
                # Behind a backlog, the time is that of the frame, so that no wait is cut short.
                groups += flow.advance(arrival.time if arrival else time.monotonic())
            for group in groups:
                with self._health.surviving("reducing a frame", frames=1):
                    self._answer(group)

    def _answer(self, group: list[Placed]) -> None:
        settings = self._parameters.settings
        topics = self._topics.get("") or self._topics[group[0].topic]
        started = time.monotonic()
        found = answer(group, settings)
        topics.publish_points(found)
        done = time.monotonic()
        latency = done - min(frame.arrival for frame in group)
        self._health.answered(
            Timing(found.points_in, len(found.reduced.cloud), done - started, latency)
        )
        topics.publish_extras(found)
        if found.warnings:
            self._health.warn(f"de-skewing {group[0].topic}", ". ".join(found.warnings))
        self._gap = found.reduced.result.gap if settings.max_gap else None
