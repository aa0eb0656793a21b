"""Livox's CustomMsg, read from its serialized bytes.

A decoder would make a Python object of each point, which takes longer than all the rest of the
work. The points lie at even steps in those bytes, so NumPy can take them all at once.
"""

import struct

import numpy as np

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.message_layout import MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.limits import check_count

PACKAGES = ("livox_ros_driver2", "livox_ros_driver", "livox_interfaces")
LIVOX_TYPES = tuple(f"{package}/msg/CustomMsg" for package in PACKAGES)
DEFINITIONS = {
    "CustomPoint": """uint32 offset_time
float32 x
float32 y
float32 z
uint8 reflectivity
uint8 tag
uint8 line
""",
    "CustomMsg": """std_msgs/Header header
uint64 timebase
uint32 point_num
uint8 lidar_id
uint8[3] rsvd
CustomPoint[] points
""",
}

_POINT = np.dtype(
    [
        ("offset_time", "<u4"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("z", "<f4"),
        ("reflectivity", "u1"),
        ("tag", "u1"),
        ("line", "u1"),
    ],
    align=True,
)
_LAYOUT = MessageLayout.of(_POINT)
_POINT_STEP = _POINT.itemsize
_PACKED_STEP = _POINT_STEP - 1
"""CDR has a byte of padding between two points. ROS 1 has none."""
_BIG_ENDIAN, _LITTLE_ENDIAN = b"\0\0\0\0", b"\0\1\0\0"
"""The four bytes that start a CDR message. Its fields are aligned from their end."""
_CDR_START = len(_LITTLE_ENDIAN)
_BYTE_ORDERS = {_BIG_ENDIAN[:2]: ">", _LITTLE_ENDIAN[:2]: "<"}
_STAMP = "iII"
"""Seconds, nanoseconds, and the length of the frame id that follows."""
_COUNTS = "16xI"
"""The fields from timebase to rsvd, which we do not need, and the length of the points' array."""
_TIMEBASE_ALIGNMENT = 8
_MOST_END_PADDING = 7
_ROS1_SEQUENCE_BYTES = 4


def read_livox(data: bytes, limit: int) -> PointCloud:
    """Returns the points of a CDR message, with Livox's own fields and a zero for the padding."""
    order = _BYTE_ORDERS.get(data[:2])
    if order is None:
        raise InputError("it is not a Livox CustomMsg in CDR")
    try:
        seconds, nanoseconds, name_length = struct.unpack_from(order + _STAMP, data, _CDR_START)
        name_start = _CDR_START + struct.calcsize(order + _STAMP)
        counts_start = _aligned(name_start + name_length)
        (count,) = struct.unpack_from(order + _COUNTS, data, counts_start)
        frame_id = data[name_start : name_start + name_length].removesuffix(b"\0").decode()
    except (struct.error, UnicodeDecodeError) as error:
        raise InputError("it is a Livox CustomMsg whose header is cut off or damaged") from error
    check_count(count, limit)

    points_start = counts_start + struct.calcsize(order + _COUNTS)
    given = np.frombuffer(data, np.uint8, offset=points_start)
    needed = max(count * _POINT_STEP - 1, 0)  # No padding need follow the last point.
    if not needed <= len(given) <= needed + _MOST_END_PADDING:
        raise InputError(f"its {len(given):,} bytes of data do not fit {count:,} Livox points")
    points = np.empty(count * _POINT_STEP, np.uint8)
    points[:needed] = given[:needed]
    points[_PACKED_STEP::_POINT_STEP] = 0  # DDS may leave any value there.
    layout = _LAYOUT._replace(big_endian=order == ">")
    header = Header(seconds * SECOND + nanoseconds, frame_id)
    return PointCloud(points.view(layout.dtype), header, layout=layout)


def ros1_to_cdr(data: bytes) -> memoryview:
    """Returns a ROS 1 CustomMsg as ROS 2 serializes it. Damaged bytes raise an error."""
    seconds, nanoseconds, name_length = struct.unpack_from(f"<{_STAMP}", data, _ROS1_SEQUENCE_BYTES)
    name_start = _ROS1_SEQUENCE_BYTES + struct.calcsize(f"<{_STAMP}")
    counts_start = name_start + name_length
    points_start = counts_start + struct.calcsize(f"<{_COUNTS}")
    (count,) = struct.unpack_from(f"<{_COUNTS}", data, counts_start)
    packed = np.frombuffer(data, f"V{_PACKED_STEP}", offset=points_start)
    if len(packed) != count:
        raise InputError(f"it has {len(packed):,} Livox points, but claims {count:,}")

    head = _LITTLE_ENDIAN + struct.pack(f"<{_STAMP}", seconds, nanoseconds, name_length + 1)
    head += data[name_start:counts_start] + b"\0"
    head = head.ljust(_aligned(len(head)), b"\0") + data[counts_start:points_start]
    converted = np.zeros(len(head) + max(count * _POINT_STEP - 1, 0), np.uint8)
    converted[: len(head)] = np.frombuffer(head, np.uint8)
    np.ndarray(count, packed.dtype, converted, len(head), _POINT_STEP)[:] = packed
    return converted.data


def _aligned(place: int) -> int:
    """Returns where the timebase starts, if the header ends at this place."""
    return place + -(place - _CDR_START) % _TIMEBASE_ALIGNMENT
