"""Publishes a bag's clouds, scans, transforms, poses and clock."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from pcsimp_ros.errors import SettingError
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.frame import LIDAR_TYPES, Header
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.joining import joining
from pcsimp_ros.ros.lossless import Sender, lossless_profile
from pcsimp_ros.ros.messages import message_class

CLOCK = "rosgraph_msgs/msg/Clock"
RETRY_PERIOD = 0.01
PLAYED = (*LIDAR_TYPES, TF, ODOMETRY, POSE, CLOCK)


@contextmanager
def ros_node(name: str, arguments: Sequence[str] = ()) -> Iterator[Any]:
    """A node in a context of its own, which leaves Ctrl-C to Python."""
    context = rclpy.Context()
    try:
        rclpy.init(
            args=list(arguments), context=context, signal_handler_options=SignalHandlerOptions.NO
        )
    except RuntimeError as error:
        raise SettingError(f"ROS did not start: {error}") from error
    with joining():
        node = rclpy.create_node(name, context=context)
    try:
        yield node
    finally:
        node.destroy_node()
        context.shutdown()


class Player:
    """Publishes reliably, which suits subscribers of either kind."""

    def __init__(
        self, node: Any, topics: Iterable[Topic], clock_rate: float = 0, *, keep_all: bool = True
    ) -> None:
        """Without `keep_all`, a subscriber that falls 100 messages behind loses some."""
        self.publishers: dict[Topic, Any] = {}
        self.skipped: dict[str, str] = {}
        """Why each topic that cannot be published cannot."""
        for topic in topics:
            if topic.type not in PLAYED or (clock_rate and topic.type == CLOCK):
                continue
            latched = topic.name.endswith("tf_static")
            profile = (
                lossless_profile(latched=latched) if keep_all else qos.profile(100, latched=latched)
            )
            try:
                kind = message_class(topic.type)
                self.publishers[topic] = node.create_publisher(kind, topic.name, profile)
            except (MissingPackageError, InvalidTopicNameException) as error:
                self.skipped[topic.name] = " ".join(str(error).split())
        self._senders = {
            topic: Sender(publisher, lossless=keep_all)
            for topic, publisher in self.publishers.items()
        }
        self._tick = 1 / clock_rate if clock_rate else float("inf")
        self._clock = (
            node.create_publisher(message_class(CLOCK), "/clock", 10) if clock_rate else None
        )

    def has_listener(self) -> bool:
        lidar = (p for topic, p in self.publishers.items() if topic.type in LIDAR_TYPES)
        return any(publisher.get_subscription_count() for publisher in lidar)

    def play(
        self,
        messages: Iterable[Message],
        rate: float,
        before_sending: Callable[[Message], None] = lambda _: None,
    ) -> None:
        origin: tuple[float, int] | None = None
        ticked = -float("inf")
        for message in messages:
            origin = origin or (time.monotonic(), message.time)
            due = origin[0] + (message.time - origin[1]) / 1e9 / rate
            while True:
                now = time.monotonic()
                if self._clock and now - ticked >= self._tick:
                    ticked, early = now, max(due - now, 0) * rate
                    stamp = Header(message.time - int(early * 1e9), "").values()["stamp"]
                    self._clock.publish(encode(CLOCK, {"clock": stamp}))
                if now >= due:
                    break
                time.sleep(min(due - now, self._tick / 2))
            before_sending(message)
            while not self._senders[message.topic].try_to_send(message.data):
                time.sleep(RETRY_PERIOD)

    def finish(self) -> None:
        """Waits for subscribers to confirm the last messages, which would die with the process."""
        for publisher in self.publishers.values():
            with suppress(RuntimeError):
                publisher.wait_for_all_acked(Duration(seconds=30))


@contextmanager
def spinning(node: Any) -> Iterator[None]:
    """Runs the node's callbacks in a thread."""
    executor, stop = SingleThreadedExecutor(context=node.context), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        executor.shutdown()
