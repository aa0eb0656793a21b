"""A .pcsimp file: a header with a table of tiles, and then the tiles' bytes."""

import math
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.codec import wire
from pcsimp_ros.codec.fields import MOST_FIELDS, TYPES, Coding, Field
from pcsimp_ros.errors import InputError

MAGIC = b"PCSIMP"
VERSION = 2
FARTHEST_STEP = 2**61
WIDEST_TILE = 2**28
LARGEST_SCALE = 2**16
LARGEST_STEP = 1e18
MOST_TILE_POINTS = 2**22
_CHECKSUM_BYTES = 4


class Kind(IntEnum):
    """What a tile holds. Points and sequences are measurements, coded in two ways."""

    POINTS = 0
    CELLS = 1
    SURFACES = 2
    SEQUENCE = 3


class Tile(NamedTuple):
    """A box of a lattice. Its point p lies at (corner + scale * p) * step."""

    kind: Kind
    step: float
    scale: int
    corner: Sequence[int]
    extent: Sequence[int]
    """The largest p along each axis."""
    points: int
    data: bytes
    checksum: bytes
    version: int
    """The version of the format that coded it. A resumed map keeps its older tiles."""

    @classmethod
    def of(
        cls,
        kind: Kind,
        step: float,
        scale: int,
        box: Ints,
        points: int,
        data: bytes,
        version: int = VERSION,
    ) -> "Tile":
        """Returns the tile whose `box` has its corner in one row and its extent in another."""
        corner, extent = box.tolist()
        return cls(kind, step, scale, corner, extent, points, data, wire.checksum(data), version)

    @property
    def size(self) -> int:
        """The bytes that the tile adds to a file."""
        return len(self.entry()) + len(self.data)

    def entry(self) -> bytes:
        """Returns the tile's row of the table."""
        sizes = wire.unsigned(*self.extent, self.points, len(self.data))
        lattice = wire.real(self.step) + wire.unsigned(self.scale) + wire.signed(*self.corner)
        coding = (self.version - 1) * len(Kind) + self.kind
        return wire.unsigned(coding) + lattice + sizes + self.checksum

    def positions(self, points: Ints) -> Floats:
        """Returns where these points of the tile lie."""
        steps = points.astype(np.int64)
        steps *= self.scale
        steps += np.array(self.corner)
        return steps * self.step

    def bounds(self) -> Floats:
        """Returns the lowest and the highest corner."""
        return self.positions(np.array([(0, 0, 0), self.extent]))


def size_of(tiles: Iterable[Tile]) -> int:
    """Returns the bytes that the tiles add to a file."""
    return sum(tile.size for tile in tiles)


class Contents(NamedTuple):
    """All that a file holds."""

    frame: str
    is_wide: bool
    """Whether the coordinates need float64."""
    fields: Sequence[Field]
    tiles: Sequence[Tile]


def pack(contents: Contents) -> bytes:
    """Returns the file's bytes."""
    parts = [wire.block(contents.frame.encode(errors="replace"))]
    parts.append(wire.unsigned(contents.is_wide, len(contents.fields)))
    for field in contents.fields:
        parts.append(wire.block(field.name.encode(errors="replace")))
        parts.append(wire.unsigned(TYPES.index(field.type), field.coding) + wire.real(field.scale))
    parts.append(wire.unsigned(len(contents.tiles)))
    parts += [tile.entry() for tile in contents.tiles]
    header = MAGIC + wire.unsigned(VERSION) + wire.block(b"".join(parts))
    return b"".join([header, wire.checksum(header), *(tile.data for tile in contents.tiles)])


def unpack(data: bytes, most_points: int) -> Contents:
    """Checks and reads the header. A tile's own bytes are checked when it is decoded."""
    if not data.startswith(MAGIC):
        raise InputError("it is not in the .pcsimp format")
    file = wire.Cursor(data)
    file.take(len(MAGIC))
    if not 1 <= (version := file.unsigned()) <= VERSION:
        raise InputError(f"it is in version {version} of the .pcsimp format; upgrade pcsimp_ros")
    header = wire.Cursor(file.block())
    wire.require(wire.checksum(data[: file.place]) == file.take(_CHECKSUM_BYTES))

    frame, is_wide, field_count = header.text(), bool(header.unsigned()), header.unsigned()
    wire.require(field_count <= MOST_FIELDS)
    fields = [_read_field(header) for _ in range(field_count)]
    tiles, points = [], 0
    for _ in range(header.unsigned()):
        tiles.append(_read_tile(header, file))
        points += tiles[-1].points
        if points > most_points:
            raise InputError(f"it claims more points than the limit of {most_points:,}")
    wire.require(not header.rest() and not file.rest())
    return Contents(frame, is_wide, fields, tiles)


def _read_field(header: wire.Cursor) -> Field:
    name, type_, coding, scale = header.text(), header.unsigned(), header.unsigned(), header.real()
    wire.require(type_ < len(TYPES) and coding < len(Coding) and 0 < scale < math.inf)
    wire.require(coding != Coding.COLOUR or TYPES[type_].endswith("4"))
    return Field(name, TYPES[type_], Coding(coding), scale)


def _read_tile(header: wire.Cursor, file: wire.Cursor) -> Tile:
    later_versions, kind = divmod(header.unsigned(), len(Kind))
    step, scale = header.real(), header.unsigned()
    corner = [header.signed() for _ in range(3)]
    extent = [header.unsigned() for _ in range(3)]
    points = header.unsigned()
    wire.require(
        later_versions < VERSION and 0 < step <= LARGEST_STEP and 0 < scale <= LARGEST_SCALE
    )
    wire.require(max(map(abs, corner)) <= FARTHEST_STEP and max(extent) < WIDEST_TILE)
    if not 0 < points <= MOST_TILE_POINTS:
        raise InputError(f"a tile claims {points:,} points; the limit is {MOST_TILE_POINTS:,}")
    data = file.take(header.unsigned())
    checksum = header.take(_CHECKSUM_BYTES)
    return Tile(Kind(kind), step, scale, corner, extent, points, data, checksum, later_versions + 1)
