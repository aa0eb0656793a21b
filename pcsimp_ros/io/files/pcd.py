"""PCD, with NumPy alone, so that a robot can save its map with only apt packages."""

import math
import struct
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcsimp_ros.arrays import Column, Records
from pcsimp_ros.cloud import attributes
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, CHANNELS, Columns, field_names, holds, join
from pcsimp_ros.errors import InputError
from pcsimp_ros.extras import need
from pcsimp_ros.io.files import headers
from pcsimp_ros.io.files.columns import ALL_NUMBER_TYPES, fit_to_format, without_coordinates
from pcsimp_ros.io.files.narrowing import fits_float32
from pcsimp_ros.settings import Settings

_IDENTITY = "0 0 0 1 0 0 0"
_LZF_GAIN = 100
"""LZF expands by less than this."""
_LZF_SIZES = struct.Struct("<II")
"""The packed and the unpacked size, which come before compressed data."""
_MOST_HEADER_LINES = 1000
_LONGEST_LINE = 1 << 16
_OPAQUE_COLOURS = 0xFF000000, 0xFFFFFFFF
_WIDE_TYPES = ("i8", "u8", "f8")

Entries = dict[str, list[str]]
"""The words of each line of the header, by its keyword."""


def read(path: Path) -> PointCloud:
    """Returns the points of a PCD file in any of its three encodings."""
    with path.open("rb") as file:
        entries, comments = _read_header(file)
        records = _read_records(file, entries, path.stat().st_size - file.tell())
    if "_" in entries["FIELDS"]:  # PCL gives padding this name.
        records = records[[name for name in records.dtype.names or () if name.strip("_")]]
    viewpoint = " ".join(f"{float(value):.9g}" for value in entries.get("VIEWPOINT", ()))
    viewpoint = "" if viewpoint == _IDENTITY else viewpoint
    details = replace(headers.details_from(comments), viewpoint=viewpoint)
    frame_id = headers.from_comments(comments, headers.FRAME_KEY)
    return PointCloud(records, Header(0, frame_id), file=details)


def _read_header(file: BinaryIO) -> tuple[Entries, list[str]]:
    entries: Entries = {}
    comments = []
    for _ in range(_MOST_HEADER_LINES):
        line = file.readline(_LONGEST_LINE).decode("utf-8-sig", "replace").strip()
        if line.startswith("#"):
            comments.append(line[1:].strip())
        elif line:
            keyword, *values = line.split()
            entries[keyword.upper()] = values
        if "DATA" in entries:
            break
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE", "DATA") if not entries.get(key)]:
        raise InputError(f"it is not a whole PCD file: its header has no {missing[0]} line")
    return entries, comments


def _record_type(entries: Entries) -> "np.dtype[np.void]":
    names = field_names(entries["FIELDS"])
    lengths = map(int, entries.get("COUNT", ["1"] * len(names)))
    fields = zip(names, entries["TYPE"], entries["SIZE"], lengths, strict=True)
    return np.dtype(
        [
            (name, f"<{kind.lower()}{size}", () if length == 1 else (length,))
            for name, kind, size, length in fields
        ]
    )


def _point_count(entries: Entries) -> int:
    if not entries.get("POINTS"):
        return int(entries["WIDTH"][0]) * int(entries["HEIGHT"][0])
    count = int(entries["POINTS"][0])
    width, height = (int((entries.get(key) or ["0"])[0]) for key in ("WIDTH", "HEIGHT"))
    if width * height > count:
        raise InputError(
            f"its header claims {count:,} points, but also {width:,} by {height:,}; mend the header"
        )
    return count


def _read_records(file: BinaryIO, entries: Entries, available: int) -> Records:
    dtype, count = _record_type(entries), _point_count(entries)
    encoding = entries["DATA"][0].lower()
    if encoding == "ascii":
        headers.check_claim(count, 2 * len(entries["FIELDS"]) - 1, available)
        records = _read_ascii(file, dtype) if available > len("\r\n") else np.zeros(0, dtype)
        if len(records) != count:
            raise InputError(f"its header claims {count:,} points, but it has {len(records):,}")
        return records
    if encoding == "binary":
        headers.check_claim(count, dtype.itemsize, available)
        records = np.fromfile(file, dtype, count)
        headers.check_nothing_follows(file, count, dtype.itemsize)
        return records
    if encoding == "binary_compressed":
        headers.check_claim(count, dtype.itemsize / _LZF_GAIN, available)
        return _read_compressed(file, dtype, count, available)
    raise InputError(f"its DATA is {encoding!r}, not ascii, binary or binary_compressed")


def _read_ascii(file: BinaryIO, dtype: "np.dtype[np.void]") -> Records:
    """A colour declared as a float may be written as one, or as the integer of its opaque bits."""
    names = dtype.names or ()
    colours = [n for n in names if n in attributes.PACKED_COLOUR_FIELDS and dtype[n] == np.float32]
    wide = np.loadtxt(file, [(n, "f8" if n in colours else dtype[n]) for n in names], ndmin=1)
    records: Records = wide.astype(dtype)
    for name in colours:
        is_integer = (wide[name] >= _OPAQUE_COLOURS[0]) & (wide[name] <= _OPAQUE_COLOURS[1])
        records[name].view(np.uint32)[is_integer] = wide[name][is_integer]
    return records


def _read_compressed(
    file: BinaryIO, dtype: "np.dtype[np.void]", count: int, available: int
) -> Records:
    """Compressed data are stored field by field, and not point by point."""
    records = np.zeros(count, dtype)
    if count == 0:
        return records
    packed_size, size = _LZF_SIZES.unpack(file.read(_LZF_SIZES.size))
    if packed_size > available - _LZF_SIZES.size or size != records.nbytes:
        raise InputError("its compressed data are truncated; copy or export it again")
    data = need("lzf").decompress(file.read(packed_size), size)
    offset = 0
    for name in dtype.names or ():
        records[name] = np.frombuffer(data, dtype[name], count, offset)
        offset += count * dtype[name].itemsize
    return records


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes a binary PCD file, in the types that PCL reads wherever they lose nothing."""
    precision = settings.precision
    notes: list[str] = []
    columns = _with_packed_colour(cloud.columns())
    las = cloud.file.las
    step = precision or (float(min(las.header.scales)) if las else None)
    is_float32 = all(fits_float32(columns[axis], step) for axis in AXES)
    if not is_float32:
        notes.append(
            "float32 would round the coordinates, so they are float64, which PCL's tools do not "
            "read; for those, give a --precision that float32 can keep, or a nearer origin"
        )
    columns |= {axis: columns[axis].astype("f4" if is_float32 else "f8") for axis in AXES}
    columns |= {n: _narrowed(n, values) for n, values in without_coordinates(columns).items()}
    records = join(fit_to_format(columns, ALL_NUMBER_TYPES, notes))

    names = records.dtype.names or ()
    types = [records.dtype[name] for name in names]
    lines = [
        "# .PCD v0.7",
        *(f"# {comment}" for comment in headers.comments_for(cloud)),
        "VERSION 0.7",
        "FIELDS " + " ".join(names),
        "SIZE " + " ".join(str(dtype.base.itemsize) for dtype in types),
        "TYPE " + " ".join(dtype.base.kind.upper() for dtype in types),
        "COUNT " + " ".join(str(math.prod(dtype.shape)) for dtype in types),
        f"WIDTH {len(records)}",
        "HEIGHT 1",
        f"VIEWPOINT {cloud.file.viewpoint or _IDENTITY}",
        f"POINTS {len(records)}",
        "DATA binary\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode("ascii"))
        file.write(records.view(np.uint8).data)
    return notes


def _with_packed_colour(columns: Columns) -> Columns:
    levels = attributes.colour_bytes(columns)
    if levels is None or not columns.keys().isdisjoint(attributes.PACKED_COLOUR_FIELDS):
        return columns
    channels: Columns = dict(zip(CHANNELS, levels.T, strict=True))
    if "alpha" in columns and holds("u1", columns["alpha"]):
        channels["alpha"] = columns["alpha"]
    others = {name: values for name, values in columns.items() if name not in channels}
    packed = attributes.pack_colour(channels)
    return others | ({"rgba": packed} if "alpha" in channels else {"rgb": packed.view(np.float32)})


def _narrowed(name: str, values: Column) -> Column:
    """Narrows the 64-bit columns that text gives, where that loses nothing. PCL reads no others."""
    if values.dtype.str[1:] not in _WIDE_TYPES:
        return values
    is_float = values.dtype.kind == "f"
    if not is_float and name != "intensity":
        return values.astype(np.int32) if holds("i4", values) else values
    fits = holds("f4", values) or (is_float and fits_float32(values))
    return values.astype(np.float32) if fits else values
