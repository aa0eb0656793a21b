"""A file's points with all their attributes, and what formats share in converting them."""

import copy
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from pcsimp_ros.arrays import Floats, Ints, Records
from pcsimp_ros.errors import InputError
from pcsimp_ros.settings import MOST_POINTS

CHANNELS = ("red", "green", "blue")
_LOOK_AHEAD = 1 << 20
Columns = dict[str, Floats]


@dataclass(frozen=True)
class Table:
    records: Records
    frame_id: str = ""
    viewpoint: str = ""
    """A PCD file's, unless it is the identity."""
    las: Any = None
    """A LAS file's header and raw points, so that LAS to LAS changes nothing."""
    from_sensor: bool = False
    notes: tuple[str, ...] = ()
    """What reading left behind."""

    def __post_init__(self) -> None:
        if any(axis not in self.names or self.records[axis].ndim > 1 for axis in "xyz"):
            raise InputError(f"it needs the fields x, y and z, but has {list(self.names)}")
        kinds = {name: self.records.dtype[name].base.kind for name in self.names}
        if odd := [
            n
            for n, kind in kinds.items()
            if kind not in ("fiu" if n in ("x", "y", "z") else "fiubUS")
        ]:
            raise InputError(f"its field {odd[0]!r} does not hold plain numbers; convert it")

    @property
    def names(self) -> tuple[str, ...]:
        return self.records.dtype.names or ()

    @property
    def xyz(self) -> Floats:
        return np.asarray(structured_to_unstructured(self.records[["x", "y", "z"]]))

    @property
    def has_coordinate_system(self) -> bool:
        records = [*self.las.header.vlrs, *(self.las.header.evlrs or ())] if self.las else []
        return any(record.user_id == "LASF_Projection" for record in records)

    def take(self, rows: Ints) -> "Table":
        return replace(self, records=self.records[rows], las=self.las and _take_las(self.las, rows))

    def with_columns(self, columns: Columns) -> "Table":
        own = {name: self.records[name] for name in self.names}
        names = field_names([*own, *columns])
        added = dict(zip(names[len(own) :], columns.values(), strict=True))
        return replace(self, records=join(own | added))


def _take_las(las: Any, rows: Ints) -> Any:
    return type(las)(copy.deepcopy(las.header), las.points[rows])


def check_count(count: int, bytes_each: float, available: int) -> None:
    """Refuses a header's claim before memory is taken for it."""
    if count < 0 or count * bytes_each > available:
        raise InputError(
            f"its header claims {count:,} entries, more than its {available:,} bytes hold; "
            "it is truncated, so copy or export it again"
        )
    if count > MOST_POINTS:
        raise InputError(f"it has {count:,} points, over the limit of {MOST_POINTS:,}; tile it")


def check_nothing_follows(file: BinaryIO, count: int, bytes_each: int) -> None:
    """Refuses a file that goes on after the points that its header claims. Padding may follow."""
    if len(file.read(_LOOK_AHEAD).strip(b"\0").strip()) >= bytes_each / 2:
        raise more_than_claimed(count)


def more_than_claimed(count: int) -> InputError:
    """Returns the error for a file whose writer did not update its header."""
    return InputError(
        f"its header claims {count:,} points, but more data follow them; it was not closed "
        "properly, so mend its count or export it again"
    )


def field_names(names: list[str]) -> list[str]:
    """Makes the names distinct, and those with a meaning here lower case."""
    known = {"x", "y", "z", "intensity", "rgb", "rgba", "alpha", *CHANNELS}
    distinct: list[str] = []
    for place, given in enumerate(names, start=1):
        name = given.lower() if given.lower() in known else given or f"column{place}"
        while name in distinct:
            name += "_"
        distinct.append(name)
    return distinct


def join(columns: Mapping[str, Floats]) -> Records:
    """Packed little-endian records."""
    layout = [(n, c.dtype.newbyteorder("<"), c.shape[1:]) for n, c in columns.items()]
    records = np.empty(len(columns["x"]), layout)
    for name, column in columns.items():
        records[name] = column
    return records


def _packed_field(records: Records) -> str | None:
    names = records.dtype.names or ()
    return next((n for n in ("rgb", "rgba") if n in names and records.dtype[n].itemsize == 4), None)


def colour_bytes(columns: Columns) -> Ints | None:
    """(n, 3) uint8 from the red, green and blue columns, if they fit that without loss."""
    if not all(name in columns and holds("i4", columns[name]) for name in CHANNELS):
        return None
    channels = np.stack([columns[name] for name in CHANNELS], axis=1)
    if channels.dtype.kind == "f" and channels.max(initial=0) <= 1:  # shares, not levels
        return None
    channels = channels.astype(np.int32)
    if channels.max(initial=0) > 255:  # LAS stretches bytes to sixteen bits, in either of two ways
        for stretch in 257, 256:
            if not (channels % stretch).any():
                channels = channels // stretch
                break
    return channels.astype(np.uint8) if ((channels >= 0) & (channels <= 255)).all() else None


def packed_colour(records: Records) -> Ints | None:
    """Each point's colour as PCL packs it, 0xAARRGGBB."""
    if name := _packed_field(records):
        return records[name].view(records.dtype[name].str[0] + "u4")
    channels = colour_bytes({n: records[n] for n in records.dtype.names or ()})
    if channels is None:
        return None
    red, green, blue = channels.astype(np.uint32).T
    packed: Ints = red << 16 | green << 8 | blue
    return packed


def plain_columns(records: Records) -> Columns:
    """One column a value, for formats that have neither arrays nor packed colours."""
    columns: list[tuple[str, Floats]] = []
    for name in records.dtype.names or ():
        values = records[name]
        if name == _packed_field(records):
            packed = values.view(values.dtype.str[0] + "u4")
            shifts = dict(zip((*CHANNELS, "alpha"), (16, 8, 0, 24), strict=True))
            wanted = (*CHANNELS, "alpha") if name == "rgba" else CHANNELS
            columns += [(n, (packed >> shifts[n]).astype(np.uint8)) for n in wanted]
        elif values.ndim > 1:
            flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
            columns += [(f"{name}_{i}", part) for i, part in enumerate(flat.T)]
        else:
            columns.append((name, values))
    return dict(zip(field_names([n for n, _ in columns]), (c for _, c in columns), strict=True))


def fit_types(columns: Columns, types: tuple[str, ...], notes: list[str]) -> Columns:
    """Gives each column the first of the types that holds it exactly, and notes those left out."""
    fitted = {}
    for name, values in columns.items():
        values = _as_numbers(values)
        own = values.dtype.str[1:]
        kind = own if own in types else next((t for t in types if holds(t, values)), None)
        if kind:
            fitted[name] = values.astype(f"<{kind}")
        else:
            notes.append(f"the field {name!r} was not kept: the format has no type for its values")
    return fitted


def _as_numbers(values: Floats) -> Floats:
    """Text such as 007 is kept as typed, but is a number for a format that holds no text."""
    if values.dtype.kind in "US":
        with suppress(ValueError, OverflowError):
            numbers = values.astype(np.int64)
            return numbers.astype(np.int32) if holds("i4", numbers) else numbers
        with suppress(ValueError):
            return values.astype(np.float64)
    return values


def holds(kind: Any, values: Floats) -> bool:
    if values.dtype.kind not in "fiub":
        return False
    with np.errstate(all="ignore"):
        converted = values.astype(kind)
        same = np.array_equal(converted.astype(values.dtype), values, equal_nan=True)
        return bool(same and np.array_equal(converted < 0, values < 0))


def as_words(columns: Columns) -> Columns:
    """For formats whose headers take a name only as one ASCII word."""
    names = field_names([re.sub(r"(?a)\W+", "_", re.sub(r"[)\]]$", "", name)) for name in columns])
    return dict(zip(names, columns.values(), strict=True))


def frame_comment(frame_id: str) -> list[str]:
    return [f"frame_id {quote(frame_id)}"] if frame_id else []


def frame_from(comments: list[str]) -> str:
    return next((unquote(c[9:].strip()) for c in comments if c.startswith("frame_id ")), "")
