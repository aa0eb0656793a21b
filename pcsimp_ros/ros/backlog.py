"""The frames that wait between the executor and a worker thread."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pcsimp_ros.io.frame import Frame

MOST_FRAMES = 1000
MOST_SENSORS = 64
LONGEST_HOLD_UP = 3.0
"""Seconds. Fast DDS resends a lost fragment within this time."""
CATCH_UP = 4
"""A worker that the sensors keep 80% busy needs this many times a hold-up to work it off."""


class Arrival(NamedTuple):
    frame: Frame
    time: float
    """On the monotonic clock."""
    topic: str = ""

    @property
    def sensor(self) -> tuple[str, str]:
        return self.topic, self.frame.header.frame_id


class Backlog:
    """Bounded in bytes. A worker that is `patience` seconds behind skips to each sensor's newest.

    Frames that were held up on their way come in a burst, which is no overload. A hold-up is added
    to the patience, and fades from it in the time that catching up should take.
    With no patience given nothing is dropped, and a full backlog holds up the sender.
    """

    def __init__(self, patience: float | None, drop: Callable[[int], None]) -> None:
        self._patience, self._drop = patience, drop
        self._most_bytes = 1 << 30 if patience is None else 1 << 29
        self._waiting: deque[Arrival] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._latest: dict[tuple[str, str], tuple[float, int]] = {}
        self._caught_up_by = 0.0
        self.closed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, arrival: Arrival) -> None:
        with self._changed:
            while not self.closed and (
                self._bytes > self._most_bytes or len(self._waiting) >= MOST_FRAMES
            ):
                if self._patience is None:
                    self._changed.wait()
                else:
                    self._pop()
                    self._drop(1)
            self._note_hold_up(arrival)
            self._waiting.append(arrival)
            self._bytes += arrival.frame.rows.nbytes
            self._changed.notify_all()

    def take(self, timeout: float | None = None) -> Arrival | None:
        """Returns None after the timeout, or when the backlog is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.closed, timeout)
            if not self._waiting:
                return None
            if self._patience and self._is_overloaded(self._patience):
                newest = {a.sensor: a for a in self._waiting}
                self._drop(len(self._waiting) - len(newest))
                self._waiting = deque(sorted(newest.values(), key=lambda a: a.time))
                self._bytes = sum(a.frame.rows.nbytes for a in self._waiting)
            self._changed.notify_all()
            return self._pop()

    def close(self, *, discard: bool = False) -> None:
        with self._changed:
            self.closed = True
            while discard and self._waiting:
                self._pop()
            self._changed.notify_all()

    def _note_hold_up(self, arrival: Arrival) -> None:
        """A frame was held up by as much as the wait for it exceeds the step in the stamps."""
        now, stamp = arrival.time, arrival.frame.header.stamp
        then, earlier = self._latest.pop(arrival.sensor, (now, stamp))
        self._latest[arrival.sensor] = now, stamp
        if len(self._latest) > MOST_SENSORS:
            del self._latest[next(iter(self._latest))]
        held = min(now - then - max(stamp - earlier, 0) / 1e9, LONGEST_HOLD_UP)
        self._caught_up_by = max(self._caught_up_by, now + CATCH_UP * held)

    def _is_overloaded(self, patience: float) -> bool:
        now = time.monotonic()
        return now - self._waiting[0].time > patience + max(self._caught_up_by - now, 0) / CATCH_UP

    def _pop(self) -> Arrival:
        self._bytes -= self._waiting[0].frame.rows.nbytes
        return self._waiting.popleft()
