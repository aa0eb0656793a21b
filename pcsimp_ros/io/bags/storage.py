"""Readers of one storage file each. They give messages as stored, in any serialization."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol

from mcap.reader import SeekingReader
from mcap.records import Channel, Schema
from mcap.records import Message as McapMessage
from mcap.stream_reader import StreamReader
from rosbags import rosbag1
from rosbags.convert.converter import LATCH
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos
from rosbags.typesys.msg import normalize_msgtype

from pcsimp_ros.io.bags.topics import Message, Topic

LATCHED = dump_qos_v8(LATCH)


def portable_qos(profiles: Any) -> str:
    return dump_qos_v8(parse_qos(profiles))


def _ros1_qos(topic: str, latching: bool) -> str:
    return LATCHED if latching or topic.endswith("tf_static") else ""


class Storage(Protocol):
    topics: dict[int, Topic]

    def messages(self, ids: Collection[int]) -> Iterator[Message]: ...


class Ros1Storage:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._reader = stack.enter_context(rosbag1.Reader(path))
        self.topics = {}
        for c in self._reader.connections:
            qos = _ros1_qos(c.topic, bool(getattr(c.ext, "latching", False)))
            self.topics[c.id] = Topic(
                c.topic, c.msgtype, c.msgdef.data, "ros1msg", qos, "", c.msgcount, "ros1"
            )

    def messages(self, ids: Collection[int]) -> Iterator[Message]:
        wanted = [c for c in self._reader.connections if c.id in ids]
        for connection, time, data in self._reader.messages(wanted):
            yield Message(self.topics[connection.id], time, data)


class McapStorage:
    """Through the mcap library, since rosbags reads neither ROS 1 profiles nor publish times."""

    def __init__(self, path: Path, stack: ExitStack) -> None:  # noqa: ARG002
        self._path = path
        with path.open("rb") as file:
            reader = SeekingReader(file, record_size_limit=path.stat().st_size)
            summary = reader.get_summary()
            self._indexed = bool(summary and summary.chunk_indexes)
            if summary and summary.statistics and summary.channels:
                schemas, channels = summary.schemas, summary.channels
                counts = summary.statistics.channel_message_counts
            else:
                schemas, channels, counts = {}, {}, {}
                file.seek(0)
                for record in StreamReader(file).records:
                    if isinstance(record, Schema):
                        schemas[record.id] = record
                    elif isinstance(record, Channel):
                        channels[record.id] = record
                    elif isinstance(record, McapMessage):
                        counts[record.channel_id] = counts.get(record.channel_id, 0) + 1
                self._indexed = False
        self.topics = {
            id_: self._topic(channel, schemas.get(channel.schema_id), counts.get(id_, 0))
            for id_, channel in channels.items()
        }

    @staticmethod
    def _topic(channel: Channel, schema: Schema | None, count: int) -> Topic:
        topic = Topic(channel.topic, schema.name if schema else "", count=count)
        topic.serialization = channel.message_encoding
        if schema and topic.serialization in ("cdr", "ros1"):
            topic.definition, topic.encoding = schema.data.decode(), schema.encoding
        if topic.serialization == "ros1":
            topic.type = normalize_msgtype(topic.type)
            topic.qos = _ros1_qos(topic.name, channel.metadata.get("latching") == "1")
        else:
            topic.qos = portable_qos(channel.metadata.get("offered_qos_profiles", ""))
            topic.type_hash = channel.metadata.get("topic_type_hash", "")
        return topic

    def messages(self, ids: Collection[int]) -> Iterator[Message]:
        with self._path.open("rb") as file:
            records: Iterator[Any] = StreamReader(file, validate_crcs=True).records
            if self._indexed:
                names = {self.topics[id_].name for id_ in ids}
                found = SeekingReader(file, validate_crcs=True).iter_messages(names)
                records = (message for _, _, message in found)
            for m in records:
                if isinstance(m, McapMessage) and m.channel_id in ids:
                    yield Message(self.topics[m.channel_id], m.log_time, m.data, m.publish_time)


class SqliteStorage:
    """Through sqlite3, since rosbags passes over a write-ahead log and refuses unknown types."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        uri = f"{path.resolve().as_uri()}?{mode}"
        self._db = db = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        db.row_factory = sqlite3.Row
        definitions = {}
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'").fetchone():
            for row in db.execute("SELECT * FROM message_definitions WHERE encoding LIKE 'ros2%'"):
                definitions[row["topic_type"]] = row["encoded_message_definition"], row["encoding"]
        counts = dict(map(tuple, db.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1")))
        self.topics = {
            row["id"]: Topic(
                row["name"],
                row["type"],
                *definitions.get(row["type"], ("", "")),
                portable_qos(row.get("offered_qos_profiles", "")),
                row.get("type_description_hash", ""),
                counts.get(row["id"], 0),
                row["serialization_format"],
            )
            for row in map(dict, db.execute("SELECT * FROM topics ORDER BY id"))
        }

    def messages(self, ids: Collection[int]) -> Iterator[Message]:
        query = (
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join('?' * len(ids))}) ORDER BY timestamp, id"
        )
        for id_, time, data in self._db.execute(query, tuple(ids)):
            yield Message(self.topics[id_], time, data)
