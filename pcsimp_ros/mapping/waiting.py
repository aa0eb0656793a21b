"""The frames that wait for their poses."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Bools, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import Link, NoPoseError, Query
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

MOST_WAITING_BYTES = 1 << 30
"""A sensor of 128 beams at 20 Hz needs over half of this to wait for the default `pose_wait`."""
MOST_WAITING_FRAMES = 10_000
MOST_SENSORS = 256
"""Past this many frame ids, what is known of the one heard longest ago is forgotten."""
FULL_QUEUE = ", and the queue of frames that wait for poses is full"

Sensor = tuple[str, str]
"""A topic and a frame id."""


@dataclass
class WaitingFrame:
    """A frame that is prepared for the map, and when it came."""

    cloud: PointCloud
    sensor: Sensor
    arrival: float
    """When it came, in seconds on a steady clock."""
    revision: int
    """The revision of the pose buffer when it came."""
    previous_stamp: int
    """The stamp of its sensor's frame before it, or 0."""
    is_ended: bool = False
    """Whether its sensor's time has jumped back since, so that its poses will never come."""
    last_chance: bool = False
    """Whether it is dropped if its pose is not known now."""
    passes: Bools | None = None
    """Which points pass the filters, once those have run."""
    awaited: tuple[Link, int] | None = None
    """The link that lacked its pose at the last attempt, and that link's revision then."""

    def query(self, stamps: Ints | None = None) -> Query:
        """Returns the question for its poses at these stamps, or at its own."""
        stamps = np.array([self.cloud.header.stamp]) if stamps is None else stamps
        return Query(stamps, self.revision, self.last_chance)

    def box_from_cloud(self, poses: PoseBuffer, settings: Settings) -> Transform | None:
        """Returns the transform into the frame of the filters' boxes, if they need one."""
        frame = frame_name(settings.box_frame or settings.target_frame)
        if not (settings.crop_box or settings.self_box) or frame in ("", self.sensor[1]):
            return None
        return poses.lookup(frame, self.sensor[1], self.query())

    @property
    def is_worth_trying(self) -> bool:
        """Whether another attempt might end differently from the last."""
        return self.last_chance or not self.awaited or self.awaited[0].revision != self.awaited[1]


class WaitingFrames:
    """A bounded queue for each sensor, so that one without poses holds up no other."""

    def __init__(self, on_drop: Callable[[str], None]) -> None:
        self._on_drop = on_drop
        self._queues: dict[Sensor, deque[WaitingFrame]] = {}
        self._bytes = 0
        self._frames = 0

    def __len__(self) -> int:
        return self._frames

    def add(self, frame: WaitingFrame) -> None:
        """Queues a frame behind the others of its sensor."""
        self._queues.setdefault(frame.sensor, deque()).append(frame)
        self._bytes += frame.cloud.nbytes
        self._frames += 1

    def end_wait(self, sensor: Sensor) -> None:
        """Makes the next attempt the last one for this sensor's frames."""
        for frame in self._queues.get(sensor, ()):
            frame.is_ended = True

    def release(self, place: Callable[[WaitingFrame], None], due: float) -> None:
        """Offers the frames to `place`, oldest first. One that came by `due` waits no longer."""
        ready = {
            sensor: queue for sensor, queue in self._queues.items() if self._is_ready(queue, due)
        }
        while ready:
            queue = min(ready.values(), key=lambda queue: queue[0].arrival)
            frame = queue[0]
            if not self._is_ready(queue, due):  # The queue may no longer be full.
                del ready[frame.sensor]
                continue
            must_wait = False
            try:
                place(frame)
            except NoPoseError as error:
                must_wait = not (frame.last_chance or error.final)
                frame.awaited = (error.link, error.link.revision) if error.link else None
                if not must_wait:
                    is_cut_short = self._is_full() and not error.final
                    self._on_drop(f"{error}{FULL_QUEUE if is_cut_short else ''}")
            finally:
                if not must_wait:
                    self._remove(frame)
            if must_wait or not queue:
                del ready[frame.sensor]

    def _is_ready(self, queue: deque[WaitingFrame], due: float) -> bool:
        queue[0].last_chance = queue[0].is_ended or self._is_full() or queue[0].arrival <= due
        return queue[0].is_worth_trying

    def _is_full(self) -> bool:
        return self._bytes > MOST_WAITING_BYTES or self._frames > MOST_WAITING_FRAMES

    def oldest_arrival(self) -> float:
        """Returns when the frame that has waited longest came."""
        return min((queue[0].arrival for queue in self._queues.values()), default=math.inf)

    def _remove(self, frame: WaitingFrame) -> None:
        queue = self._queues[frame.sensor]
        queue.popleft()
        self._bytes -= frame.cloud.nbytes
        self._frames -= 1
        if not queue:
            del self._queues[frame.sensor]
