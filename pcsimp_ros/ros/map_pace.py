"""Decides when the map is next published. A late publication is better than a lost frame."""

import math

REST = 3.0
"""A publication is followed by a rest of this many times its own duration.

The duration is by the clock, so a large map or a busy machine gives the frames more room.
"""
SLIGHT_LAG = 0.3
PERIODS_WHILE_BEHIND = 3
"""While the map is more than SLIGHT_LAG seconds behind, it is published so many periods apart."""


class MapPace:
    """All times are seconds on one monotonic clock."""

    def __init__(self) -> None:
        self._started = -math.inf
        self._rested = -math.inf
        self._version = 0
        self._changed = -math.inf

    def is_due(self, now: float, version: int, period: float, lag: float) -> bool:
        """Returns whether this version may be published, while the map is `lag` seconds behind."""
        if version != self._version:
            self._version, self._changed = version, now
        periods = PERIODS_WHILE_BEHIND if lag > SLIGHT_LAG else 1
        have_frames_stopped = now - self._changed >= period
        is_rested = now >= self._rested or have_frames_stopped
        return is_rested and now >= self._started + periods * period

    def note(self, started: float, ended: float) -> None:
        """Records a publication."""
        self._started = started
        self._rested = ended + REST * (ended - started)
