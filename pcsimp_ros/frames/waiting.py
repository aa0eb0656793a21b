"""The frames that wait for their poses."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from pcsimp_ros.frames.frame import Frame, Sensor
from pcsimp_ros.poses.link import NoPoseError

MOST_WAITING_BYTES = 3 << 29
"""A sensor of 128 beams at 20 Hz needs most of this to wait for the default `pose_wait`."""
MOST_WAITING_FRAMES = 10_000
FULL_QUEUE = ", and the queue of frames that wait for poses is full"


class Line(Enum):
    """What a frame waits for its poses for."""

    JUDGE = auto()
    FRAMES = auto()
    MAP = auto()


class Consumer(NamedTuple):
    """Something that needs each frame's poses."""

    take: Callable[[Frame, bool], bool]
    """Is offered a frame, and told if this is its last chance. Returns False to have it wait, or
    raises NoPoseError."""
    on_drop: Callable[[Frame, str], None]


@dataclass
class _Entry:
    frame: Frame
    is_ended: bool = False
    """Whether its sensor's time has jumped back since, so that its poses will never come."""
    failed_at: int = -1
    """The revision of the pose buffer that lacked its pose."""


class WaitingFrames:
    """Each consumer has a line for each sensor, so that one without poses holds up no other."""

    def __init__(self) -> None:
        self._lines: dict[Line, dict[Sensor, deque[_Entry]]] = {line: {} for line in Line}
        self._lines_of: dict[Frame, int] = {}
        """How many lines each frame is in."""
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._lines_of)

    def add(self, frame: Frame, lines: list[Line]) -> None:
        """Puts a frame behind the others of its sensor, in each of these lines."""
        for line in lines:
            self._lines[line].setdefault(frame.sensor, deque()).append(_Entry(frame))
        if lines:
            self._lines_of[frame] = len(lines)
            self._bytes += frame.cloud.nbytes

    def end_wait(self, sensor: Sensor) -> None:
        """Makes the next attempt the last one for this sensor's frames."""
        for lines in self._lines.values():
            for entry in lines.get(sensor, ()):
                entry.is_ended = True

    def release(self, consumers: dict[Line, Consumer], revision: int, due: float) -> None:
        """Offers the frames, oldest first. One that came by `due` waits no longer."""
        overdue = self._overdue()
        for line, consumer in consumers.items():
            lines = self._lines[line]
            ready = dict(lines)
            while ready:
                sensor = min(ready, key=lambda each: ready[each][0].frame.arrival)
                entry = ready[sensor][0]
                is_cut_short = entry.frame in overdue
                is_last_chance = entry.is_ended or is_cut_short or entry.frame.arrival <= due
                must_wait = entry.failed_at == revision and not is_last_chance
                try:
                    must_wait = must_wait or not consumer.take(entry.frame, is_last_chance)
                except NoPoseError as error:
                    entry.failed_at = revision
                    must_wait = not (is_last_chance or error.final)
                    if not must_wait:
                        consumer.on_drop(entry.frame, f"{error}{FULL_QUEUE * is_cut_short}")
                finally:
                    if not must_wait:
                        self._remove_first(lines, sensor)
                if must_wait or sensor not in lines:
                    del ready[sensor]

    def _overdue(self) -> set[Frame]:
        """Returns the oldest frames, without which the queue would be within its limits."""
        overdue: set[Frame] = set()
        size = self._bytes
        for frame in self._lines_of:
            if size <= MOST_WAITING_BYTES and len(self) - len(overdue) <= MOST_WAITING_FRAMES:
                break
            overdue.add(frame)
            size -= frame.cloud.nbytes
        return overdue

    def _remove_first(self, lines: dict[Sensor, deque[_Entry]], sensor: Sensor) -> None:
        frame = lines[sensor].popleft().frame
        if not lines[sensor]:
            del lines[sensor]
        self._lines_of[frame] -= 1
        if not self._lines_of[frame]:
            del self._lines_of[frame]
            self._bytes -= frame.cloud.nbytes
