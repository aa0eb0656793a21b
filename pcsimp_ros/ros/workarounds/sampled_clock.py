"""Reads /clock only a few times a second.

rclpy wakes Python for every tick, which takes 40% of a core at 1 kHz (ros2/rclpy issue 1378).
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.lifecycle import LifecycleNode
from rosgraph_msgs.msg import Clock

PERIOD = 0.05


class SampledClockNode(LifecycleNode):
    """rclpy's subscription keeps only the newest tick, so the executor can leave it unread."""

    _clock_due = 0.0

    def create_subscription(
        self, msg_type: Any, topic: str, callback: Callable[..., None], *rest: Any, **options: Any
    ) -> Any:
        """Subscribes as usual, and notes the time whenever a tick of the clock is read."""

        def sample(tick: Any) -> None:
            self._clock_due = time.monotonic() + PERIOD
            callback(tick)

        receive = sample if msg_type is Clock else callback
        return super().create_subscription(msg_type, topic, receive, *rest, **options)

    def _unread(self) -> list[Any]:
        if time.monotonic() >= self._clock_due:
            return []
        return [each for each in super().subscriptions if each.msg_type is Clock]

    @property
    def subscriptions(self) -> Iterator[Any]:
        """The subscriptions that the executor waits on: all but a clock that was just read."""
        unread = self._unread()
        return (each for each in super().subscriptions if each not in unread)

    @property
    def waitables(self) -> Iterator[Any]:
        """Likewise for event handlers, which on Fast DDS an unread message wakes endlessly."""
        unread = [handler for each in self._unread() for handler in each.event_handlers]
        return (each for each in super().waitables if each not in unread)
