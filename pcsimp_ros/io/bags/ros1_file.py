"""One ROS 1 bag. rosbags reads it by its index, and one without an index is read from its start."""

import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1.reader import (
    Header,
    Reader,
    ReaderError,
    RecordType,
    decompressors,
    normalize,
    read_uint32,
)
from rosbags.typesys.msg import normalize_msgtype

from pcsimp_ros.io.bags.cut import Window
from pcsimp_ros.io.bags.decompression import decompress
from pcsimp_ros.io.bags.storage import ros1_qos, written_size
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.limits import LARGEST_UNPACKED

MAGIC = b"#ROSBAG V2.0\n"
_BOUNDED = {unbounded: partial(decompress, name) for name, unbounded in decompressors.items()}


class Ros1File:
    """The Storage of a ROS 1 bag, whether it is whole or was cut off."""

    def __init__(self, path: Path, scratch: Path) -> None:  # noqa: ARG002
        self._path = path
        self.uncopied: list[str] = []
        self.topics: dict[int, Topic] = {}
        self.is_cut = False
        try:
            with Reader(path) as reader:
                for c in reader.connections:
                    latching = bool(getattr(c.ext, "latching", False))
                    self.topics[c.id] = _topic(c.topic, c.msgtype, c.msgdef.data, latching=latching)
                    self.topics[c.id].count = c.msgcount
        except ReaderError:
            self.is_cut = True
            self._scan()

    def _scan(self) -> None:
        for header, body in self._all_records():
            id_ = header.get_uint32("conn")
            if header.get_uint8("op") == RecordType.MSGDATA:
                self.topics[id_].count += 1
            elif id_ not in self.topics:
                fields = Header.read(io.BytesIO(len(body).to_bytes(4, "little") + body))
                self.topics[id_] = _topic(
                    normalize(header.get_string("topic")),
                    normalize_msgtype(fields.get_string("type")),
                    fields.get_string("message_definition"),
                    latching=fields.get("latching") == b"1",
                )

    def messages(self, ids: Collection[int], window: Window) -> Iterator[Message]:
        """Yields the messages of these topics and times, in the order of recording."""
        if self.is_cut:
            for header, body in self._all_records():
                id_ = header.get_uint32("conn")
                if header.get_uint8("op") == RecordType.MSGDATA and id_ in ids:
                    time = header.get_time("time")
                    if window.holds(time):
                        yield Message(self.topics[id_], time, body)
            return
        with Reader(self._path) as reader:
            for place, chunk in reader.chunks.items():
                reader.chunks[place] = chunk._replace(decompressor=_BOUNDED[chunk.decompressor])
            wanted = [connection for connection in reader.connections if connection.id in ids]
            for connection, time, data in reader.messages(wanted, window.start, window.end):
                yield Message(self.topics[connection.id], time, data)

    def _all_records(self) -> Iterator[tuple[Header, bytes]]:
        with self._path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not start as a ROS 1 bag does")
            yield from _records(file, written_size(self._path))


def _records(stream: BinaryIO, end: int) -> Iterator[tuple[Header, bytes]]:
    """Yields the connections and messages, with those inside chunks, up to the first flaw."""
    with suppress(ReaderError):
        while True:
            header = Header.read(stream)
            kind = header.get_uint8("op")
            length = read_uint32(stream)
            left = min(max(end - stream.tell(), 0), LARGEST_UNPACKED)
            if kind == RecordType.CHUNK:
                # The chunk that was being written has no length yet, and runs to the end.
                packed = stream.read(min(length or left, left))
                inner = decompress(header.get_string("compression"), packed, may_be_cut=True)
                yield from _records(io.BytesIO(inner), len(inner))
                continue
            body = stream.read(min(length, left))
            if len(body) < length:
                return
            if kind in (RecordType.CONNECTION, RecordType.MSGDATA):
                yield header, body


def _topic(name: str, msgtype: str, definition: str, *, latching: bool) -> Topic:
    qos = ros1_qos(name, latching=latching)
    return Topic(name, msgtype, definition, "ros1msg", qos, serialization="ros1")
