"""The frames that wait for their poses."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pcsimp_ros.mapping.sweep import Sweep
from pcsimp_ros.poses.link import NoPoseError

MOST_WAITING_POINTS = 8_000_000
MOST_WAITING_FRAMES = 10_000

Sensor = tuple[str, str]
"""A topic and a frame id."""


@dataclass
class WaitingFrame:
    sweep: Sweep
    sensor: Sensor
    arrival: float
    """When it came, in seconds on a steady clock."""
    revision: int
    """The revision of the pose buffer when it came."""
    last_chance: bool = False
    """Whether it is dropped if its pose is not known now."""


class WaitingFrames:
    """A bounded queue for each sensor, so that one without poses holds up no other."""

    def __init__(self, on_drop: Callable[[str], None]) -> None:
        self._on_drop = on_drop
        self._queues: dict[Sensor, deque[WaitingFrame]] = {}
        self._points = 0
        self._frames = 0

    def __len__(self) -> int:
        return self._frames

    def add(self, frame: WaitingFrame) -> None:
        """Queues a frame behind the others of its sensor."""
        self._queues.setdefault(frame.sensor, deque()).append(frame)
        self._points += len(frame.sweep.xyz)
        self._frames += 1

    def end_wait(self, sensor: Sensor) -> None:
        """Makes the next attempt the last one for this sensor's frames."""
        for frame in self._queues.get(sensor, ()):
            frame.last_chance = True

    def release(self, place: Callable[[WaitingFrame], None], due: float) -> None:
        """Offers the frames to `place`, oldest first. One that came by `due` waits no longer."""
        ready = dict(self._queues)
        while ready:
            queue = min(ready.values(), key=lambda queue: queue[0].arrival)
            frame = queue[0]
            is_full = self._points > MOST_WAITING_POINTS or self._frames > MOST_WAITING_FRAMES
            frame.last_chance |= is_full or frame.arrival <= due
            must_wait = False
            try:
                place(frame)
            except NoPoseError as error:
                must_wait = not (frame.last_chance or error.final)
                if not must_wait:
                    self._on_drop(str(error))
            finally:
                if not must_wait:
                    self._remove(frame)
            if must_wait or not queue:
                del ready[frame.sensor]

    def _remove(self, frame: WaitingFrame) -> None:
        queue = self._queues[frame.sensor]
        queue.popleft()
        self._points -= len(frame.sweep.xyz)
        self._frames -= 1
        if not queue:
            del self._queues[frame.sensor]
