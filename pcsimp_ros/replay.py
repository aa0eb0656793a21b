"""Runs a bag through the pipeline on every core, in order, with few frames in memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.answer import Answer, Groups, answer
from pcsimp_ros.frames.bag_poses import BagPoses
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.frames.placing import Placed, needs_poses
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.compressed import FORMAT
from pcsimp_ros.io.messages import CLOUD_TYPES
from pcsimp_ros.settings import Settings, cores

MERGED_TOPIC = "/pcsimp/points"
MOST_QUEUED_MESSAGES = 256
QUEUED_FRAMES_A_WORKER = 3
FEWEST_POINTS_FOR_A_WORKER = 3000
"""A smaller frame spends its time in Python, where threads only hold each other up."""


@dataclass
class Replayed:
    """A message of the bag, and what became of it if it was a frame to be reduced.

    Of frames that are merged, the last has the answer.
    """

    message: Message
    answer: Answer | None = None
    compressed: bytes = b""
    """The reduced cloud as a .pcsimp file, if that was asked for or if the input was one."""
    unread: str = ""
    """Why a LiDAR message could not be read."""
    unplaced: str = ""
    """Why tf could not place it."""
    is_waiting: bool = False
    work: Future[None] | None = None


def output_name(topic: Topic, settings: Settings, *, is_compressed: bool = False) -> str:
    """Returns the topic of the reduced clouds: a cloud's own, or one beneath its name."""
    if settings.merge:
        return f"{MERGED_TOPIC}/compressed" if is_compressed else MERGED_TOPIC
    if topic.compression == FORMAT:
        return topic.name
    name = topic.plain_name if topic.type in CLOUD_TYPES else f"{topic.name}/points"
    return f"{name}/compressed" if is_compressed else name


class Replay:
    """Reduces the messages of some LiDAR topics, and passes on the rest."""

    def __init__(
        self,
        bag: Bag,
        lidar: list[Topic],
        settings: Settings,
        *,
        compress: bool = False,
        for_scans: bool = False,
    ) -> None:
        """With `for_scans`, tf is read in any case, since it says whether a sensor is level."""
        self._lidar = lidar
        self._compress = compress
        self._workers = settings.threads or cores()
        self._settings = settings.changed(threads=1)
        self._placed: list[Placed] = []
        self._front_end = FrontEnd(self._settings, frames=Output(self._placed.append, _leave_out))
        self._groups = Groups(settings, [topic.name for topic in lidar])
        self._poses = None
        if needs_poses(settings):
            self._poses = BagPoses(bag, lidar, self._front_end)
        elif for_scans:
            with suppress(InputError):  # The bag may have the trees of several robots.
                self._poses = BagPoses(bag, lidar, self._front_end)
        self.topics = [*lidar, *(self._poses.topics if self._poses else ())]
        """The topics that `run` must be given."""
        self._queued: deque[Replayed] = deque()
        self._at_work = 0

    def run(self, messages: Iterable[Message]) -> Iterator[Replayed]:
        """Yields every message in its original order."""
        with ThreadPoolExecutor(self._workers) as pool:
            for message in messages:
                self._take(message)
                self._advance(message.time / SECOND, pool)
                while self._is_oldest_due():
                    yield self._take_oldest()
            self._advance(math.inf, pool)
            while self._queued:
                yield self._take_oldest()

    def _advance(self, now: float, pool: ThreadPoolExecutor) -> None:
        self._front_end.advance(now)
        for group in self._groups.advance(self._placed, now):
            self._start(group, pool)
        self._placed.clear()

    def _take(self, message: Message) -> None:
        step = Replayed(message)
        self._queued.append(step)
        if message.topic in self._lidar:
            try:
                cloud = message.read_cloud(self._settings.max_message_points)
            except InputError as error:
                step.unread = str(error)
            else:
                step.is_waiting = True
                topic, arrival = message.topic.name, message.time / SECOND
                self._front_end.add(Frame(cloud, topic, arrival, self._settings, step))
        elif self._poses and message.topic in self._poses.topics:
            with suppress(InputError):
                self._poses.take(message)

    def _start(self, group: list[Placed], pool: ThreadPoolExecutor) -> None:
        frames = [placed.frame for placed in group]
        for frame in frames:
            frame.token.is_waiting = False
        last: Replayed = max(frames, key=lambda frame: frame.arrival).token

        def work() -> None:
            last.answer = answer(group, self._settings)
            is_one_already = last.message.topic.compression == FORMAT and not self._settings.merge
            if self._compress or is_one_already:
                last.compressed = encode(last.answer.reduced.cloud, self._settings).data

        if sum(len(frame.cloud) for frame in frames) < FEWEST_POINTS_FOR_A_WORKER:
            work()
            return
        last.work = pool.submit(work)
        self._at_work += 1

    def _is_oldest_due(self) -> bool:
        if not self._queued or self._queued[0].is_waiting:
            return False
        is_busy = self._at_work > QUEUED_FRAMES_A_WORKER * self._workers
        return not self._queued[0].work or is_busy or len(self._queued) > MOST_QUEUED_MESSAGES

    def _take_oldest(self) -> Replayed:
        step = self._queued.popleft()
        if step.work:
            step.work.result()
            self._at_work -= 1
        return step


def _leave_out(frame: Frame, reason: str) -> None:
    step: Replayed = frame.token
    step.unplaced, step.is_waiting = reason, False
