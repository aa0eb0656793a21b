"""Views the bytes of a PointCloud2 as records, whatever its driver has got wrong about them.

`sensor_msgs_py` ignores `row_step`, trusts `is_dense` and cannot write padded records.
"""

from typing import Any

import numpy as np

from pcsimp_ros.arrays import Bytes
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.message_layout import DATATYPES, Field, MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.errors import InputError

LARGEST_POINT_STEP = 1 << 20
MOST_LISTED_FIELDS = 20


def read_cloud(message: Any) -> PointCloud:
    """Returns the message's points. They are copied only if its rows are padded."""
    width, height, step = int(message.width), int(message.height), int(message.point_step)
    declared = [Field(f.name, int(f.offset), int(f.datatype), int(f.count)) for f in message.fields]
    fields = tuple(_mend_count(field, declared, step, width * height) for field in declared)
    layout = MessageLayout(fields, step, bool(message.is_bigendian))
    data = np.frombuffer(message.data, np.uint8)
    is_empty = width * height == 0
    if is_empty and len(data):
        raise InputError(f"it has {len(data):,} bytes of data but is {width} by {height}")
    if fields or not is_empty:
        _check_layout(layout)
        data = _without_row_padding(data, width, height, step, int(message.row_step))
    return PointCloud(data.view(layout.dtype), Header.of(message), layout=layout)


def _mend_count(field: Field, fields: list[Field], step: int, points: int) -> Field:
    """Some drivers put the number of points, or a size in bytes, in PointField.count."""
    if field.length <= 1:
        return field
    end = min((other.offset for other in fields if other.offset > field.offset), default=step)
    room = (end - field.offset) // field.item_bytes
    is_scalar = room == 1 or field.length == points or field.name.lower() in AXES
    return field._replace(length=1) if field.length > room and is_scalar else field


def _check_layout(layout: MessageLayout) -> None:
    step = layout.point_step
    for field in layout.fields:
        end = field.offset + field.item_bytes * max(field.length, 1)
        if end > step:
            raise InputError(f"its field {field.name!r} ends at byte {end}, past point_step {step}")
    if step > LARGEST_POINT_STEP:
        raise InputError(f"its point_step of {step:,} bytes is over a megabyte")
    usable = {field.name.lower() for field in layout.fields if field.datatype in DATATYPES}
    if missing := [axis for axis in AXES if axis not in usable]:
        names = [field.name for field in layout.fields[:MOST_LISTED_FIELDS]]
        raise InputError(f"it has no numeric field {' or '.join(missing)}; its fields are {names}")


def _without_row_padding(data: Bytes, width: int, height: int, step: int, row_step: int) -> Bytes:
    # Drivers leave row_step at zero or stale, so it counts only where the data bear it out.
    packed = width * step
    stride = packed if height <= 1 or len(data) == height * packed else row_step
    if stride < packed or len(data) < height * stride:
        raise InputError(
            f"its {len(data):,} bytes of data do not fit {width} by {height} points with "
            f"point_step {step} and row_step {row_step}"
        )
    rows = data[: height * stride].reshape(height, stride)[:, :packed]
    return np.ascontiguousarray(rows).reshape(-1)
