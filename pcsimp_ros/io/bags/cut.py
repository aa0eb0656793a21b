"""The part of a recording that is to be read."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import SettingError

LATEST_TIME = 2**63 - 1
"""No bag holds a later time than this, in nanoseconds."""


class Window(NamedTuple):
    """The times of recording from `start` up to, but not including, `end`, in nanoseconds."""

    start: int = -LATEST_TIME
    end: int = LATEST_TIME

    def holds(self, time: int) -> bool:
        """Returns whether the time lies within the window."""
        return self.start <= time < self.end

    def widened(self, margin: int) -> "Window":
        """Returns the window with so many more nanoseconds at either end."""
        return Window(max(self.start - margin, -LATEST_TIME), min(self.end + margin, LATEST_TIME))


ALL_TIME = Window()


@dataclass(frozen=True)
class Cut:
    """So many seconds of a bag, counted from its first message. No duration means all the rest."""

    start: float = 0
    duration: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.start, Real) and 0 <= self.start < math.inf):
            raise SettingError(f"start must be 0 or more seconds, not {self.start!r}")
        duration = self.duration
        if duration is not None and not (isinstance(duration, Real) and 0 < duration < math.inf):
            raise SettingError(f"duration must be more than 0 seconds, not {duration!r}")

    def window(self, first_time: int) -> Window:
        """Returns the cut's times in a bag whose first message was recorded at this time."""
        start = _later(first_time, self.start)
        return Window(start, LATEST_TIME if self.duration is None else _later(start, self.duration))


WHOLE = Cut()


def _later(time: int, seconds: float) -> int:
    return min(time + round(min(float(seconds) * SECOND, LATEST_TIME)), LATEST_TIME)
