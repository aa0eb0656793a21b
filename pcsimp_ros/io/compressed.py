"""CompressedPointCloud2 messages. The data of ours are a .pcsimp file."""

from typing import Any

import numpy as np

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.other_types import remedy_for
from pcsimp_ros.io.transport import TRANSPORT_FORMATS, read_transport
from pcsimp_ros.settings import DEFAULT_SETTINGS

COMPRESSED = "point_cloud_interfaces/msg/CompressedPointCloud2"
FORMAT = "pcsimp"
READABLE_FORMATS = (FORMAT, *TRANSPORT_FORMATS)
DEFINITION = """std_msgs/Header header
uint32 height
uint32 width
sensor_msgs/PointField[] fields
bool is_bigendian
uint32 point_step
uint32 row_step
uint8[] compressed_data
bool is_dense
string format
"""
_TYPES_OF_MESSAGES = {"i8": "f8", "u8": "f8"}
"""A PointField has no integers of 64 bits."""


def compressed_values(
    header: Header, data: bytes, points: int, form: str = FORMAT
) -> dict[str, Any]:
    """Returns the message's fields. The data describe their own layout, so that is left blank."""
    return {
        "header": header.values(),
        "height": 1,
        "width": points,
        "compressed_data": np.frombuffer(data, np.uint8),
        "is_dense": True,
        "format": form,
    }


def read_compressed(message: Any, limit: int) -> PointCloud:
    """Returns the message's points, of which there may be at most `limit`."""
    if message.format in TRANSPORT_FORMATS:
        return read_transport(message, limit)
    if message.format != FORMAT:
        raise InputError(f"it is compressed as {message.format!r}; {remedy_for(COMPRESSED)}")
    data = bytes(message.compressed_data)
    records = decode(data, DEFAULT_SETTINGS.thread_count, most_points=limit).records
    types = {name: records.dtype[name].str[1:] for name in records.dtype.names or ()}
    layout = [(name, "<" + _TYPES_OF_MESSAGES.get(own, own)) for name, own in types.items()]
    return PointCloud(records.astype(layout, copy=False), Header.of(message))
