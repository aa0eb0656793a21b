"""The messages that keep a receiver's map equal to the sender's. docs/format.md describes them."""

import zlib
from collections.abc import Iterable
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from pcsimp_ros.codec import wire
from pcsimp_ros.errors import InputError

MAP_FORMAT = "pcsimp-map"
REPORT_FORMAT = "pcsimp-held"
REPORT_TOPIC = "held"
"""Receivers report on the topic of this name beneath the map's."""
VERSION = 1
MATRIX_VALUES = 12
MOST_PIECES = 100_000
LARGEST_REPORT = 1 << 22
_CHECKSUM_BYTES = 4

Key = tuple[int, int]
"""A tile's place along x and y."""


class Piece(NamedTuple):
    """A part of one update of a tile. An update is a .pcsimp file, or empty to remove the tile."""

    session: int
    key: Key
    first: int
    """Pieces are numbered through the session. This is the number of the update's first one."""
    place: int
    pieces: int
    data: bytes

    @property
    def number(self) -> int:
        """The piece's own number."""
        return self.first + self.place


class Heartbeat(NamedTuple):
    """Says what a receiver should hold by now."""

    session: int
    beat: int
    digest: int
    """The sum of the numbers of all pieces that have been sent of each tile's newest update."""
    is_covered: bool
    """Whether every tile has been sent at least coarsely."""
    matrix: tuple[float, ...]
    """The 3 x 4 transform that lines the tiles up with the robot, or nothing if none is needed."""


class Report(NamedTuple):
    """A receiver's answer to a heartbeat that it does not agree with."""

    session: int
    beat: int
    held: Iterable[int]


class _Type(IntEnum):
    PIECE = 0
    HEARTBEAT = 1
    REPORT = 2


def pack(message: Piece | Heartbeat | Report) -> bytes:
    """Returns the message's bytes."""
    if isinstance(message, Piece):
        type_ = _Type.PIECE
        numbers = wire.unsigned(message.first, message.place, message.pieces)
        body = wire.signed(*message.key) + numbers + message.data
    elif isinstance(message, Heartbeat):
        type_ = _Type.HEARTBEAT
        body = wire.unsigned(message.beat, message.digest, message.is_covered, bool(message.matrix))
        body += wire.real(*message.matrix)
    else:
        type_ = _Type.REPORT
        steps = [after - before for before, after in pairwise([0, *sorted(message.held)])]
        body = wire.unsigned(message.beat, len(steps)) + zlib.compress(wire.unsigned(*steps))
    data = wire.unsigned(VERSION, type_, message.session) + body
    return wire.checksum(data) + data


def unpack(data: bytes) -> Piece | Heartbeat | Report:
    """Undoes `pack`, or raises an InputError."""
    cursor = wire.Cursor(data)
    wire.require(cursor.take(_CHECKSUM_BYTES) == wire.checksum(data[_CHECKSUM_BYTES:]))
    if cursor.unsigned() != VERSION:
        raise InputError("the two ends have different releases of pcsimp_ros; upgrade the older")
    type_, session = cursor.unsigned(), cursor.unsigned()
    if type_ == _Type.PIECE:
        key = cursor.signed(), cursor.signed()
        first, place, pieces = cursor.unsigned(), cursor.unsigned(), cursor.unsigned()
        wire.require(place < pieces <= MOST_PIECES)
        return Piece(session, key, first, place, pieces, cursor.rest())
    if type_ == _Type.HEARTBEAT:
        beat, digest, is_covered, has_matrix = (cursor.unsigned() for _ in range(4))
        matrix = tuple(cursor.real() for _ in range(MATRIX_VALUES if has_matrix else 0))
        return Heartbeat(session, beat, digest, bool(is_covered), matrix)
    wire.require(type_ == _Type.REPORT)
    beat, count = cursor.unsigned(), cursor.unsigned()
    try:
        steps = wire.Cursor(zlib.decompressobj().decompress(cursor.rest(), LARGEST_REPORT))
    except zlib.error as error:
        raise InputError(wire.DAMAGED) from error
    return Report(session, beat, set(accumulate(steps.unsigned() for _ in range(count))))
