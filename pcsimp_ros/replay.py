"""Runs a bag through the pipeline on every core, in order, with few frames in memory."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.frame import CLOUD, Frame, read_frame
from pcsimp_ros.pipeline import Reduced, reduce_frame
from pcsimp_ros.settings import Settings, cores

_MOST_HELD = 256


@dataclass(frozen=True)
class Replayed:
    message: Message
    frame: Frame | None = None
    reduced: Reduced | None = None
    problem: str = ""
    """Why a LiDAR message could not be read."""


def output_name(topic: Topic) -> str:
    """A cloud is replaced on its own topic, and a scan gains a cloud beneath its name."""
    return f"{topic.name}/points" if topic.type != CLOUD else topic.name


def replay(
    messages: Iterable[Message], topics: Collection[Topic], settings: Settings
) -> Iterator[Replayed]:
    """Reduces the messages of `topics`, and passes on the rest."""
    workers, each = settings.threads or cores(), settings.changed(threads=1)

    def reduce(message: Message) -> Replayed:
        try:
            frame = read_frame(message.decode(), settings.max_message_points)
        except InputError as error:
            return Replayed(message, problem=str(error))
        return Replayed(message, frame, reduce_frame(frame, each))

    held: deque[Future[Replayed] | Replayed] = deque()
    busy = 0

    def release() -> Replayed:
        nonlocal busy
        entry = held.popleft()
        if isinstance(entry, Replayed):
            return entry
        busy -= 1
        return entry.result()

    with ThreadPoolExecutor(workers) as pool:
        for message in messages:
            if message.topic in topics:
                held.append(pool.submit(reduce, message))
                busy += 1
            else:
                held.append(Replayed(message))
            while held and (
                busy > 2 * workers or len(held) > _MOST_HELD or isinstance(held[0], Replayed)
            ):
                yield release()
        while held:
            yield release()
