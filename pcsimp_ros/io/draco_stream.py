"""Decodes a Draco point cloud into the bytes of its attributes.

DracoPy takes memory for whatever the data claim, so we read their header first.
"""

import struct
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bytes
from pcsimp_ros.codec.wire import Cursor, require
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.extras import need

_HEADER = struct.Struct("<5sBBBBH")
"""The magic, the major and minor version, the kind of geometry, the method and the flags."""
_MAGIC, _VERSION, _POINT_CLOUD, _SEQUENTIAL = b"DRACO", 2, 0, 0
_HAS_METADATA = 0x8000
_LONGEST_HEADER = 1 << 16
_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"], start=1))
"""The NumPy type of each of Draco's data types."""
_UINT32, _UINT32_BYTES = 6, 4
_ROUNDED_TYPES = ("i4", "f8")
"""DracoPy would give these as float32, in which a point's time is off by up to a minute."""


class _Attribute(NamedTuple):
    type_place: int
    """Where its data type is in the stream. The number of its components follows that."""
    dtype: str
    components: int

    @property
    def size(self) -> int:
        return np.dtype(self.dtype).itemsize * self.components


class DracoStream:
    """A compressed cloud, and what its header says."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        cursor = Cursor(data[:_LONGEST_HEADER])
        magic, version, _, geometry, method, flags = _HEADER.unpack(cursor.take(_HEADER.size))
        if (magic, version, geometry) != (_MAGIC, _VERSION, _POINT_CLOUD):
            raise InputError(f"its data are not a Draco point cloud of version {_VERSION}")
        self._is_sequential = method == _SEQUENTIAL
        if flags & _HAS_METADATA:
            _skip_all_metadata(cursor)
        self.points = int.from_bytes(cursor.take(4), "little")
        (decoders,) = cursor.take(1)
        require(decoders == 1)
        self._attributes = [_read_attribute(cursor) for _ in range(cursor.unsigned())]
        self.point_size = sum(attribute.size for attribute in self._attributes)
        """The bytes of all the attributes of one point."""

    def decode(self) -> Bytes:
        """Returns (points, point_size) bytes, with each point's attributes laid end to end."""
        data, types = self._without_rounded_types()
        draco = need("DracoPy")
        try:
            decoded = draco.decode(data).attributes
            columns = [
                np.ascontiguousarray(attribute["data"], f"<{dtype}").view(np.uint8)
                for attribute, dtype in zip(decoded, types, strict=True)
            ]
            return np.hstack(columns).reshape(self.points, self.point_size)
        except MemoryError:
            raise
        except Exception as error:  # DracoPy has several errors for damaged bytes.
            raise InputError(f"its Draco data are cut off or damaged ({brief(error)})") from error

    def _without_rounded_types(self) -> tuple[bytes, list[str]]:
        """Declares the attributes that would be rounded as uint32, which keeps their bits.

        That holds only for the sequential method, but the other cannot store float64 at all.
        """
        data = bytearray(self._data)
        types = []
        for attribute in self._attributes:
            words = attribute.size // _UINT32_BYTES
            if self._is_sequential and attribute.dtype in _ROUNDED_TYPES:
                require(words <= np.iinfo(np.uint8).max)
                data[attribute.type_place : attribute.type_place + 2] = _UINT32, words
                types.append(_TYPES[_UINT32])
            else:
                types.append(attribute.dtype)
        return bytes(data), types


def _read_attribute(cursor: Cursor) -> _Attribute:
    type_place = cursor.place + 1
    _, data_type, components, _ = cursor.take(4)
    cursor.unsigned()  # This is its id.
    require(data_type in _TYPES and components)
    return _Attribute(type_place, _TYPES[data_type], components)


def _skip_all_metadata(cursor: Cursor) -> None:
    """Passes over the metadata of each attribute, and then over those of the cloud."""
    for _ in range(cursor.unsigned()):
        cursor.unsigned()  # This is the attribute's id.
        _skip_metadata(cursor)
    _skip_metadata(cursor)


def _skip_metadata(cursor: Cursor) -> None:
    """Metadata are named values, followed by further metadata that each have a name too."""
    nested = 0
    while True:
        for _ in range(cursor.unsigned()):
            _skip_name(cursor)
            cursor.block()
        nested += cursor.unsigned()
        if not nested:
            return
        nested -= 1
        _skip_name(cursor)


def _skip_name(cursor: Cursor) -> None:
    (length,) = cursor.take(1)
    cursor.take(length)
