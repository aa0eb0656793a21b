"""Decides when the map's topics that have no subscriber are renewed.

They are latched, so a program that subscribes later gets the last message at once. But the grid of
a large map takes seconds to draw, and a robot that drives would spend most of a core on it.
"""

import math
from collections.abc import Hashable

BRIEF_WORK = 0.5
"""Seconds. While the topics take less than this to make, they are renewed as the others are."""
TIME_SHARE = 0.1
"""Longer work gets this share of the time."""


class UnheardTopics:
    """They are also renewed once the robot or its frames stop, as before a grid is saved."""

    def __init__(self) -> None:
        self._due_at = -math.inf
        self._last_version = -1
        self._last_route: Hashable = None
        self._renewed_route: Hashable = None

    def are_due(self, now: float, route: Hashable, version: int) -> bool:
        """Is asked once a period. `route` is anything that changes whenever the robot moves."""
        has_stopped = route == self._last_route
        have_frames_ended = version == self._last_version
        self._last_route, self._last_version = route, version
        has_just_stopped = has_stopped and route != self._renewed_route
        is_due = now >= self._due_at or has_just_stopped or have_frames_ended
        if is_due:
            self._renewed_route = route
        return is_due

    def were_renewed(self, started: float, ended: float) -> None:
        """Notes how long the work took."""
        seconds = ended - started
        self._due_at = started + seconds / TIME_SHARE if seconds > BRIEF_WORK else -math.inf
