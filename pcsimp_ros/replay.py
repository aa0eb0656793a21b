"""Runs a bag through the pipeline on every core, in order, with few frames in memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.answer import Answer, answer
from pcsimp_ros.frames.flow import FrameFlow, Placed, needs_poses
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
        self, bag: Bag, lidar: list[Topic], settings: Settings, *, compress: bool = False
    ) -> None:
        self._lidar = lidar
        self._compress = compress
        self._workers = settings.threads or cores()
        self._settings = settings.changed(threads=1)
        self._flow = FrameFlow(settings, [topic.name for topic in lidar], _leave_out)
        self._poses = None
        if needs_poses(settings):
            from pcsimp_ros.mapping.from_bag import BagPoses  # This loads the whole map.

            self._poses = BagPoses(bag, lidar, settings.pose_topic, self._flow.poses)
        self.topics = [*lidar, *(self._poses.topics if self._poses else ())]
        """The topics that `run` must be given."""
        self._queued: deque[Replayed] = deque()
        self._at_work = 0

    def run(self, messages: Iterable[Message]) -> Iterator[Replayed]:
        """Yields every message in its original order."""
        with ThreadPoolExecutor(self._workers) as pool:
            for message in messages:
                self._take(message)
                for group in self._flow.advance(message.time / SECOND):
                    self._start(group, pool)
                while self._is_oldest_due():
                    yield self._take_oldest()
            for group in self._flow.advance():
                self._start(group, pool)
            while self._queued:
                yield self._take_oldest()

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
                self._flow.add(cloud, message.time / SECOND, message.topic.name, step)
        elif self._poses and message.topic in self._poses.topics:
            with suppress(InputError):
                is_wanted = self._flow.fixed_frame.needs_odometry_topic
                self._poses.take(message, wants_odometry=is_wanted)

    def _start(self, group: list[Placed], pool: ThreadPoolExecutor) -> None:
        for frame in group:
            frame.token.is_waiting = False
        last: Replayed = max(group, key=lambda frame: frame.arrival).token

        def work() -> None:
            last.answer = answer(group, self._settings)
            is_one_already = last.message.topic.compression == FORMAT and not self._settings.merge
            if self._compress or is_one_already:
                last.compressed = encode(last.answer.reduced.cloud, self._settings).data

        if sum(len(frame.cloud) for frame in group) < FEWEST_POINTS_FOR_A_WORKER:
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


def _leave_out(reason: str, step: Replayed) -> None:
    step.unplaced, step.is_waiting = reason, False
