"""The frames that wait between the executor and a worker thread."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pcsimp_ros.io.frame import Frame

MOST_FRAMES = 1000
CATCH_UP = 10
"""How many times its patience a worker gets to work off a burst."""


class Arrival(NamedTuple):
    frame: Frame
    time: float
    """On the monotonic clock."""
    topic: str = ""


class Backlog:
    """Bounded in bytes. An overloaded worker skips to each sensor's newest frame.

    It is overloaded when it is `patience` seconds behind and has long had no rest. A worker that is
    behind after a rest has only met a burst, such as DDS delivers after resending a frame.
    With no patience given nothing is dropped, and a full backlog holds up the sender.
    """

    def __init__(self, patience: float | None, drop: Callable[[int], None]) -> None:
        self._patience, self._drop = patience, drop
        self._most_bytes = 1 << 30 if patience is None else 1 << 27
        self._waiting: deque[Arrival] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._rested = time.monotonic()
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
            self._waiting.append(arrival)
            self._bytes += arrival.frame.rows.nbytes
            self._changed.notify_all()

    def take(self, timeout: float | None = None) -> Arrival | None:
        """Returns None after the timeout, or when the backlog is closed and empty."""
        with self._changed:
            if not self._waiting:
                self._changed.wait_for(lambda: self._waiting or self.closed, timeout)
                self._rested = time.monotonic()
            if not self._waiting:
                return None
            if self._patience and self._is_overloaded(self._patience):
                newest = {(a.topic, a.frame.header.frame_id): a for a in self._waiting}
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

    def _is_overloaded(self, patience: float) -> bool:
        now = time.monotonic()
        return now - self._waiting[0].time > patience and now - self._rested > CATCH_UP * patience

    def _pop(self) -> Arrival:
        self._bytes -= self._waiting[0].frame.rows.nbytes
        return self._waiting.popleft()
