"""Gathers one frame from each sensor, without letting a silent one hold up the others."""

import math
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.mapping.waiting import MOST_SENSORS, Sensor

USUAL_PERIOD = 0.1
LONGEST_PERIOD = 1.0
SILENT_PERIODS = 2.5
"""A sensor is no longer waited for once it has been silent for this many of its periods."""

Frame = TypeVar("Frame")


class _Heard(NamedTuple):
    time: float
    stamp: int
    period: float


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
        if sensor in self._group:
            yield self._close()
        last = self._heard.pop(sensor, None)
        step = (stamp - last.stamp) / SECOND if last else 0
        period = step if 0 < step <= LONGEST_PERIOD else last.period if last else USUAL_PERIOD
        self._heard[sensor] = _Heard(now, stamp, period)
        if len(self._heard) > MOST_SENSORS:
            del self._heard[next(iter(self._heard))]
        self._unheard.discard(sensor[0])
        self._group[sensor] = frame
        self._deadline = min(self._deadline, now + period)
        awaited = (heard for other, heard in self._heard.items() if other not in self._group)
        is_live = (not now - heard.time > SILENT_PERIODS * heard.period for heard in awaited)
        if not self._unheard and not any(is_live):
            yield self._close()

    def advance(self, now: float) -> Iterator[list[Frame]]:
        """Yields the open group, if its time is up."""
        if self._group and now >= self._deadline:
            yield self._close()

    def _close(self) -> list[Frame]:
        group, self._group = self._group, {}
        self._deadline = math.inf
        self._unheard.clear()
        return [group[sensor] for sensor in sorted(group)]
