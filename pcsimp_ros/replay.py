"""Runs a bag through the pipeline on every core, in order, with few frames in memory."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.io.messages import CLOUD_TYPES
from pcsimp_ros.settings import Settings, cores

MOST_QUEUED_MESSAGES = 256
QUEUED_FRAMES_A_WORKER = 2


@dataclass(frozen=True)
class Replayed:
    """A message of the bag, and what became of it if it was a frame to be reduced."""

    message: Message
    cloud: PointCloud | None = None
    reduced: pipeline.Reduced | None = None
    compressed: bytes = b""
    """The reduced cloud as a .pcsimp file, if that was asked for or if the input was one."""
    problem: str = ""
    """Why a LiDAR message could not be read."""


def output_name(topic: Topic, *, is_compressed: bool = False) -> str:
    """Returns the topic of the reduced clouds: a cloud's own, or one beneath its name."""
    name = topic.name if topic.type in CLOUD_TYPES else f"{topic.name}/points"
    return f"{name}/compressed" if is_compressed and topic.type != COMPRESSED else name


def replay(
    messages: Iterable[Message],
    topics: Collection[Topic],
    settings: Settings,
    *,
    compress: bool = False,
) -> Iterator[Replayed]:
    """Reduces the messages of `topics` and passes on the rest, all in their original order."""
    workers = settings.threads or cores()
    on_one_thread = settings.changed(threads=1)
    queued: deque[Future[Replayed] | Replayed] = deque()
    queued_frames = 0

    def take_oldest() -> Replayed:
        nonlocal queued_frames
        entry = queued.popleft()
        if isinstance(entry, Replayed):
            return entry
        queued_frames -= 1
        return entry.result()

    def is_full() -> bool:
        return (
            queued_frames > QUEUED_FRAMES_A_WORKER * workers or len(queued) > MOST_QUEUED_MESSAGES
        )

    with ThreadPoolExecutor(workers) as pool:
        for message in messages:
            if message.topic in topics:
                queued.append(pool.submit(_reduce, message, on_one_thread, compress=compress))
                queued_frames += 1
            else:
                queued.append(Replayed(message))
            while queued and (is_full() or isinstance(queued[0], Replayed)):
                yield take_oldest()
        while queued:
            yield take_oldest()


def _reduce(message: Message, settings: Settings, *, compress: bool) -> Replayed:
    try:
        cloud = message.read_cloud(settings.max_message_points)
    except InputError as error:
        return Replayed(message, problem=str(error))
    reduced = pipeline.reduce(cloud, settings)
    if compress or message.topic.type == COMPRESSED:
        return Replayed(message, cloud, reduced, encode(reduced.cloud, settings).data)
    return Replayed(message, cloud, reduced)
