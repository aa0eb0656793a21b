"""Publishing that waits for slow subscribers without ever blocking inside rclpy.

rclpy holds Python's interpreter lock while it publishes. A full keep-all publisher raises an error
on Fast DDS, but on Cyclone DDS it blocks, and so would freeze every thread of the process. There,
and on any middleware that we do not know, the publisher keeps a fixed number of messages. It waits
for acknowledgements before it could overwrite one.

Zenoh has no acknowledgements: its `wait_for_all_acked` returns at once. Under congestion it drops
the messages of every publisher but a reliable keep-all one, so that is the only lossless kind.
"""

from typing import Any

from rclpy.duration import Duration

from pcsimp_ros.ros import qos
from pcsimp_ros.ros.workarounds import middleware

WINDOW = 100
"""How many unacknowledged messages a publisher may have, where it must count them."""
RETRY_PERIOD = 0.01
"""Seconds for which a caller should sleep before it tries a full sender again."""


def needs_window() -> bool:
    """Returns whether a lossless publisher must count its unacknowledged messages itself."""
    return not (middleware.is_fast_dds() or middleware.is_zenoh())


def lossless_profile(*, latched: bool = False) -> Any:
    """Returns the QoS profile that a `Sender` needs if it is to lose nothing."""
    return qos.profile(WINDOW, keep_all=not needs_window(), latched=latched)


class Sender:
    """Wraps a publisher, and says when it is full."""

    def __init__(self, publisher: Any, *, lossless: bool) -> None:
        self.publisher = publisher
        self._has_window = lossless and needs_window()
        self._unacknowledged = 0

    def try_to_send(self, message: Any) -> bool:
        """Publishes the message, unless a subscriber is too far behind."""
        if self._has_window and self._unacknowledged >= WINDOW:
            if not self.publisher.wait_for_all_acked(Duration()):
                return False
            self._unacknowledged = 0
        try:
            self.publisher.publish(message)
        except RuntimeError:
            return False
        self._unacknowledged += 1
        return True
