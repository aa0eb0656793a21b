"""One MCAP file.

The mcap library decodes the records. We step from one to the next ourselves, since the library
can neither bound what a chunk unpacks to nor read a chunk that was cut off.
"""

import heapq
import io
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, ChunkIndex, Schema
from rosbags.typesys.msg import normalize_msgtype

from pcsimp_ros.io.bags.cut import Window
from pcsimp_ros.io.bags.decompression import decompress
from pcsimp_ros.io.bags.storage import portable_qos, ros1_qos, written_size
from pcsimp_ros.io.bags.topics import Message, Topic

MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")
"""The opcode and the length."""
_CHUNK = struct.Struct("<QQQII")
"""Start and end time, unpacked size, checksum, and the length of the compression's name."""
_MESSAGE = struct.Struct("<HIQQ")
"""Channel, sequence number, log time and publish time."""
_LENGTH_BYTES = 8

Record = tuple[int, bytes]


class McapFile:
    """The Storage of an MCAP file, whether it is whole or was cut off."""

    def __init__(self, path: Path, scratch: Path) -> None:  # noqa: ARG002
        self._path = path
        self._size = path.stat().st_size
        self._chunks: list[ChunkIndex] = []
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not start as an MCAP file does")
            file.seek(-len(MAGIC), io.SEEK_END)
            self.is_cut = self._size == len(MAGIC) or file.read() != MAGIC
            if self.is_cut:
                self._size = written_size(path)
            file.seek(0)
            summary = None if self.is_cut else SeekingReader(file).get_summary()
            if summary and summary.statistics and summary.channels:
                self._chunks = sorted(summary.chunk_indexes, key=lambda c: c.message_start_time)
                schemas, channels = summary.schemas, summary.channels
                counts = summary.statistics.channel_message_counts
                attachments = summary.statistics.attachment_count
            else:
                schemas, channels, counts, attachments = self._scan(file)
        self.uncopied = ["MCAP attachments"] if attachments else []
        self.topics = {
            id_: _topic(channel, schemas.get(channel.schema_id), counts.get(id_, 0))
            for id_, channel in channels.items()
        }

    def _scan(
        self, file: BinaryIO
    ) -> tuple[dict[int, Schema], dict[int, Channel], dict[int, int], int]:
        """Finds what a summary would say, for a file that has none."""
        schemas, channels = {}, {}
        counts: Counter[int] = Counter()
        attachments = 0
        for opcode, body in self._all_records(file):
            if opcode == Opcode.MESSAGE:
                counts[_MESSAGE.unpack_from(body)[0]] += 1
            elif opcode == Opcode.SCHEMA:
                schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = Channel.read(ReadDataStream(io.BytesIO(body)))
                channels[channel.id] = channel
            attachments += opcode == Opcode.ATTACHMENT
        return schemas, channels, counts, attachments

    def messages(self, ids: Collection[int], window: Window) -> Iterator[Message]:
        """Yields the messages of these topics and times, in the order of recording."""
        with self._path.open("rb") as file:
            if self._chunks:
                found = self._in_time_order(file, ids, window)
            else:
                found = self._messages_among(self._all_records(file), ids)
            yield from (message for message in found if window.holds(message.time))

    def _in_time_order(
        self, file: BinaryIO, ids: Collection[int], window: Window
    ) -> Iterator[Message]:
        """Merges the chunks that reach into the window. Their times may overlap."""
        pending: list[tuple[int, int, Message]] = []
        order = count()
        for chunk in self._chunks:
            if chunk.message_end_time < window.start or chunk.message_start_time >= window.end:
                continue
            if chunk.message_index_offsets and chunk.message_index_offsets.keys().isdisjoint(ids):
                continue
            while pending and pending[0][0] <= chunk.message_start_time:
                yield heapq.heappop(pending)[2]
            file.seek(chunk.chunk_start_offset)
            end = min(chunk.chunk_start_offset + chunk.chunk_length, self._size)
            for message in self._messages_among(self._records(file, end), ids):
                heapq.heappush(pending, (message.time, next(order), message))
        yield from (message for _, _, message in sorted(pending))

    def _messages_among(self, records: Iterator[Record], ids: Collection[int]) -> Iterator[Message]:
        for opcode, body in records:
            if opcode == Opcode.MESSAGE:
                channel, _, log_time, publish_time = _MESSAGE.unpack_from(body)
                if channel in ids:
                    yield Message(
                        self.topics[channel], log_time, body[_MESSAGE.size :], publish_time
                    )

    def _all_records(self, file: BinaryIO) -> Iterator[Record]:
        file.seek(len(MAGIC))
        with suppress(EOFError) if self.is_cut else nullcontext():
            yield from self._records(file, self._size if self.is_cut else self._size - len(MAGIC))

    def _records(self, stream: BinaryIO, end: int) -> Iterator[Record]:
        """Yields the records up to `end`, with those inside chunks. A cut raises EOFError."""
        while stream.tell() < end:
            head = stream.read(_RECORD.size)
            # After a power loss, a file may end in zeros, which are no opcode.
            if len(head) < _RECORD.size or head[0] == 0:
                raise EOFError("a record is incomplete")
            opcode, length = _RECORD.unpack(head)
            body = stream.read(min(length, max(end - stream.tell(), 0)))
            if opcode == Opcode.CHUNK:
                inner = self._unpack(body, is_whole=len(body) == length)
                yield from self._records(io.BytesIO(inner), len(inner))
            if len(body) < length:
                raise EOFError("a record is incomplete")
            yield opcode, body

    def _unpack(self, chunk: bytes, *, is_whole: bool) -> bytes:
        if len(chunk) < _CHUNK.size:
            return b""
        _, _, size, checksum, name_length = _CHUNK.unpack_from(chunk)
        name_end = _CHUNK.size + name_length
        packed = chunk[name_end + _LENGTH_BYTES :]
        if not packed:
            return b""
        inner = decompress(chunk[_CHUNK.size : name_end].decode(), packed, may_be_cut=self.is_cut)
        if is_whole and (len(inner) != size or checksum not in (0, zlib.crc32(inner))):
            raise EOFError("a chunk does not match its checksum")
        return inner


def _topic(channel: Channel, schema: Schema | None, message_count: int) -> Topic:
    topic = Topic(channel.topic, schema.name if schema else "", count=message_count)
    topic.serialization = channel.message_encoding
    if schema and topic.serialization in ("cdr", "ros1"):
        topic.definition, topic.encoding = schema.data.decode(), schema.encoding
    if topic.serialization == "ros1":
        topic.type = normalize_msgtype(topic.type)
        topic.qos = ros1_qos(topic.name, latching=channel.metadata.get("latching") == "1")
    else:
        topic.qos = portable_qos(channel.metadata.get("offered_qos_profiles", ""))
        topic.type_hash = channel.metadata.get("topic_type_hash", "")
    return topic
