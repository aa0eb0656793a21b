"""PCD, with NumPy alone so that a robot can save its map with only apt packages."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcsimp_ros.arrays import Floats, Records
from pcsimp_ros.errors import InputError
from pcsimp_ros.extras import need
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.narrowing import fits_float32
from pcsimp_ros.io.files.table import Table

_IDENTITY = "0 0 0 1 0 0 0"
_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
_LZF_GAIN = 100
"""LZF expands by less than this."""


def read(path: Path) -> Table:
    with path.open("rb") as file:
        header, comments = _header(file)
        names = header["FIELDS"]
        layout = zip(
            table.field_names(names),
            header["TYPE"],
            header["SIZE"],
            header.get("COUNT", ["1"] * len(names)),
            strict=True,
        )
        dtype = np.dtype(
            [(n, f"<{t.lower()}{s}", (int(c),) if int(c) != 1 else ()) for n, t, s, c in layout]
        )
        size = header.get("POINTS") or [header["WIDTH"][0], header["HEIGHT"][0]]
        count, left = (
            int(np.prod([int(n) for n in size], dtype=object)),
            path.stat().st_size - file.tell(),
        )
        _check_shape(header, count)
        encoding = header["DATA"][0].lower()
        if encoding == "ascii":
            table.check_count(count, 2 * len(names) - 1, left)
            records = _read_ascii(file, dtype) if count or left > 2 else np.zeros(0, dtype)
            if len(records) != count:
                raise InputError(f"its header claims {count:,} points, but it has {len(records):,}")
        elif encoding == "binary":
            table.check_count(count, dtype.itemsize, left)
            records = np.fromfile(file, dtype, count)
            table.check_nothing_follows(file, count, dtype.itemsize)
        elif encoding == "binary_compressed":
            table.check_count(count, dtype.itemsize / _LZF_GAIN, left)
            records = _decompress(file, dtype, count, left)
        else:
            raise InputError(f"its DATA is {encoding!r}, not ascii, binary or binary_compressed")
    if "_" in names:  # padding
        records = records[[n for n in dtype.names or () if n.strip("_")]]
    viewpoint = " ".join(f"{float(v):.9g}" for v in header.get("VIEWPOINT", ()))
    return Table(records, table.frame_from(comments), "" if viewpoint == _IDENTITY else viewpoint)


def _header(file: BinaryIO) -> tuple[dict[str, list[str]], list[str]]:
    header: dict[str, list[str]] = {}
    comments = []
    for _ in range(1000):
        line = file.readline(1 << 16).decode("utf-8-sig", "replace").strip()
        if line.startswith("#"):
            comments.append(line[1:].strip())
        elif line:
            key, *values = line.split()
            header[key.upper()] = values
        if "DATA" in header:
            break
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE", "DATA") if not header.get(key)]:
        raise InputError(f"it is not a whole PCD file: its header has no {missing[0]} line")
    return header, comments


def _check_shape(header: dict[str, list[str]], count: int) -> None:
    """Refuses a header that contradicts itself. A width or height of 0 stands for "not given"."""
    width, height = (int((header.get(key) or ["0"])[0]) for key in ("WIDTH", "HEIGHT"))
    if width * height > count:
        raise InputError(
            f"its header claims {count:,} points, but also {width:,} by {height:,}; mend the header"
        )


def _read_ascii(file: BinaryIO, dtype: "np.dtype[np.void]") -> Records:
    """A colour declared as a float may be written as one, or as the integer of its opaque bits."""
    names = dtype.names or ()
    colours = [name for name in names if name in ("rgb", "rgba") and dtype[name] == np.float32]
    wide = np.loadtxt(file, [(n, "f8" if n in colours else dtype[n]) for n in names], ndmin=1)
    records = wide.astype(dtype)
    for name in colours:
        opaque = (wide[name] >= 0xFF000000) & (wide[name] <= 0xFFFFFFFF)
        records[name].view(np.uint32)[opaque] = wide[name][opaque]
    return records


def _decompress(file: BinaryIO, dtype: "np.dtype[np.void]", count: int, left: int) -> Records:
    """The data are stored field by field."""
    records = np.zeros(count, dtype)
    if count:
        packed, size = struct.unpack("<II", file.read(8))
        if packed > left - 8 or size != records.nbytes:
            raise InputError("its compressed data are truncated; copy or export it again")
        data, offset = need("lzf").decompress(file.read(packed), size), 0
        for name in dtype.names or ():
            records[name] = np.frombuffer(data, dtype[name], count, offset)
            offset += count * dtype[name].itemsize
    return records


def write(path: Path, points: Table, precision: float | None) -> list[str]:
    notes: list[str] = []
    columns = {name: points.records[name] for name in points.names}
    colour = table.packed_colour(points.records)
    if colour is not None and not columns.keys() & {"rgb", "rgba"}:
        columns = {n: c for n, c in columns.items() if n not in table.CHANNELS}
        if "alpha" in columns and table.holds("u1", columns["alpha"]):
            columns["rgba"] = colour | columns.pop("alpha").astype(np.uint32) << 24
        else:
            columns["rgb"] = colour.view(np.float32)
    step = precision or (float(min(points.las.header.scales)) if points.las else None)
    if all(fits_float32(columns[axis], step) for axis in "xyz"):
        columns |= {axis: columns[axis].astype(np.float32) for axis in "xyz"}
    else:
        columns |= {axis: columns[axis].astype(np.float64) for axis in "xyz"}
        notes.append(
            "float32 would round the coordinates, so they are float64, which PCL's tools do not "
            "read; for those, give a --precision that float32 can keep, or a nearer origin"
        )
    columns |= {n: _for_pcl(n, values) for n, values in columns.items() if n not in ("x", "y", "z")}
    records = table.join(table.as_words(table.fit_types(columns, _TYPES, notes)))
    types = [records.dtype[name] for name in records.dtype.names or ()]
    lines = [
        "# .PCD v0.7",
        *(f"# {comment}" for comment in table.frame_comment(points.frame_id)),
        "VERSION 0.7",
        "FIELDS " + " ".join(records.dtype.names or ()),
        "SIZE " + " ".join(str(t.base.itemsize) for t in types),
        "TYPE " + " ".join(t.base.kind.upper() for t in types),
        "COUNT " + " ".join(str(t.itemsize // t.base.itemsize) for t in types),
        f"WIDTH {len(records)}",
        "HEIGHT 1",
        f"VIEWPOINT {points.viewpoint or _IDENTITY}",
        f"POINTS {len(records)}",
        "DATA binary\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode("ascii"))
        file.write(records.view(np.uint8).data)
    return notes


def _for_pcl(name: str, values: Floats) -> Floats:
    """Narrows the 64-bit columns that text gives, where that loses nothing. PCL reads no others."""
    if values.dtype.itemsize == 8 and values.dtype.kind in "fiu":
        if values.dtype.kind != "f" and name != "intensity":
            return values.astype(np.int32) if table.holds("i4", values) else values
        if table.holds("f4", values) or (values.dtype.kind == "f" and fits_float32(values)):
            return values.astype(np.float32)
    return values
