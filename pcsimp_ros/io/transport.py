"""The CompressedPointCloud2 messages of point_cloud_transport's zstd, zlib and Draco plugins.

Each has all the fields of the PointCloud2 that it was made from, and only the data are compressed.
"""

import zlib
from collections.abc import Callable
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import numpy as np

from pcsimp_ros.cloud.message_layout import Field
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.extras import need
from pcsimp_ros.io.draco_stream import DracoStream
from pcsimp_ros.io.limits import LARGEST_UNPACKED, check_count, check_unpacked_size
from pcsimp_ros.io.point_cloud2 import read_cloud

DRACO = "draco"
_ZLIB_OR_GZIP = zlib.MAX_WBITS + 32
"""The zlib plugin writes a gzip header, and reads either."""
_SHARED_FIELDS = ("header", "height", "width", "fields", "is_bigendian", "point_step", "row_step")


def _unpack_zstd(data: bytes, most_bytes: int) -> bytes:
    zstandard = need("zstandard")
    try:
        unpacked: bytes = zstandard.ZstdDecompressor().stream_reader(data).read(most_bytes)
    except zstandard.ZstdError as error:
        raise InputError(f"its zstd data are damaged ({brief(error)})") from error
    return unpacked


def _unpack_zlib(data: bytes, most_bytes: int) -> bytes:
    stream = zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        unpacked = stream.decompress(data, most_bytes)
    except zlib.error as error:
        raise InputError(f"its zlib data are damaged ({brief(error)})") from error
    if len(unpacked) < most_bytes and not stream.eof:
        raise InputError("its zlib data are cut off")
    return unpacked


_UNPACKERS: dict[str, Callable[[bytes, int], bytes]] = {"zstd": _unpack_zstd, "zlib": _unpack_zlib}
LOSSLESS_FORMATS = tuple(_UNPACKERS)
TRANSPORT_FORMATS = (*LOSSLESS_FORMATS, DRACO)


def read_transport(message: Any, limit: int) -> PointCloud:
    """Returns the points of a message in one of TRANSPORT_FORMATS, if it has at most `limit`."""
    width, height = int(message.width), int(message.height)
    check_count(width * height, limit)
    size = width * height * int(message.point_step)
    check_unpacked_size(size)
    if width * height == 0:
        return _read_as_plain(message, b"")
    data = bytes(message.compressed_data)
    if message.format == DRACO:
        return _read_draco(message, DracoStream(data))

    size_with_padded_rows = min(max(size, height * int(message.row_step)), LARGEST_UNPACKED)
    unpacked = _UNPACKERS[message.format](data, size_with_padded_rows + 1)
    if len(unpacked) > size_with_padded_rows:
        raise InputError(
            f"its {message.format} data unpack to more than the {size_with_padded_rows:,} bytes "
            f"of its {width} by {height} points"
        )
    return _read_as_plain(message, unpacked)


def _read_as_plain(message: Any, data: Any, **changes: Any) -> PointCloud:
    values = {name: getattr(message, name) for name in _SHARED_FIELDS}
    return read_cloud(SimpleNamespace(**values | changes, data=data))


def _read_draco(message: Any, stream: DracoStream) -> PointCloud:
    """The stream has an attribute for each field, in their order. The last ones may be missing."""
    claimed = int(message.width) * int(message.height)
    if not 0 < stream.points <= claimed:
        raise InputError(f"its Draco data hold {stream.points:,} points, but it has {claimed:,}")
    check_unpacked_size(stream.points * stream.point_size)
    declared = [Field(f.name, f.offset, f.datatype, f.count) for f in message.fields]
    ends = list(accumulate(field.item_bytes * max(field.length, 1) for field in declared))
    if stream.point_size not in ends:
        raise InputError(
            f"its Draco data have {stream.point_size} bytes a point, unlike its fields"
        )
    held = ends.index(stream.point_size) + 1

    rows = np.zeros((stream.points, int(message.point_step)), np.uint8)
    shape = {"width": stream.points, "height": 1, "fields": message.fields[:held]}
    cloud = _read_as_plain(message, rows, **shape)
    values = np.split(stream.decode(), ends[: held - 1], axis=1)
    for field, value in zip(declared, values, strict=False):
        place = cloud.record_bytes[:, field.offset : field.offset + value.shape[1]]
        if place.shape != value.shape:
            raise InputError(f"its field {field.name!r} ends past its point_step")
        place[:] = value
    return cloud
