"""What the node has done and what is wrong with it, for /diagnostics and the log."""

import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any, NamedTuple

from pcsimp_ros.errors import describe

QUIET = 5.0
"""Seconds between log lines about one problem, and for which a problem stays in /diagnostics."""
MOST_TIMINGS = 1000
MILLISECONDS = 1000


class Cause(Enum):
    """Why a frame was dropped, as /diagnostics names it."""

    MALFORMED = "malformed"
    OVERLOAD = "overload"
    TRANSPORT = "transport"
    MAP_OVERLOAD = "map overload"
    NO_POSE = "no pose"
    ERROR = "error"


class Timing(NamedTuple):
    """The size of one frame before and after, and how many seconds it took."""

    points_in: int
    points_out: int
    processing: float
    latency: float


class _Totals(NamedTuple):
    time: float
    frames_in: int
    frames_out: int


class Health:
    """Counts frames and remembers recent problems. All the node's threads share it."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._lock = threading.Lock()
        self._frames_in = 0
        self._frames_out = 0
        self._drops: Counter[Cause] = Counter()
        self._problems: dict[str, tuple[float, str]] = {}
        self._last_logged: dict[str, float] = {}
        self._timings: deque[Timing] = deque(maxlen=MOST_TIMINGS)
        self._last_report = _Totals(time.monotonic(), 0, 0)

    def received(self) -> None:
        """Counts a frame that has come in."""
        with self._lock:
            self._frames_in += 1

    def answered(self, timing: Timing) -> None:
        """Counts a frame that has gone out."""
        with self._lock:
            self._frames_out += 1
            self._timings.append(timing)

    def dropped(self, cause: Cause, count: int, reason: str) -> None:
        """Counts dropped frames, and warns of them."""
        if count:
            with self._lock:
                self._drops[cause] += count
            self.warn(cause.value, reason)

    def warn(self, subject: str, text: str) -> None:
        """Puts a problem in /diagnostics, and logs it unless its subject was logged lately."""
        now = time.monotonic()
        with self._lock:
            self._problems[subject] = now, text
            if now - self._last_logged.get(subject, -QUIET) < QUIET:
                return
            self._last_logged[subject] = now
        self._logger.warning(text)

    @contextmanager
    def surviving(self, activity: str, frames: int = 0) -> Iterator[None]:
        """Reports an error, which costs so many frames, instead of letting it end a thread."""
        try:
            yield
        except Exception as error:
            with self._lock:
                self._drops[Cause.ERROR] += frames
            self.warn(activity, f"{activity} failed: {describe(error)}")

    def report(self) -> tuple[list[str], dict[str, str]]:
        """Returns recent problems and the figures. Rates and means are since the last report."""
        with self._lock:
            now = _Totals(time.monotonic(), self._frames_in, self._frames_out)
            problems = [text for when, text in self._problems.values() if now.time - when < QUIET]
            drops = self._drops.copy()
            timings = list(self._timings) or [Timing(0, 0, 0.0, 0.0)]
            self._timings.clear()
        then, self._last_report = self._last_report, now
        seconds = now.time - then.time
        points_in, points_out, processing, latency = map(
            statistics.fmean, zip(*timings, strict=True)
        )
        return problems, {
            "frames in": str(now.frames_in),
            "frames out": str(now.frames_out),
            "input rate (Hz)": f"{(now.frames_in - then.frames_in) / seconds:.1f}",
            "output rate (Hz)": f"{(now.frames_out - then.frames_out) / seconds:.1f}",
            "points in": f"{points_in:.0f}",
            "points out": f"{points_out:.0f}",
            "processing time (ms)": f"{processing * MILLISECONDS:.2f}",
            "latency (ms)": f"{latency * MILLISECONDS:.2f}",
            "worst latency (ms)": f"{max(t.latency for t in timings) * MILLISECONDS:.2f}",
            **{f"dropped: {cause.value}": str(drops[cause]) for cause in Cause},
        }
