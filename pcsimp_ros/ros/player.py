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

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.errors import SettingError
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.messages import LIDAR_TYPES
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF
from pcsimp_ros.poses.trajectory import PATH
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.workarounds.blocking_publish import RETRY_PERIOD, Sender, lossless_profile

CLOCK = "rosgraph_msgs/msg/Clock"
DEPTH = 100
CLOCK_DEPTH = 10
ACKNOWLEDGEMENT_TIME = 30
"""Seconds that subscribers get to confirm the last messages."""
SPIN_TIMEOUT = 0.05
PLAYED = (*LIDAR_TYPES, TF, ODOMETRY, POSE, PATH, CLOCK)


@contextmanager
def ros_node(name: str, arguments: Sequence[str] = ()) -> Iterator[Any]:
    """Yields a node in a context of its own, which leaves Ctrl-C to Python."""
    context = rclpy.Context()
    try:
        rclpy.init(
            args=list(arguments), context=context, signal_handler_options=SignalHandlerOptions.NO
        )
    except RuntimeError as error:
        raise SettingError(f"ROS did not start: {error}") from error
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
        """Without `keep_all`, a subscriber that falls DEPTH messages behind loses some."""
        self.publishers: dict[Topic, Any] = {}
        self.skipped: dict[str, str] = {}
        """The reason for each topic that cannot be published."""
        for topic in topics:
            if topic.type not in PLAYED or (clock_rate and topic.type == CLOCK):
                continue
            latched = topic.name.endswith("tf_static")
            profile = (
                lossless_profile(latched=latched)
                if keep_all
                else qos.profile(DEPTH, latched=latched)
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
        self._last_tick = -float("inf")
        self._tick_period = 1 / clock_rate if clock_rate else float("inf")
        self._clock = (
            node.create_publisher(message_class(CLOCK), "/clock", CLOCK_DEPTH)
            if clock_rate
            else None
        )

    def has_listener(self) -> bool:
        """Returns whether any cloud or scan topic has a subscriber."""
        lidar = (p for topic, p in self.publishers.items() if topic.type in LIDAR_TYPES)
        return any(publisher.get_subscription_count() for publisher in lidar)

    def play(
        self,
        messages: Iterable[Message],
        rate: float,
        before_sending: Callable[[Message], None] = lambda _: None,
    ) -> None:
        """Publishes the messages `rate` times as fast as they were recorded.

        Those of topics that it has no publisher for are passed over.
        """
        start_time = time.monotonic()
        first_recorded = None
        for message in messages:
            if message.topic not in self._senders:
                continue
            if first_recorded is None:
                start_time, first_recorded = time.monotonic(), message.time
            due = start_time + (message.time - first_recorded) / SECOND / rate
            self._tick_until(due, message.time, rate)
            before_sending(message)
            while not self._senders[message.topic].try_to_send(message.data):
                time.sleep(RETRY_PERIOD)

    def _tick_until(self, due: float, recorded: int, rate: float) -> None:
        """Publishes the clock until the message that was recorded at that time is due."""
        while True:
            now = time.monotonic()
            if self._clock and now - self._last_tick >= self._tick_period:
                self._last_tick = now
                remaining = int(max(due - now, 0) * rate * SECOND)
                stamp = Header(recorded - remaining).values()["stamp"]
                self._clock.publish(encode(CLOCK, {"clock": stamp}))
            if now >= due:
                return
            time.sleep(min(due - now, self._tick_period / 2))

    def finish(self) -> None:
        """Waits for subscribers to confirm the last messages, which would die with the process."""
        for publisher in self.publishers.values():
            with suppress(RuntimeError):
                publisher.wait_for_all_acked(Duration(seconds=ACKNOWLEDGEMENT_TIME))


@contextmanager
def spinning(node: Any) -> Iterator[None]:
    """Runs the node's callbacks in a thread."""
    executor = SingleThreadedExecutor(context=node.context)
    stop = threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not stop.is_set():
            executor.spin_once(timeout_sec=SPIN_TIMEOUT)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        executor.shutdown()
