"""The compressed topics, which share one bitrate."""

import time
from contextlib import ExitStack
from typing import Any

from rclpy.node import Node

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.io.compressed import COMPRESSED, FORMAT, compressed_values
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.streaming.bitrate import FrameSender

FRAME_DEPTH = 50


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
    """Publishes `~/points/compressed`, on the thread that reduces the frames."""

    def __init__(self, link: Link, topic: str, parameters: Parameters) -> None:
        self._link = link
        self._parameters = parameters
        self._publisher = link.advertise(f"{topic}/compressed", FRAME_DEPTH)
        self._sender = FrameSender()

    def offer(self, frame: PointCloud) -> None:
        """Sends a reduced frame, if anyone listens and there is room."""
        if not self._publisher.get_subscription_count():
            return
        settings, bitrate = self._parameters.settings, self._link.bitrate()
        if compressed := self._sender.compress(frame, settings, bitrate, time.monotonic()):
            publish(self._publisher, frame.header, *compressed)
