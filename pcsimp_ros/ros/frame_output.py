"""The per-frame half of the node: a thread that reduces frames and publishes them."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros.errors import OutputError
from pcsimp_ros.pipeline import reduce_frame
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.backlog import Arrival, Backlog
from pcsimp_ros.ros.health import OVERLOAD, Health
from pcsimp_ros.ros.lossless import Sender, lossless_profile
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.ros.parameters import Parameters

PATIENCE = 0.15
"""Seconds of delay that count as jitter. Past that, the node skips to the newest frame."""
STALL = 30.0
"""Seconds for which a full output is retried. DDS forgets a dead subscriber within 20."""
CLOUD_DEPTH = 50
"""Enough for the burst from a sensor that sends each of its 48 layers as a cloud."""
MARKER_DEPTH = 2
RETRY_PERIOD = 0.01


class FrameOutput:
    def __init__(self, node: Node, parameters: Parameters, health: Health, undo: ExitStack) -> None:
        self._parameters, self._health = parameters, health
        self._markers = TreeMarkers()
        self._stalled_since: dict[Any, float] = {}
        lossless = parameters.settings.lossless

        def advertise(kind: Any, topic: str, depth: int) -> Sender:
            profile = lossless_profile() if lossless else qos.profile(depth)
            publisher = qos.advertise(node, kind, topic, profile)
            undo.callback(node.destroy_publisher, publisher)
            return Sender(publisher, lossless=lossless)

        self._points = advertise(PointCloud2, "~/points", CLOUD_DEPTH)
        self._clusters = advertise(MarkerArray, "~/clusters", MARKER_DEPTH)

    def start(self, undo: ExitStack) -> Callable[[Arrival], None]:
        """Starts the worker, and returns the function that takes frames."""
        backlog = Backlog(None if self._parameters.settings.lossless else PATIENCE, self._drop)
        worker = threading.Thread(target=self._work, args=(backlog,), name="frames")
        worker.start()
        undo.callback(worker.join)
        undo.callback(backlog.close, discard=True)
        return backlog.put

    def _drop(self, count: int) -> None:
        why = (
            "overload: frames arrive faster than they are reduced, so some are skipped; "
            "raise threads, lower ratio, or slow the input"
        )
        self._health.dropped(OVERLOAD, count, why)

    def _work(self, backlog: Backlog) -> None:
        while arrival := backlog.take():
            with self._health.surviving("reducing a frame", frames=1):
                self._answer(arrival, backlog)

    def _answer(self, arrival: Arrival, backlog: Backlog) -> None:
        settings, started = self._parameters.settings, time.monotonic()
        reduced = reduce_frame(arrival.frame, settings)
        self._publish(self._points, fill(PointCloud2(), reduced.frame.values()), backlog)
        done = time.monotonic()
        counts = len(arrival.frame.rows), len(reduced.frame.rows)
        self._health.answered(*counts, done - started, done - arrival.time)
        if self._clusters.publisher.get_subscription_count():
            tree, header = reduced.result.tree, arrival.frame.header
            values = self._markers.values(tree, header, labels=settings.cluster_labels)
            self._publish(self._clusters, fill(MarkerArray(), values), backlog)

    def _publish(self, sender: Sender, message: Any, backlog: Backlog) -> None:
        """A lossless publisher refuses more while a subscriber is far behind."""
        while not sender.try_to_send(message):
            now = time.monotonic()
            waited = now - self._stalled_since.setdefault(sender, now)
            reason = f"a subscriber to {sender.publisher.topic_name} has stalled; resume or stop it"
            if backlog.closed or waited > STALL:
                raise OutputError(reason)
            if waited > PATIENCE:
                self._health.warn("stalled", reason)
            time.sleep(RETRY_PERIOD)
        self._stalled_since.pop(sender, None)
