"""Opens any bag: a rosbag2 folder or bare file, split or compressed, or a ROS 1 file."""

import dataclasses
import errno
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.io.bags import METADATA
from pcsimp_ros.io.bags.decompression import ZSTD_MAGIC, decompress, unpack_file
from pcsimp_ros.io.bags.folder import list_contents
from pcsimp_ros.io.bags.mcap_file import McapFile
from pcsimp_ros.io.bags.ros1 import Converter, convert_topic
from pcsimp_ros.io.bags.ros1_file import Ros1File
from pcsimp_ros.io.bags.sqlite_file import SqliteFile
from pcsimp_ros.io.bags.storage import Storage
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.compressed import COMPRESSED, FORMAT
from pcsimp_ros.io.messages import LIDAR_TYPES
from pcsimp_ros.io.other_types import remedy_for

_STORAGES: dict[str, type[Storage]] = {".bag": Ros1File, ".mcap": McapFile, ".db3": SqliteFile}
_REPAIR_TOOLS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MOST_LISTED_TOPICS = 8


class _DamageError(InputError):
    """A file's bytes are not those of its format."""


def _format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".zstd").removesuffix(".active")).suffix


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns any failure to read the file into one sentence with its cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own errors for damaged bytes.
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise InputError(
                f"there is no room to unpack {path} in {tempfile.gettempdir()}; free some there, "
                "or set TMPDIR to another folder"
            ) from error
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
        tool = _REPAIR_TOOLS.get(_format_of(path))
        repair = f", or repair it with {tool}" if tool else ""
        raise _DamageError(
            f"{path} is truncated, damaged or of another type than its name says "
            f"({brief(error)}); copy it again{repair}"
        ) from error


class Bag:
    """A recording, to be used as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == METADATA else path
        self.topics: list[Topic] = []
        self.lost: Counter[tuple[str, str]] = Counter()
        """How many messages have no ROS 2 form, by topic and cause."""
        self.uncopied: set[str] = set()
        """What the bag holds besides messages."""
        self._parts: list[tuple[Path, Storage]] = []
        self._routes: dict[Topic, tuple[Topic, Converter | None]] = {}
        with _reading(self.path):
            self.path.stat()
            contents = list_contents(self.path)
        self.warnings = contents.warnings
        """What the user should know of the bag's state."""
        self.custom_data = contents.custom_data
        """What the program that wrote the bag noted in its metadata."""
        with ExitStack() as stack:
            with _reading(self.path):
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in contents.files:
                self._open(file, scratch, is_last_of_many=file in contents.files[1:][-1:])
            self._stack = stack.pop_all()
        stored = [topic for _, part in self._parts for topic in part.topics.values()]
        for topic in stored:
            qos = contents.offered_qos.get(topic.name) or topic.qos
            self._add(dataclasses.replace(topic, qos=qos), topic)
        found = sum(topic.count for topic in stored)
        if contents.message_count not in (None, found):
            self.warnings.append(
                f"{self.path} holds {found:,} messages, but its {METADATA} says "
                f"{contents.message_count:,}; all that it holds are read"
            )

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _open(self, file: Path, scratch: Path, *, is_last_of_many: bool) -> None:
        try:
            with _reading(file):
                part = _open_storage(file, scratch)
        except _DamageError:
            if not is_last_of_many:
                raise
            self.warnings.append(f"{file}, the last part, is empty or unreadable, and is left out")
            return
        if part.is_cut:
            count = sum(topic.count for topic in part.topics.values())
            self.warnings.append(
                f"{file} was cut off; the {count:,} messages before the cut are read"
            )
        self.uncopied.update(part.uncopied)
        self._parts.append((file, part))

    def _add(self, topic: Topic, stored: Topic) -> None:
        convert = None
        if topic.serialization == "ros1":
            try:
                topic, convert = convert_topic(topic)
            except Exception:  # A flaw in a definition affects only its topic.
                self.lost[topic.name, f"the definition of {topic.type} is unusable"] += topic.count
                return
        elif topic.serialization != "cdr":
            self.lost[topic.name, f"it is encoded as {topic.serialization!r}"] += topic.count
            return
        known = next((t for t in self.topics if (t.name, t.type) == (topic.name, topic.type)), None)
        if known:
            known.count += topic.count
            known.qos = known.qos or topic.qos
        else:
            self.topics.append(topic)
        self._routes[stored] = known or topic, convert

    def messages(self, topics: Collection[Topic] | None = None) -> Iterator[Message]:
        """Yields the messages of these topics, or of all, in the order of recording."""
        wanted = set(self.topics if topics is None else topics)
        routes = {stored: route for stored, route in self._routes.items() if route[0] in wanted}
        for file, part in self._parts:
            ids = {id_ for id_, stored in part.topics.items() if stored in routes}
            with _reading(file):
                for stored, time, data, sent in part.messages(ids) if ids else ():
                    topic, convert = routes[stored]
                    if convert:
                        try:
                            data = bytes(convert(data))
                        except Exception:  # A flaw in a message affects only that message.
                            self.lost[topic.name, "its bytes do not match its definition"] += 1
                            continue
                    elif data.startswith(ZSTD_MAGIC):  # CDR starts with a zero byte.
                        data = decompress("zstd", data)
                    yield Message(topic, time, data, sent)

    def span(self) -> tuple[int, int] | None:
        """Returns the times of the first message and the last, or None if there are none."""
        times = []
        for file, part in self._parts:
            with _reading(file):
                times += [message.time for message in part.messages(part.topics.keys())]
        return (min(times), max(times)) if times else None

    def find(self, name: str, types: Collection[str]) -> Topic:
        """Returns the topic of this name, with or without its leading slash."""
        usable = [topic for topic in self.topics if topic.type in types]
        for topic in usable:
            if topic.name.lstrip("/") == name.lstrip("/"):
                return topic
        for topic in self.topics:
            remedy = remedy_for(topic.type)
            if remedy and topic.name.lstrip("/") == name.lstrip("/"):
                raise InputError(f"{topic.name} carries {topic.type}; {remedy}, and record that")
        kinds = " or ".join(msgtype.rpartition("/")[2] for msgtype in types)
        others = f"use one of {', '.join(t.name for t in usable)}" if usable else "it has none"
        raise InputError(f"{self.path} has no {kinds} topic {name}; {others}")

    def is_lidar(self, topic: Topic) -> bool:
        """Returns whether the topic has clouds or scans that can be read."""
        if topic.type != COMPRESSED:
            return topic.type in LIDAR_TYPES
        with suppress(InputError):
            return any(m.decode().format == FORMAT for m in islice(self.messages([topic]), 1))
        return False

    def lidar_topics(self, names: Sequence[str] = ()) -> list[Topic]:
        """Returns the named topics, or every cloud and scan topic."""
        found = list(dict.fromkeys(self.find(name, LIDAR_TYPES) for name in names))
        found = found or [topic for topic in self.topics if self.is_lidar(topic)]
        if not any(topic.count and self.is_lidar(topic) for topic in found):
            held = [topic for topic in self.topics if topic.count]
            listed = ", ".join(f"{t.name} ({t.type})" for t in held[:_MOST_LISTED_TOPICS])
            remedy = remedy_for(*(topic.type for topic in held))
            advice = f"{remedy}, and record that" if remedy else "record the LiDAR driver's output"
            raise InputError(
                f"{self.path} has no PointCloud2 or LaserScan messages, only "
                f"{listed or 'nothing'}; {advice}"
            )
        return found

    def main_topic(self, name: str | None) -> Topic:
        """Returns the named LiDAR topic, or the one with most data, going by its first message."""

        def weight(topic: Topic) -> int:
            return topic.count * next((len(m.data) for m in self.messages([topic])), 0)

        return max(self.lidar_topics([name] if name else []), key=weight)


def _open_storage(file: Path, scratch: Path) -> Storage:
    if file.stat().st_size == 0:
        raise EOFError("it is empty")
    storage = _STORAGES.get(_format_of(file))
    if storage is None:
        raise InputError("it is not a bag; name a rosbag2 folder, or a .mcap, .db3 or .bag")
    if file.suffix.lower() == ".zstd":
        unpacked = Path(tempfile.mkdtemp(dir=scratch), file.stem)
        unpack_file(file, unpacked)
        file = unpacked
    part = storage(file, scratch)
    if part.is_cut and not any(topic.count for topic in part.topics.values()):
        raise EOFError("it ends before its first whole message")
    return part
