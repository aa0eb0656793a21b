"""What the node has done and what is wrong with it, for /diagnostics and the log."""

import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pcsimp_ros.errors import PcsimpError

MALFORMED, OVERLOAD, TRANSPORT = "malformed", "overload", "transport"
MAP_OVERLOAD, NO_POSE, FAILED = "map overload", "no pose", "error"
CAUSES = (MALFORMED, OVERLOAD, TRANSPORT, MAP_OVERLOAD, NO_POSE, FAILED)
QUIET = 5.0
"""Seconds between log lines about one problem, and for which a problem stays in /diagnostics."""


class Health:
    """Shared by all the node's threads."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._problems: dict[str, tuple[float, str]] = {}
        self._logged: dict[str, float] = {}
        self._answers: deque[tuple[int, int, float, float]] = deque(maxlen=1000)
        self._reported = time.monotonic(), 0, 0

    def received(self) -> None:
        with self._lock:
            self._counts["in"] += 1

    def answered(self, points_in: int, points_out: int, work: float, latency: float) -> None:
        with self._lock:
            self._counts["out"] += 1
            self._answers.append((points_in, points_out, work, latency))

    def dropped(self, cause: str, count: int, why: str) -> None:
        if count:
            with self._lock:
                self._counts[cause] += count
            self.warn(cause, why)

    def warn(self, subject: str, text: str) -> None:
        now = time.monotonic()
        with self._lock:
            self._problems[subject] = now, text
            if now - self._logged.get(subject, -QUIET) < QUIET:
                return
            self._logged[subject] = now
        self._logger.warning(text)

    @contextmanager
    def surviving(self, doing: str, frames: int = 0) -> Iterator[None]:
        """Reports an error instead of letting it end a thread."""
        try:
            yield
        except Exception as error:
            detail = str(error) if isinstance(error, PcsimpError) else repr(error)
            with self._lock:
                self._counts[FAILED] += frames
            self.warn(doing, f"{doing} failed: {detail}")

    def report(self) -> tuple[list[str], dict[str, str]]:
        """Recent problems, and the figures. Rates and means are since the last report."""
        now = time.monotonic()
        with self._lock:
            problems = [text for when, text in self._problems.values() if now - when < QUIET]
            counts, answers = self._counts.copy(), list(self._answers)
            self._answers.clear()
        then, frames_in, frames_out = self._reported
        self._reported = now, counts["in"], counts["out"]
        means = [statistics.fmean(column) for column in zip(*answers, strict=True)] or [0] * 4
        return problems, {
            "frames in": str(counts["in"]),
            "frames out": str(counts["out"]),
            "input rate (Hz)": f"{(counts['in'] - frames_in) / (now - then):.1f}",
            "output rate (Hz)": f"{(counts['out'] - frames_out) / (now - then):.1f}",
            "points in": f"{means[0]:.0f}",
            "points out": f"{means[1]:.0f}",
            "processing time (ms)": f"{means[2] * 1e3:.2f}",
            "latency (ms)": f"{means[3] * 1e3:.2f}",
            "worst latency (ms)": f"{max((a[3] for a in answers), default=0) * 1e3:.2f}",
            **{f"dropped: {cause}": str(counts[cause]) for cause in CAUSES},
        }
