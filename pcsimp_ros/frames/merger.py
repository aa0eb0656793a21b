"""Gathers one frame from each sensor, without letting a silent one hold up the others."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.frame import MOST_SENSORS, Sensor

USUAL_PERIOD = 0.1
LONGEST_PERIOD = 5.0
SILENT_PERIODS = 2.5
"""A sensor is no longer waited for once it has been silent for this many of its periods."""
TIMED_STEPS = 5
"""A sensor's period is the median of so many steps in its stamps, so a lost frame leaves it be."""
LATER_ROUND = 0.75
"""A frame starts a new group if it is this share of a period newer than all in the open one."""

Frame = TypeVar("Frame")


class _Heard(NamedTuple):
    time: float
    stamp: int
    steps: tuple[float, ...]

    @property
    def period(self) -> float:
        return statistics.median_low(self.steps or [USUAL_PERIOD])


class Merger(Generic[Frame]):
    """A group closes when all live sensors are in it, or a period after its first frame came."""

    def __init__(self, topics: Sequence[str]) -> None:
        self._unheard = set(topics)
        """The first group waits for these as well."""
        self._heard: dict[Sensor, _Heard] = {}
        self._group: dict[Sensor, Frame] = {}
        self._deadline = math.inf

    def __len__(self) -> int:
        return len(self._group)

    def add(self, sensor: Sensor, frame: Frame, stamp: int, now: float) -> Iterator[list[Frame]]:
        """Takes a frame, and yields the groups that it closes."""
        last = self._heard.pop(sensor, _Heard(now, stamp, ()))
        step = (stamp - last.stamp) / SECOND
        steps = (*last.steps, step) if 0 < step <= LONGEST_PERIOD else last.steps
        heard = _Heard(now, stamp, steps[-TIMED_STEPS:])
        if sensor in self._group or self._is_of_a_later_round(heard):
            yield self._close()
        self._heard[sensor] = heard
        if len(self._heard) > MOST_SENSORS:
            del self._heard[next(iter(self._heard))]
        self._unheard.discard(sensor[0])
        self._group[sensor] = frame
        self._deadline = min(self._deadline, now + heard.period)
        awaited = (each for other, each in self._heard.items() if other not in self._group)
        is_live = (not now - each.time > SILENT_PERIODS * each.period for each in awaited)
        if not self._unheard and not any(is_live):
            yield self._close()

    def advance(self, now: float) -> Iterator[list[Frame]]:
        """Yields the open group, if its time is up."""
        if self._group and now >= self._deadline:
            yield self._close()

    def _is_of_a_later_round(self, heard: _Heard) -> bool:
        """Without this, one lost frame would leave the sensors a frame apart for good."""
        members = [each for sensor, each in self._heard.items() if sensor in self._group]
        lead = (heard.stamp - max((each.stamp for each in members), default=heard.stamp)) / SECOND
        period = max(each.period for each in (heard, *members))
        # Stamps that lie further apart than any period are on different clocks.
        return LATER_ROUND * period <= lead <= LONGEST_PERIOD

    def _close(self) -> list[Frame]:
        group, self._group = self._group, {}
        self._deadline = math.inf
        self._unheard.clear()
        return [group[sensor] for sensor in sorted(group)]
