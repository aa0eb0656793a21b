"""Publishing that waits for slow subscribers without ever blocking inside rclpy.

rclpy holds Python's interpreter lock while it publishes. A full keep-all publisher raises an error
on Fast DDS, but on Cyclone DDS it blocks, and so would freeze every thread of the process. On any
middleware but Fast DDS the publisher therefore keeps a fixed number of messages, and waits for
acknowledgements before it could overwrite one.
"""

from typing import Any

from rclpy.duration import Duration
from rclpy.utilities import get_rmw_implementation_identifier

from pcsimp_ros.ros import qos

WINDOW = 100
"""How many unacknowledged messages a publisher may have, on middleware other than Fast DDS."""
RETRY_PERIOD = 0.01
"""Seconds for which a caller should sleep before it tries a full sender again."""


def is_fast_dds() -> bool:
    """Returns whether the process uses Fast DDS."""
    return "fastrtps" in get_rmw_implementation_identifier()


def lossless_profile(*, latched: bool = False) -> Any:
    """Returns the QoS profile that a `Sender` needs if it is to lose nothing."""
    return qos.profile(WINDOW, keep_all=is_fast_dds(), latched=latched)


class Sender:
    """Wraps a publisher, and says when it is full."""

    def __init__(self, publisher: Any, *, lossless: bool) -> None:
        self.publisher = publisher
        self._has_window = lossless and not is_fast_dds()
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
