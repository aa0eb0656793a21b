"""One sensor message's points as raw records, read from and written to PointCloud2 and LaserScan.

The readers take any object with the message's attributes, so live and bag messages share them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints, Records
from pcsimp_ros.errors import InputError

CLOUD = "sensor_msgs/msg/PointCloud2"
SCAN = "sensor_msgs/msg/LaserScan"
MULTI_ECHO_SCAN = "sensor_msgs/msg/MultiEchoLaserScan"
LIDAR_TYPES = (CLOUD, SCAN, MULTI_ECHO_SCAN)
_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
_CODES = {name: code for code, name in _TYPES.items()}
_BEAM = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("index", "<i4")])


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int
    length: int


class Header(NamedTuple):
    stamp: int
    """Nanoseconds. It never passes through a float."""
    frame_id: str

    @classmethod
    def of(cls, message: Any) -> "Header":
        stamp = message.header.stamp
        return cls(int(stamp.sec) * 10**9 + int(stamp.nanosec), message.header.frame_id)

    def values(self) -> dict[str, Any]:
        # A clamped second leaves the rest in nanosec, as in the message that held such a stamp.
        sec = min(self.stamp // 10**9, 2**31 - 1)
        stamp = {"sec": sec, "nanosec": self.stamp - sec * 10**9}
        return {"stamp": stamp, "frame_id": self.frame_id}


@dataclass(frozen=True)
class Frame:
    header: Header
    fields: tuple[Field, ...]
    rows: Ints
    """(N, point_step) bytes, padding included."""
    big_endian: bool = False
    beam_period: float = 0.0
    """Seconds from one beam of a scan to the next."""

    @classmethod
    def from_records(cls, header: Header, records: Records) -> "Frame":
        """From little-endian records of scalar fields."""
        layout: Mapping[str, Any] = records.dtype.fields or {}
        fields = tuple(Field(n, f[1], _CODES[f[0].str[1:]], 1) for n, f in layout.items())
        data = np.ascontiguousarray(records).view(np.uint8)
        return cls(header, fields, data.reshape(len(records), records.itemsize))

    def column(self, name: str) -> Floats | None:
        """A view of the field of this name, in any case, or of its first element."""
        for field in self.fields:
            if field.name.lower() == name and field.datatype in _TYPES:
                dtype = np.dtype("<>"[self.big_endian] + _TYPES[field.datatype])
                if not len(self.rows):
                    return np.zeros(0, dtype)
                return np.ndarray(
                    len(self.rows), dtype, self.rows, field.offset, self.rows.strides[:1]
                )
        return None

    @property
    def xyz(self) -> Floats:
        x, y, z = (self.column(axis) for axis in "xyz")
        if x is None or y is None or z is None:
            return np.zeros((0, 3), np.float32)
        step = y.ctypes.data - x.ctypes.data
        if x.dtype == y.dtype == z.dtype and z.ctypes.data - y.ctypes.data == step:
            return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], step))
        return np.stack([x, y, z], axis=1)

    def take(self, indices: Ints) -> "Frame":
        return replace(self, rows=self.rows.take(indices, axis=0), beam_period=0.0)

    def with_columns(self, columns: Mapping[str, Floats]) -> "Frame":
        """Appends fields, aligned, after each record. A name in use gains the prefix `pcsimp_`."""
        fields, step = list(self.fields), self.rows.shape[1]
        start = step + -step % 4
        rows = np.zeros((len(self.rows), start + 4 * len(columns)), np.uint8)
        rows[:, :step] = self.rows
        for place, (name, values) in enumerate(columns.items()):
            while any(field.name == name for field in fields):
                name = f"pcsimp_{name}"
            offset, size = start + 4 * place, values.itemsize
            stored = values.astype(values.dtype.newbyteorder(">" if self.big_endian else "<"))
            rows[:, offset : offset + size] = stored.view(np.uint8).reshape(-1, size)
            fields.append(Field(name, offset, _CODES[values.dtype.str[1:]], 1))
        return replace(self, fields=tuple(fields), rows=rows)

    def values(self) -> dict[str, Any]:
        """The fields of an unorganised PointCloud2. All its points must be valid."""
        count, step = self.rows.shape
        names = ("name", "offset", "datatype", "count")
        return {
            "header": self.header.values(),
            "height": 1,
            "width": count,
            "fields": [dict(zip(names, field, strict=True)) for field in self.fields],
            "is_bigendian": self.big_endian,
            "point_step": step,
            "row_step": count * step,
            "data": self.rows.reshape(-1),
            "is_dense": True,
        }


def read_frame(message: Any, limit: int) -> Frame:
    """Reads a PointCloud2 or a LaserScan of at most `limit` points, or says what is wrong."""
    is_scan = hasattr(message, "ranges")
    if not is_scan:
        count = int(message.width) * int(message.height)
    elif _has_echoes(message):
        count = sum(len(beam.echoes) for beam in message.ranges)
    else:
        count = len(message.ranges)
    if count > limit:
        raise InputError(f"it has {count:,} points, over max_message_points ({limit:,})")
    return _read_scan(message) if is_scan else _read_cloud(message)


def _read_cloud(message: Any) -> Frame:
    width, height, step = int(message.width), int(message.height), int(message.point_step)
    fields = tuple(
        Field(f.name, int(f.offset), int(f.datatype), int(f.count)) for f in message.fields
    )
    header, big_endian = Header.of(message), bool(message.is_bigendian)
    data = np.frombuffer(message.data, np.uint8)
    if width * height == 0:
        if len(data):
            raise InputError(f"it has {len(data):,} bytes of data but is {width} by {height}")
        if not fields:
            return Frame(header, fields, np.zeros((0, step), np.uint8), big_endian)

    fields = _mend_counts(fields, step, width * height)
    for field in fields:
        size = np.dtype(_TYPES.get(field.datatype, "u1")).itemsize * max(field.length, 1)
        if field.offset + size > step:
            raise InputError(
                f"its field {field.name!r} ends at byte {field.offset + size}, "
                f"past point_step {step}"
            )
    if step > 1 << 20:
        raise InputError(f"its point_step of {step:,} bytes is over a megabyte")
    usable = {field.name.lower() for field in fields if field.datatype in _TYPES}
    if missing := [axis for axis in "xyz" if axis not in usable]:
        names = [field.name for field in fields[:20]]
        raise InputError(f"it has no numeric field {' or '.join(missing)}; its fields are {names}")

    # Drivers leave row_step at zero or stale, so it counts only where the data bear it out.
    packed, row_step = width * step, int(message.row_step)
    if height <= 1 or len(data) == height * packed:
        row_step = packed
    if row_step < packed or len(data) < height * row_step:
        raise InputError(
            f"its {len(data):,} bytes of data do not fit {width} by {height} points with "
            f"point_step {step} and row_step {message.row_step}"
        )
    rows = data[: height * row_step].reshape(height, row_step)[:, :packed]
    return Frame(header, fields, np.ascontiguousarray(rows).reshape(-1, step), big_endian)


def _mend_counts(fields: tuple[Field, ...], step: int, points: int) -> tuple[Field, ...]:
    """Some drivers put the number of points, or a size in bytes, in PointField.count."""
    mended = []
    for field in fields:
        size = np.dtype(_TYPES.get(field.datatype, "u1")).itemsize
        end = min((other.offset for other in fields if other.offset > field.offset), default=step)
        room = (end - field.offset) // size
        is_scalar = room == 1 or field.length == points or field.name.lower() in ("x", "y", "z")
        is_wrong = field.length > max(room, 1) and is_scalar
        mended.append(field._replace(length=1) if is_wrong else field)
    return tuple(mended)


def _has_echoes(message: Any) -> bool:
    return len(message.ranges) > 0 and hasattr(message.ranges[0], "echoes")


def _returns(message: Any) -> tuple[Ints, Floats, Floats]:
    """Returns the beam number, range and intensity of each return of either kind of scan."""
    if not _has_echoes(message):
        ranges = np.asarray(message.ranges, np.float32)
        return np.arange(len(ranges)), ranges, np.asarray(message.intensities, np.float32)
    counts = [len(beam.echoes) for beam in message.ranges]
    ranges, intensities = (
        np.array([echo for beam in beams for echo in beam.echoes], np.float32)
        for beams in (message.ranges, message.intensities)
    )
    return np.repeat(np.arange(len(counts)), counts), ranges, intensities


def _read_scan(message: Any) -> Frame:
    """One row a beam or echo, with NaN where there is no return."""
    beam_numbers, ranges, intensities = _returns(message)
    first, step = float(message.angle_min), float(message.angle_increment)
    nearest, farthest = float(message.range_min), float(message.range_max)
    if len(ranges):
        if not math.isfinite(first + step) or (step == 0 and len(ranges) > 1):
            raise InputError(f"its angle_min is {first} and its angle_increment {step}")
        if not nearest < farthest:
            raise InputError(f"its range_min {nearest} is not below its range_max {farthest}")
    if len(intensities) not in (0, len(ranges)):
        raise InputError(f"it has {len(ranges)} ranges but {len(intensities)} intensities")

    beams = np.zeros(len(ranges), _BEAM)
    beams["index"] = beam_numbers
    angles = first + step * beams["index"].astype(np.float64)
    with np.errstate(invalid="ignore"):
        # As in laser_geometry, range_max itself is no return; and SICK sends 0 for none.
        hits = np.where((ranges > 0) & (ranges >= nearest) & (ranges < farthest), ranges, np.nan)
        beams["x"], beams["y"] = hits * np.cos(angles), hits * np.sin(angles)
    if len(intensities):
        beams["intensity"] = intensities
    period = float(message.time_increment)
    frame = Frame.from_records(Header.of(message), beams)
    return replace(frame, beam_period=period if abs(period) * len(message.ranges) < 10 else 0.0)
