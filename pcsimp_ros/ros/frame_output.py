"""The per-frame half of the node: a thread that answers each placed frame."""

import threading
import time
from contextlib import ExitStack

from rclpy.node import Node

from pcsimp_ros.frames.answer import Groups, answer
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import Output
from pcsimp_ros.frames.placing import Placed
from pcsimp_ros.ros.backlog import Arrival, Backlog
from pcsimp_ros.ros.frame_topics import FrameTopics
from pcsimp_ros.ros.health import Cause, Health, Timing
from pcsimp_ros.ros.lidar_inputs import listed_topics
from pcsimp_ros.ros.link import Link
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.workarounds.reader import Reader

MAX_DELAY = 0.15
"""Seconds of delay that count as jitter. Past that, the node skips to the newest frame."""
HOLDING_PERIOD, IDLE_PERIOD = 0.004, 0.5
"""Seconds between looks at the clock, while a frame waits to be merged and while none does."""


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
        self.output = Output(self._put, self._on_no_pose)
        self._gap: float | None = None

    @property
    def makes_scans(self) -> bool:
        """Whether anything subscribes to a scan."""
        return any(topics.makes_scans for topics in self._topics.values())

    def start(self, _: Reader, undo: ExitStack) -> Backlog:
        """Starts the worker thread, and returns the frames that wait for it."""
        max_delay = None if self._parameters.settings.lossless else MAX_DELAY
        self._backlog = backlog = Backlog(max_delay, self._on_overload)
        for topics in self._topics.values():
            topics.start(lambda: backlog.closed, undo)
        worker = threading.Thread(target=self._work, args=(backlog,), name="frames")
        worker.start()
        undo.callback(worker.join)
        undo.callback(backlog.close)
        return backlog

    def _put(self, placed: Placed) -> None:
        self._backlog.put(Arrival(placed.frame.cloud, time.monotonic(), placed.frame.topic, placed))

    def figures(self) -> dict[str, str]:
        """Returns the frames' own entries for /diagnostics."""
        return {} if self._gap is None else {"gap reached (m)": f"{self._gap:.3f}"}

    def _on_overload(self, count: int) -> None:
        reason = (
            "overload: frames arrive faster than they are reduced, so some are skipped; "
            "raise threads, lower ratio, or slow the input"
        )
        self._health.dropped(Cause.OVERLOAD, count, reason)

    def _on_no_pose(self, _: Frame, reason: str) -> None:
        self._health.dropped(Cause.NO_POSE, 1, f"a frame was not answered: {reason}")

    def _work(self, backlog: Backlog) -> None:
        grouping = Groups(self._parameters.settings, self._listed)
        while not backlog.closed:
            arrival = backlog.take(HOLDING_PERIOD if grouping.is_holding else IDLE_PERIOD)
            # Behind a backlog, the time is that of the frame, so that no wait is cut short.
            placed, now = ([arrival.work], arrival.time) if arrival else ([], time.monotonic())
            groups = grouping.advance(placed, now)
            for group in groups:
                with self._health.surviving("reducing a frame", frames=1):
                    self._answer(group)

    def _answer(self, group: list[Placed]) -> None:
        settings = self._parameters.settings
        topics = self._topics.get("") or self._topics[group[0].frame.topic]
        started = time.monotonic()
        found = answer(group, settings)
        topics.publish_points(found)
        done = time.monotonic()
        latency = done - min(placed.frame.arrival for placed in group)
        self._health.answered(
            Timing(found.points_in, len(found.reduced.cloud), done - started, latency)
        )
        topics.publish_extras(found)
        if found.warnings:
            self._health.warn(f"de-skewing {group[0].frame.topic}", ". ".join(found.warnings))
        self._gap = found.reduced.result.gap if settings.max_gap else None
