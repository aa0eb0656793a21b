"""Holds messages to a bitrate, and compresses clouds for a link."""

import math

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.settings import Settings

BITS = 8
MESSAGE_OVERHEAD = 240
"""Bytes that the message's other fields, DDS, UDP and IP add to each message."""
FRAGMENT_OVERHEAD = 1.04
LINK_PRECISION = 0.01
LINK_FIELDS = "intensity,colour"
FEWEST_POINTS = 30
"""A frame is passed over if there is room for fewer points than this."""
FRAME_BURST = 1.0


def for_link(settings: Settings) -> Settings:
    """Returns the settings with which clouds are compressed for a topic."""
    return settings.changed(
        precision=settings.precision or LINK_PRECISION,
        keep_fields=settings.keep_fields or LINK_FIELDS,
        map_bytes=None,
        max_error=None,
        threads=1,  # Further threads would crowd out the frames.
    )


class Allowance:
    """A token bucket: the bytes that may be sent now. It saves up for at most `burst` seconds."""

    def __init__(self, burst: float) -> None:
        self._burst = burst
        self._bytes = 0.0
        self._time = -math.inf

    def left(self, bitrate: float, now: float) -> float:
        """Returns the bytes that are left, which are negative while a debt is being paid off."""
        earned = (now - self._time) * bitrate / BITS
        self._bytes = min(self._bytes + earned, self._burst * bitrate / BITS)
        self._time = now
        return self._bytes

    def spend(self, data: bytes) -> None:
        """Pays for a message with these data."""
        self._bytes -= FRAGMENT_OVERHEAD * len(data) + MESSAGE_OVERHEAD


class FrameSender:
    """Compresses reduced frames, with as many of their points as the bitrate leaves room for."""

    def __init__(self) -> None:
        self._allowance = Allowance(FRAME_BURST)
        self._bytes_a_point = 4.0

    def compress(
        self, frame: PointCloud, settings: Settings, bitrate: float | None, now: float
    ) -> tuple[bytes, int] | None:
        """Returns the data and how many points they hold, or None if the link has no room."""
        if bitrate:
            room = (self._allowance.left(bitrate, now) - MESSAGE_OVERHEAD) / FRAGMENT_OVERHEAD
            count = math.floor(room / self._bytes_a_point)
            if count < min(len(frame), FEWEST_POINTS):
                return None
            if count < len(frame):
                fewer = settings.changed(points=count, max_gap=None, cluster_fields=False)
                frame = pipeline.reduce(frame, fewer).cloud
        data = encode(frame, for_link(settings)).data
        if bitrate:
            self._allowance.spend(data)
        if len(frame) >= FEWEST_POINTS:
            self._bytes_a_point = len(data) / len(frame)
        return data, len(frame)
