"""The frames that wait between the reader and a worker thread."""

import statistics
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud

MOST_FRAMES = 1000
MOST_BYTES = 512 << 20
MOST_BYTES_IF_LOSSLESS = 1024 << 20
FRAME_OVERHEAD = 4096
"""The bytes that a frame is taken to need besides its points."""
MOST_SENSORS = 64
LONGEST_HOLD_UP = 3.0
"""Seconds. Fast DDS resends a lost fragment within this time."""
CATCH_UP = 4
"""A worker that the sensors keep 80% busy needs this many times a hold-up to work it off."""
TIMED_FRAMES = 32
"""A worker's pace is the median over this many frames of the time until it asks for the next."""


class Arrival(NamedTuple):
    """A frame whose poses are known, and when they were."""

    cloud: PointCloud
    time: float
    """Seconds on the monotonic clock."""
    topic: str = ""
    work: Any = None
    """What the front end has made of the frame."""

    @property
    def sensor(self) -> tuple[str, str]:
        """The topic and the frame id, which together tell one sensor from another."""
        return self.topic, self.cloud.header.frame_id

    @property
    def size(self) -> int:
        """About how many bytes the frame takes."""
        return self.cloud.nbytes + FRAME_OVERHEAD


class Backlog:
    """A bounded queue. A worker over `max_delay` behind skips frames.

    It skips to each sensor's newest frame or, with `skips_evenly`, every second one.
    Frames that were held up on their way come in a burst, which is no overload. A hold-up is
    therefore added to the delay that is allowed, and fades from it as the worker should catch up.
    Nor is it overload if the worker has stalled once, and can catch up within `max_delay`.
    If `max_delay` is None, nothing is dropped, and the caller must heed `has_room`.
    """

    def __init__(
        self, max_delay: float | None, on_drop: Callable[[int], None], *, skips_evenly: bool = False
    ) -> None:
        self._skips_evenly = skips_evenly
        self._max_delay = max_delay
        self._on_drop = on_drop
        self._waiting: deque[Arrival] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._latest: dict[tuple[str, str], tuple[float, int]] = {}
        """When each sensor's last frame came, and its stamp."""
        self._caught_up_by = 0.0
        self._last_taken: float | None = None
        self._paces: deque[float] = deque(maxlen=TIMED_FRAMES)
        self.closed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def has_room(self) -> bool:
        """Returns whether another frame may be put in. A backlog that may drop makes its room."""
        return self._max_delay is not None or self._bytes <= MOST_BYTES_IF_LOSSLESS

    def put(self, arrival: Arrival) -> None:
        """Adds a frame. If the backlog is full and may drop frames, it makes room."""
        with self._changed:
            if self._max_delay is not None:
                self._make_room()
            self._note_hold_up(arrival)
            self._waiting.append(arrival)
            self._bytes += arrival.size
            self._changed.notify_all()

    def take(self, timeout: float | None = None) -> Arrival | None:
        """Returns the next frame, or None after the timeout or once the backlog is closed."""
        with self._changed:
            if self._last_taken is not None:
                self._paces.append(time.monotonic() - self._last_taken)
                self._last_taken = None
            self._changed.wait_for(lambda: self._waiting or self.closed, timeout)
            if not self._waiting:
                return None
            if self._max_delay and self._is_overloaded(self._max_delay):
                self._skip()
            self._last_taken = time.monotonic()
            return self._pop()

    def shorten_delay(self, max_delay: float) -> None:
        """Allows no more than this delay from now on, unless nothing may be dropped."""
        with self._changed:
            if self._max_delay is not None:
                self._max_delay = min(self._max_delay, max_delay)

    def close(self) -> None:
        """Discards the waiting frames, and releases every thread that waits on the backlog."""
        with self._changed:
            self.closed = True
            while self._waiting:
                self._pop()
            self._changed.notify_all()

    def _make_room(self) -> None:
        if self._skips_evenly and self._is_full():
            self._skip()
        while self._is_full():
            self._pop()
            self._on_drop(1)

    def _is_full(self) -> bool:
        return self._bytes > MOST_BYTES or len(self._waiting) >= MOST_FRAMES

    def _note_hold_up(self, arrival: Arrival) -> None:
        """A frame was held up by as much as the wait for it exceeds the step in the stamps."""
        now, stamp = arrival.time, arrival.cloud.header.stamp
        previous_time, previous_stamp = self._latest.pop(arrival.sensor, (now, stamp))
        self._latest[arrival.sensor] = now, stamp
        if len(self._latest) > MOST_SENSORS:
            del self._latest[next(iter(self._latest))]
        expected_wait = max(stamp - previous_stamp, 0) / SECOND
        hold_up = min(now - previous_time - expected_wait, LONGEST_HOLD_UP)
        self._caught_up_by = max(self._caught_up_by, now + CATCH_UP * hold_up)

    def _is_overloaded(self, max_delay: float) -> bool:
        now = time.monotonic()
        excused = max(self._caught_up_by - now, 0) / CATCH_UP
        if now - self._waiting[0].time <= max_delay + excused:
            return False
        usual = statistics.median(self._paces or [max_delay])
        return len(self._waiting) * usual > max_delay

    def _skip(self) -> None:
        by_sensor: dict[tuple[str, str], list[Arrival]] = defaultdict(list)
        for arrival in self._waiting:
            by_sensor[arrival.sensor].append(arrival)
        kept: list[Arrival] = []
        for frames in by_sensor.values():
            kept += frames[::2] if self._skips_evenly else frames[-1:]
        self._on_drop(len(self._waiting) - len(kept))
        self._waiting = deque(sorted(kept, key=lambda arrival: arrival.time))
        self._bytes = sum(arrival.size for arrival in self._waiting)

    def _pop(self) -> Arrival:
        arrival = self._waiting.popleft()
        self._bytes -= arrival.size
        return arrival
