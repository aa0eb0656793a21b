"""The limits on one message. They are checked before any memory is taken for it."""

from pcsimp_ros.errors import InputError

LARGEST_UNPACKED = 512 << 20
"""Bytes in one message or chunk. That is ten million points of 48 bytes, with some to spare."""


def check_count(points: int, limit: int) -> None:
    """Refuses a message with more points than the limit."""
    if points > limit:
        raise InputError(f"it has {points:,} points, over max_message_points ({limit:,})")


def check_unpacked_size(size: int) -> None:
    """Refuses a compressed message that would unpack to too many bytes."""
    if size > LARGEST_UNPACKED:
        raise InputError(
            f"it would unpack to {size:,} bytes, over the limit of {LARGEST_UNPACKED >> 20} MiB"
        )
