"""Opens any bag: a rosbag2 folder or bare file, split or compressed, or a ROS 1 file."""

import dataclasses
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zstandard
from ruamel.yaml import YAML

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags import BAG_SUFFIXES, storage
from pcsimp_ros.io.bags.ros1 import Converter, convert_topic
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.frame import CLOUD, SCAN

_STORAGES: dict[str, tuple[Callable[[Path, ExitStack], storage.Storage], str]] = {
    ".bag": (storage.Ros1Storage, "rosbag reindex"),
    ".mcap": (storage.McapStorage, "mcap recover"),
    ".db3": (storage.SqliteStorage, "sqlite3's .recover"),
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except Exception as error:  # each library has its own errors for damaged bytes
        suffix = Path(path.name.lower().removesuffix(".zstd")).suffix
        repair = f", or repair it with {_STORAGES[suffix][1]}" if suffix in _STORAGES else ""
        raise InputError(
            f"{path} is truncated, damaged or of another type than its name says "
            f"({str(error)[:120] or type(error).__name__}); copy it again{repair}"
        ) from error


class Bag:
    """A context manager. `lost` counts, by topic and cause, what has no ROS 2 form."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.topics: list[Topic] = []
        self.lost: Counter[tuple[str, str]] = Counter()
        self._parts: list[tuple[Path, storage.Storage]] = []
        self._routes: dict[Topic, tuple[Topic, Converter | None]] = {}
        with ExitStack() as stack:
            with _reading(self.path):
                self.path.stat()
                files, offered = self._list()
            for file in files:
                with _reading(file):
                    self._parts.append((file, _open(file, stack)))
                for topic in self._parts[-1][1].topics.values():
                    self._add(
                        dataclasses.replace(topic, qos=offered.get(topic.name) or topic.qos), topic
                    )
            self._stack = stack.pop_all()

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _list(self) -> tuple[list[Path], dict[str, str]]:
        """The storage files in order, and the QoS that the metadata give each topic."""
        if not self.path.is_dir():
            return [self.path], {}
        files = [p for p in self.path.iterdir() if p.suffix.lower() in BAG_SUFFIXES]
        # Playing a compressed bag leaves its unpacked twin beside it.
        files = [p for p in files if not (p.suffix == ".zstd" and p.with_suffix("") in files)]
        files.sort(key=lambda p: re.sub(r"\d+", lambda number: number[0].zfill(20), p.name))
        metadata = self.path / "metadata.yaml"
        if not metadata.exists() or not metadata.stat().st_size:
            if len({re.sub(r"(_\d+)?\.[\w.]+$", "", p.name) for p in files}) != 1:
                found = "several recordings; name one" if files else "no bag; name a bag or a file"
                raise InputError(f"the folder {self.path} holds {found}")
            return files, {}
        with _reading(metadata):
            info = YAML(typ="safe").load(metadata)["rosbag2_bagfile_information"]
            topics: list[Any] = [t["topic_metadata"] for t in info["topics_with_message_count"]]
            offered = {
                t["name"]: storage.portable_qos(t.get("offered_qos_profiles")) for t in topics
            }
            return [self.path / Path(name).name for name in info["relative_file_paths"]], offered

    def _add(self, topic: Topic, stored: Topic) -> None:
        convert = None
        if topic.serialization == "ros1":
            try:
                topic, convert = convert_topic(topic)
            except Exception:  # any flaw in a definition; only this topic is affected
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
        """In the order of recording."""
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
                        except Exception:  # as above, but only this message is affected
                            self.lost[topic.name, "its bytes do not match its definition"] += 1
                            continue
                    elif data.startswith(_ZSTD_MAGIC):  # CDR starts with a zero byte
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                    yield Message(topic, time, data, sent)

    def find(self, name: str, types: Collection[str]) -> Topic:
        """The topic of this name, with or without its leading slash."""
        usable = [topic for topic in self.topics if topic.type in types]
        for topic in usable:
            if topic.name.lstrip("/") == name.lstrip("/"):
                return topic
        kinds = " or ".join(msgtype.rpartition("/")[2] for msgtype in types)
        others = f"use one of {', '.join(t.name for t in usable)}" if usable else "it has none"
        raise InputError(f"{self.path} has no {kinds} topic {name}; {others}")

    def lidar_topics(self, names: Sequence[str] = ()) -> list[Topic]:
        """The named topics, or every cloud and scan topic."""
        found = list(dict.fromkeys(self.find(name, (CLOUD, SCAN)) for name in names))
        found = found or [topic for topic in self.topics if topic.type in (CLOUD, SCAN)]
        if not any(topic.count for topic in found):
            held = ", ".join(f"{t.name} ({t.type})" for t in self.topics[:8] if t.count)
            raise InputError(
                f"{self.path} has no PointCloud2 or LaserScan messages, only {held or 'nothing'}; "
                "raw packets must go through their driver first, with its points recorded"
            )
        return found

    def main_topic(self, name: str | None) -> Topic:
        """The named LiDAR topic, or the one with most data, going by its first message."""

        def weight(topic: Topic) -> int:
            return topic.count * next((len(m.data) for m in self.messages([topic])), 0)

        return max(self.lidar_topics([name] if name else []), key=weight)


def _open(file: Path, stack: ExitStack) -> storage.Storage:
    if file.stat().st_size == 0:
        raise InputError(f"{file} is empty; copy or record it again")
    if file.suffix.lower() == ".zstd":
        unpacked = Path(stack.enter_context(tempfile.TemporaryDirectory()), file.stem)
        with zstandard.open(file, "rb") as source, unpacked.open("wb") as target:
            shutil.copyfileobj(source, target)
        file = unpacked
    if file.suffix.lower() not in _STORAGES:
        raise InputError(f"{file} is not a bag; name a rosbag2 folder, or a .mcap, .db3 or .bag")
    return _STORAGES[file.suffix.lower()][0](file, stack)
