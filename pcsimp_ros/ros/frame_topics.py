"""The topics on which one sensor's frames, or the merged ones, are answered.

A new per-frame topic is advertised in `__init__` and published in `publish_extras`.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import LaserScan, PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.frames.answer import Answer
from pcsimp_ros.frames.flat_scan import scan_values
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.link import FrameLink, Link
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.workarounds.blocking_publish import RETRY_PERIOD, Sender, lossless_profile

BRIEF_STALL, LONGEST_STALL = 0.15, 30.0
"""Seconds after which a full output is warned of, and given up. DDS drops a dead reader in 20."""
CLOUD_DEPTH = 50
"""This is enough for the burst from a sensor that sends each of its 48 layers as a cloud."""
MARKER_DEPTH = 2


class FrameTopics:
    """`~/points`, `~/clusters` and `~/scan`, each followed by `suffix`."""

    def __init__(
        self,
        node: Node,
        link: Link,
        suffix: str,
        parameters: Parameters,
        health: Health,
        undo: ExitStack,
    ) -> None:
        self._is_closing: Callable[[], bool] = lambda: False
        """Says whether the node is stopping, so that a stalled subscriber is not waited for."""
        self._parameters = parameters
        self._health = health
        self._markers = TreeMarkers()
        self._stalled_since: dict[Sender, float] = {}
        lossless = parameters.settings.lossless

        def advertise(kind: Any, topic: str, depth: int) -> Sender:
            profile = lossless_profile() if lossless else qos.profile(depth)
            publisher = qos.advertise(node, kind, topic + suffix, profile, undo)
            return Sender(publisher, lossless=lossless)

        self._points = advertise(PointCloud2, "~/points", CLOUD_DEPTH)
        self._clusters = advertise(MarkerArray, "~/clusters", MARKER_DEPTH)
        self._scan = advertise(LaserScan, "~/scan", CLOUD_DEPTH)
        self._link = None
        if link.is_available:
            self._link = FrameLink(link, f"~/points{suffix}", parameters, health)

    def start(self, is_closing: Callable[[], bool], undo: ExitStack) -> None:
        """Gets ready to publish, until `undo` is closed."""
        self._is_closing = is_closing
        if self._link:
            self._link.start(undo)

    @property
    def makes_scans(self) -> bool:
        """Whether the scan has a subscriber."""
        return bool(self._scan.publisher.get_subscription_count())

    def publish_points(self, answer: Answer) -> None:
        """Publishes the reduced cloud."""
        self._publish(self._points, fill(PointCloud2(), message_values(answer.reduced.cloud)))

    def publish_extras(self, answer: Answer) -> None:
        """Publishes the outputs that are made only for a subscriber."""
        settings, header = self._parameters.settings, answer.reduced.cloud.header
        if self.makes_scans:
            try:
                scan = scan_values(answer.parts, header, settings)
            except InputError as error:
                self._health.warn("scan", str(error))
            else:
                self._publish(self._scan, fill(LaserScan(), scan))
        if self._link:
            self._link.offer(answer.reduced.cloud)
        if self._clusters.publisher.get_subscription_count():
            values = self._markers.of_frame(answer.reduced.result, header, settings)
            self._publish(self._clusters, fill(MarkerArray(), values))

    def _publish(self, sender: Sender, message: Any) -> None:
        """A lossless publisher refuses more while a subscriber is far behind."""
        while not sender.try_to_send(message):
            now = time.monotonic()
            waited = now - self._stalled_since.setdefault(sender, now)
            reason = f"a subscriber to {sender.publisher.topic_name} has stalled; resume or stop it"
            if self._is_closing() or waited > LONGEST_STALL:
                raise OutputError(reason)
            if waited > BRIEF_STALL:
                self._health.warn("stalled", reason)
            time.sleep(RETRY_PERIOD)
        self._stalled_since.pop(sender, None)
