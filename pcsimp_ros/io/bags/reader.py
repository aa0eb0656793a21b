"""Opens any bag: a rosbag2 folder or bare file, split or compressed, or a ROS 1 file."""

import dataclasses
import errno
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.io.bags import METADATA
from pcsimp_ros.io.bags.cut import ALL_TIME, WHOLE, Cut, Window
from pcsimp_ros.io.bags.decompression import ZSTD_MAGIC, decompress, unpack_file
from pcsimp_ros.io.bags.folder import Contents, list_contents
from pcsimp_ros.io.bags.mcap_file import McapFile
from pcsimp_ros.io.bags.ros1 import Converter, convert_topic
from pcsimp_ros.io.bags.ros1_file import Ros1File
from pcsimp_ros.io.bags.sqlite_file import SqliteFile
from pcsimp_ros.io.bags.static_transforms import moved_into
from pcsimp_ros.io.bags.storage import Storage
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.twins import find_twins
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.io.failed_import import import_failure
from pcsimp_ros.io.messages import LIDAR_TYPES
from pcsimp_ros.io.other_types import remedy_for

_STORAGES: dict[str, type[Storage]] = {".bag": Ros1File, ".mcap": McapFile, ".db3": SqliteFile}
_REPAIR_TOOLS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MOST_LISTED_TOPICS = 8
_MOST_CAUSES = 20
"""Lost messages are counted under this many causes, so that memory stays level."""
_MOST_TRIED_FOR_FORMAT = 10
POSE_MARGIN = 2 * SECOND
"""A frame's pose is interpolated between samples that lie within this time of it."""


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
    except ImportError as error:
        raise import_failure(error) from error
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
    """A recording, or a cut of one, to be used as a context manager.

    A cut has the messages that were recorded within it, and the static transforms. Its topics
    count only those. The topics whose types are in `pose_types` reach POSE_MARGIN further at either
    end, so that the first and the last frame can be placed.
    """

    def __init__(self, path: Path, cut: Cut = WHOLE, pose_types: Collection[str] = ()) -> None:
        self.path = path.parent if path.name == METADATA else path
        self.topics: list[Topic] = []
        self.lost: Counter[tuple[str, str]] = Counter()
        """How many messages could not be converted, by topic and cause."""
        self.uncopied: set[str] = set()
        """What the bag holds besides messages."""
        self._parts: list[tuple[Path, Storage]] = []
        self._routes: dict[Topic, tuple[Topic, Converter | None]] = {}
        self._window = ALL_TIME
        self._pose_types = pose_types
        self._static_before: list[Message] = []
        self._static_after: list[Message] = []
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
            self._list_topics(contents)
            if cut != WHOLE:
                self._cut(cut)
            self._stack = stack.pop_all()

    def _list_topics(self, contents: Contents) -> None:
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
        for topic in self.topics:
            if topic.type == COMPRESSED:
                topic.compression = self._compression_of(topic)

    def _compression_of(self, topic: Topic) -> str:
        with suppress(InputError):
            for message in islice(self._read([topic], ALL_TIME), _MOST_TRIED_FOR_FORMAT):
                with suppress(InputError):
                    return str(message.decode().format)
        return ""

    def _cut(self, cut: Cut) -> None:
        first = next(self._read(self.topics, ALL_TIME), None)
        self._window = cut.window(first.time if first else 0)
        static = self._read([topic for topic in self.topics if topic.is_static_tf], ALL_TIME)
        self._static_before, self._static_after = moved_into(self._window, static)
        counts: Counter[Topic] = Counter()
        is_empty = True
        for message in self._read(self.topics, self._window.widened(self._margin)):
            if self._is_in_cut(message):
                counts[message.topic] += 1
                is_empty &= not self._window.holds(message.time)
        if is_empty:
            length = "" if cut.duration is None else f" for {cut.duration:g} s"
            raise InputError(
                f"{self.path} has no messages from {cut.start:g} s after its start{length}; "
                "give an earlier start or a longer duration"
            )
        counts.update(message.topic for message in self._static_before + self._static_after)
        for topic in self.topics:
            topic.count = counts[topic]

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the temporary files."""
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
        yield from (message for message in self._static_before if message.topic in wanted)
        found = self._read(wanted, self._window.widened(self._margin), counts_lost=True)
        yield from found if self._window == ALL_TIME else filter(self._is_in_cut, found)
        yield from (message for message in self._static_after if message.topic in wanted)

    @property
    def _margin(self) -> int:
        return POSE_MARGIN if self._pose_types else 0

    def _is_in_cut(self, message: Message) -> bool:
        has_margin = message.topic.type in self._pose_types and not message.topic.is_static_tf
        return has_margin or self._window.holds(message.time)

    def _read(
        self, topics: Collection[Topic], window: Window, *, counts_lost: bool = False
    ) -> Iterator[Message]:
        routes = {stored: route for stored, route in self._routes.items() if route[0] in topics}
        for file, part in self._parts:
            ids = {id_ for id_, stored in part.topics.items() if stored in routes}
            with _reading(file):
                for stored, time, data, sent in part.messages(ids, window) if ids else ():
                    topic, convert = routes[stored]
                    if convert:
                        try:
                            data = bytes(convert(data))
                        except Exception:  # A flaw in a message affects only that message.
                            if counts_lost:
                                self.lose(topic, "its bytes do not match its definition")
                            continue
                    elif data.startswith(ZSTD_MAGIC):  # CDR starts with a zero byte.
                        data = decompress("zstd", data)
                    yield Message(topic, time, data, sent)

    def lose(self, topic: Topic, cause: str) -> None:
        """Counts a message of this topic as left out."""
        is_listed = (topic.name, cause) in self.lost or len(self.lost) < _MOST_CAUSES
        self.lost[topic.name, cause if is_listed else "they have other faults"] += 1

    def span(self) -> tuple[int, int] | None:
        """Returns the times of the first message and the last, or None if there are none."""
        times = []
        for file, part in self._parts:
            with _reading(file):
                times += [message.time for message in part.messages(part.topics.keys(), ALL_TIME)]
        return (min(times), max(times)) if times else None

    def find(self, name: str, types: Collection[str]) -> Topic:
        """Returns the topic of this name, with or without its leading slash.

        Compressed clouds are also found by the name that they had before they were compressed.
        """
        usable = [topic for topic in self.topics if topic.type in types]
        wanted = name.lstrip("/")
        named = [topic for topic in usable if topic.name.lstrip("/") == wanted]
        renamed = [t for t in usable if t.plain_name.lstrip("/") == wanted and t.is_lidar]
        if len(renamed) > 1:  # These are twins, and the name stands for all of them.
            named = [topic for topic in renamed if self._best_of_twins(topic) is topic] or named
        if named or renamed:
            return (named or renamed)[0]
        for topic in self.topics:
            remedy = None if topic.is_lidar else remedy_for(topic.type)
            if remedy and topic.name.lstrip("/") == wanted:
                raise InputError(f"{topic.name} carries {topic.type}; {remedy}, and record that")
        kinds = " or ".join(dict.fromkeys(msgtype.rpartition("/")[2] for msgtype in types))
        others = f"use one of {', '.join(t.name for t in usable)}" if usable else "it has none"
        raise InputError(f"{self.path} has no {kinds} topic {name}; {others}")

    @cached_property
    def _twins(self) -> list[list[Topic]]:
        return find_twins(self.topics, self._read)

    def _best_of_twins(self, topic: Topic) -> Topic:
        return next((group[0] for group in self._twins if topic in group), topic)

    def twins_of(self, topics: Collection[Topic]) -> dict[Topic, Topic]:
        """Returns each other topic that repeats the clouds of one of these, with that one."""
        twins: dict[Topic, Topic] = {}
        for group in self._twins:
            if own := next((topic for topic in group if topic in topics), None):
                twins |= {twin: own for twin in group if twin not in topics}
        return twins

    def lidar_topics(self, names: Sequence[str] = ()) -> list[Topic]:
        """Returns the named topics, or else every cloud and scan topic, with one of any twins."""
        found = list(dict.fromkeys(self.find(name, LIDAR_TYPES) for name in names))
        found = found or [t for t in self.topics if t.is_lidar and self._best_of_twins(t) is t]
        if not any(topic.count and topic.is_lidar for topic in found):
            held = [topic for topic in self.topics if topic.count]
            listed = ", ".join(f"{t.name} ({t.type})" for t in held[:_MOST_LISTED_TOPICS])
            remedy = remedy_for(*(topic.type for topic in held if not topic.is_lidar))
            advice = f"{remedy}, and record that" if remedy else "record the LiDAR driver's output"
            if self._window != ALL_TIME:
                advice = "give another start or a longer duration"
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
