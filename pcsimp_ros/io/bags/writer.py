"""Writes a rosbag2 folder with metadata of version 8, the newest that Humble reads.

rosbags' own writer would drop publish times, and has no place for a type without a definition.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from io import StringIO
from pathlib import Path
from typing import Any

from mcap.writer import CompressionType, Writer
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer
from ruamel.yaml import YAML

from pcsimp_ros.io.bags.cut import LATEST_TIME
from pcsimp_ros.io.bags.sqlite_file import defined_type
from pcsimp_ros.io.bags.topics import Message, Topic, encode, standard_types
from pcsimp_ros.io.messages import Entry

VERSION = 8
SUFFIXES = {"mcap": ".mcap", "sqlite3": ".db3"}


def write_bag(
    folder: Path,
    topics: Sequence[Topic],
    messages: Iterable[Message],
    storage: str = "mcap",
    custom_data: dict[str, str] | None = None,
) -> None:
    """Writes the messages, in the order given, into a new rosbag2 folder."""
    folder.mkdir()
    tally = _Tally(folder / f"{folder.name}_0{SUFFIXES[storage]}", storage, topics, custom_data)
    write = _write_mcap if storage == "mcap" else _write_sqlite
    write(tally, map(tally.count, messages))
    (folder / "metadata.yaml").write_text(
        _yaml({"rosbag2_bagfile_information": tally.metadata()}), encoding="utf-8"
    )


def write_values(folder: Path, entries: Iterable[Entry]) -> None:
    """Writes messages of standard types, given as plain values, into a new rosbag2 folder."""
    topics: dict[str, Topic] = {}
    messages = []
    for name, msgtype, time, values in entries:
        if name not in topics:
            topics[name] = Topic.standard(name, msgtype)
        messages.append(Message(topics[name], time, encode(msgtype, values)))
    write_bag(folder, list(topics.values()), messages)


class _Tally:
    """Counts the messages on their way into the file, for the metadata."""

    def __init__(
        self, file: Path, storage: str, topics: Sequence[Topic], custom_data: dict[str, str] | None
    ) -> None:
        self.file = file
        self.storage = storage
        self.topics = topics
        self._custom_data = custom_data
        self._counts: Counter[Topic] = Counter()
        self._first = LATEST_TIME
        self._last = 0

    def count(self, message: Message) -> Message:
        """Counts a message and returns it."""
        self._counts[message.topic] += 1
        self._first = min(self._first, message.time)
        self._last = max(self._last, message.time)
        return message

    def metadata(self) -> dict[str, Any]:
        """Returns rosbag2's metadata for the messages counted so far."""

        def span() -> dict[str, Any]:  # Made anew each time, or YAML would write an alias.
            return {
                "starting_time": {"nanoseconds_since_epoch": min(self._first, self._last)},
                "duration": {"nanoseconds": max(self._last - self._first, 0)},
                "message_count": self._counts.total(),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.qos,
                    "type_description_hash": topic.type_hash,
                },
                "message_count": self._counts[topic],
            }
            for topic in self.topics
        ]
        return {
            "version": VERSION,
            "storage_identifier": self.storage,
            **span(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self.file.name],
            "files": [{"path": self.file.name, **span()}],
            "custom_data": self._custom_data,
            "ros_distro": "",
        }


def _yaml(values: dict[str, Any]) -> str:
    yaml = YAML(typ="safe")
    text = StringIO()
    yaml.default_flow_style = False
    yaml.dump(values, text)
    return text.getvalue()


def _definitions(topics: Sequence[Topic]) -> dict[str, Topic]:
    """A topic that defines each type. Bags from Humble have none, so standard ones are added."""
    found = {topic.type: topic for topic in topics}
    for msgtype in found.keys() & standard_types().fielddefs.keys():
        found[msgtype] = Topic.standard("", msgtype)
    return found | {topic.type: topic for topic in reversed(topics) if topic.encoding}


def _write_mcap(tally: _Tally, messages: Iterable[Message]) -> None:
    with tally.file.open("wb") as file:
        writer = Writer(file, compression=CompressionType.ZSTD)
        writer.start(profile="ros2", library="pcsimp_ros")
        schemas = {
            msgtype: writer.register_schema(msgtype, topic.encoding, topic.definition.encode())
            for msgtype, topic in _definitions(tally.topics).items()
        }
        channels = {
            topic: writer.register_channel(
                topic.name,
                "cdr",
                schemas[topic.type],
                {"offered_qos_profiles": topic.qos, "topic_type_hash": topic.type_hash},
            )
            for topic in tally.topics
        }
        for topic, time, data, sent in messages:
            writer.add_message(channels[topic], time, data, time if sent is None else sent)
        writer.add_metadata("rosbag2", {"serialized_metadata": _yaml(tally.metadata())})
        writer.finish()  # type: ignore[no-untyped-call]


def _write_sqlite(tally: _Tally, messages: Iterable[Message]) -> None:
    ids = {topic: id_ for id_, topic in enumerate(tally.topics, start=1)}
    try:
        with closing(sqlite3.connect(tally.file)) as db:
            db.executescript(Sqlite3Writer.SQLITE_SCHEMA)
            db.executemany(
                "INSERT INTO topics VALUES (?, ?, ?, 'cdr', ?, ?)",
                [(id_, t.name, t.type, t.qos, t.type_hash) for t, id_ in ids.items()],
            )
            db.executemany(
                "INSERT INTO message_definitions VALUES (NULL, ?, ?, ?, ?)",
                [
                    (defined_type(t.type), t.encoding, t.definition, t.type_hash)
                    for t in _definitions(tally.topics).values()
                    if t.encoding
                ],
            )
            db.executemany(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?)",
                ((ids[m.topic], m.time, m.data) for m in messages),
            )
            db.execute("INSERT INTO metadata VALUES (1, ?, ?)", (VERSION, _yaml(tally.metadata())))
            db.commit()
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error
