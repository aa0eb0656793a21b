"""When a cloud was measured, and in which tf frame."""

from typing import Any, NamedTuple

SECOND = 10**9
"""Stamps are whole nanoseconds, and never pass through a float."""
_LAST_SECOND = 2**31 - 1


class Header(NamedTuple):
    """A std_msgs/Header. A file's has the stamp 0."""

    stamp: int = 0
    frame_id: str = ""

    @classmethod
    def of(cls, message: Any) -> "Header":
        """Returns the header of a live or recorded message."""
        stamp = message.header.stamp
        return cls(int(stamp.sec) * SECOND + int(stamp.nanosec), message.header.frame_id)

    def values(self) -> dict[str, Any]:
        """Returns the fields of the ROS message."""
        # Past the last second, the rest stays in nanosec, as in the message that gave such a stamp.
        sec = min(self.stamp // SECOND, _LAST_SECOND)
        stamp = {"sec": sec, "nanosec": self.stamp - sec * SECOND}
        return {"stamp": stamp, "frame_id": self.frame_id}
