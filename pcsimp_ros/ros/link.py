"""The compressed topics, which share one bitrate."""

import queue
import threading
import time
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.io.compressed import COMPRESSED, FORMAT, compressed_values
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.streaming.bitrate import FrameSender

FRAME_DEPTH = 50
MOST_WAITING = 10
"""Once so many frames wait to be compressed, the thread that reduces them has to wait too."""


class Link:
    """Advertises compressed topics. Those that have a subscriber get equal shares of the rate."""

    def __init__(self, node: Node, parameters: Parameters, undo: ExitStack) -> None:
        self._node = node
        self._parameters = parameters
        self._undo = undo
        self._publishers: list[Any] = []
        self.is_available = True
        try:
            message_class(COMPRESSED)
        except MissingPackageError:
            self.is_available = False
            text = "point_cloud_interfaces is not installed, so there are no compressed topics"
            node.get_logger().warning(text)

    def advertise(self, topic: str, depth: int) -> Any:
        """Returns the publisher of a new topic."""
        kind = message_class(COMPRESSED)
        self._publishers.append(
            qos.advertise(self._node, kind, topic, qos.profile(depth), self._undo)
        )
        return self._publishers[-1]

    def bitrate(self) -> float | None:
        """Returns what one topic may send, or None if there is no limit."""
        limit = self._parameters.settings.max_bitrate
        heard = sum(publisher.get_subscription_count() > 0 for publisher in self._publishers)
        return limit / max(heard, 1) if limit else None


def publish(publisher: Any, header: Header, data: bytes, points: int, form: str = FORMAT) -> None:
    """Publishes these data as a CompressedPointCloud2."""
    values = compressed_values(header, data, points, form)
    publisher.publish(fill(message_class(COMPRESSED)(), values))


class FrameLink:
    """Publishes `~/points/compressed` from a thread of its own.

    Compressing a reduced frame takes longer than reducing it, and must not hold up the next one.
    """

    def __init__(self, link: Link, topic: str, parameters: Parameters, health: Health) -> None:
        self._link = link
        self._parameters = parameters
        self._health = health
        self._publisher = link.advertise(f"{topic}/compressed", FRAME_DEPTH)
        self._sender = FrameSender()
        self._waiting: queue.Queue[PointCloud | None] = queue.Queue(MOST_WAITING)

    def start(self, undo: ExitStack) -> None:
        """Starts the thread. `undo` will end it, once it has sent the frames that wait."""
        thread = threading.Thread(target=self._run, name="frame link")
        thread.start()
        undo.callback(thread.join)
        undo.callback(self._waiting.put, None)

    def offer(self, frame: PointCloud) -> None:
        """Has a reduced frame sent, if anyone listens and the bitrate leaves room."""
        if self._publisher.get_subscription_count():
            self._waiting.put(frame)

    def _run(self) -> None:
        while (frame := self._waiting.get()) is not None:
            with self._health.surviving("compressing a frame"):
                self._send(frame)

    def _send(self, frame: PointCloud) -> None:
        settings, bitrate = self._parameters.settings, self._link.bitrate()
        if compressed := self._sender.compress(frame, settings, bitrate, time.monotonic()):
            publish(self._publisher, frame.header, *compressed)
