"""The per-frame half of the node: a thread that reduces frames and publishes them.

A new per-frame topic is advertised in `__init__` and published in `_answer`.
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros import pipeline
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.backlog import Arrival, Backlog
from pcsimp_ros.ros.health import Cause, Health, Timing
from pcsimp_ros.ros.link import FrameLink, Link
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.workarounds.blocking_publish import RETRY_PERIOD, Sender, lossless_profile

MAX_DELAY = 0.15
"""Seconds of delay that count as jitter. Past that, the node skips to the newest frame."""
LONGEST_STALL = 30.0
"""Seconds for which a full output is retried. DDS forgets a dead subscriber within 20."""
CLOUD_DEPTH = 50
"""This is enough for the burst from a sensor that sends each of its 48 layers as a cloud."""
MARKER_DEPTH = 2


class FrameOutput:
    """Publishes `~/points` and `~/clusters`. `undo` collects the steps that withdraw them."""

    def __init__(
        self, node: Node, link: Link, parameters: Parameters, health: Health, undo: ExitStack
    ) -> None:
        self._parameters = parameters
        self._health = health
        self._markers = TreeMarkers()
        self._stalled_since: dict[Sender, float] = {}
        lossless = parameters.settings.lossless

        def advertise(kind: Any, topic: str, depth: int) -> Sender:
            profile = lossless_profile() if lossless else qos.profile(depth)
            return Sender(qos.advertise(node, kind, topic, profile, undo), lossless=lossless)

        self._points = advertise(PointCloud2, "~/points", CLOUD_DEPTH)
        self._clusters = advertise(MarkerArray, "~/clusters", MARKER_DEPTH)
        self._link = FrameLink(link, parameters) if link.is_available else None

    def start(self, undo: ExitStack) -> Callable[[Arrival], None]:
        """Starts the worker thread, and returns the function that takes frames."""
        max_delay = None if self._parameters.settings.lossless else MAX_DELAY
        backlog = Backlog(max_delay, self._on_overload)
        worker = threading.Thread(target=self._work, args=(backlog,), name="frames")
        worker.start()
        undo.callback(worker.join)
        undo.callback(backlog.close)
        return backlog.put

    def _on_overload(self, count: int) -> None:
        reason = (
            "overload: frames arrive faster than they are reduced, so some are skipped; "
            "raise threads, lower ratio, or slow the input"
        )
        self._health.dropped(Cause.OVERLOAD, count, reason)

    def _work(self, backlog: Backlog) -> None:
        while arrival := backlog.take():
            with self._health.surviving("reducing a frame", frames=1):
                self._answer(arrival, backlog)

    def _answer(self, arrival: Arrival, backlog: Backlog) -> None:
        settings = self._parameters.settings
        started = time.monotonic()
        reduced = pipeline.reduce(arrival.cloud, settings)
        self._publish(self._points, fill(PointCloud2(), message_values(reduced.cloud)), backlog)
        done = time.monotonic()
        timing = Timing(len(arrival.cloud), len(reduced.cloud), done - started, done - arrival.time)
        self._health.answered(timing)
        if self._link:
            self._link.offer(reduced.cloud)
        if self._clusters.publisher.get_subscription_count():
            tree, header = reduced.result.tree, arrival.cloud.header
            values = self._markers.values(tree, header, labels=settings.cluster_labels)
            self._publish(self._clusters, fill(MarkerArray(), values), backlog)

    def _publish(self, sender: Sender, message: Any, backlog: Backlog) -> None:
        """A lossless publisher refuses more while a subscriber is far behind."""
        while not sender.try_to_send(message):
            now = time.monotonic()
            waited = now - self._stalled_since.setdefault(sender, now)
            reason = f"a subscriber to {sender.publisher.topic_name} has stalled; resume or stop it"
            if backlog.closed or waited > LONGEST_STALL:
                raise OutputError(reason)
            if waited > MAX_DELAY:
                self._health.warn("stalled", reason)
            time.sleep(RETRY_PERIOD)
        self._stalled_since.pop(sender, None)
