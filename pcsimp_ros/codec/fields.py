"""Turns the fields of points, such as intensity and colour, into whole numbers and back."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Column, Ints
from pcsimp_ros.cloud.attributes import (
    INTENSITY_FIELDS,
    pack_colour,
    packed_colour_field,
    unpack_colour,
)
from pcsimp_ros.cloud.records import AXES, CHANNELS, Columns
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.settings import Settings

TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
MOST_FIELDS = 64
EXACT_SCALES = (1, 10, 100, 255, 1000)
"""Sensors and files give whole numbers divided by one of these."""
INTENSITY_LEVELS = 256
MEAN_INTENSITY_LEVELS = 16
MEAN_COLOUR_STEP = 8
_LARGEST_STEPS = 2**52
_SAMPLE = 256
_COLOUR_STREAMS = (*CHANNELS, "alpha")


class Coding(IntEnum):
    """How a field's values become whole numbers."""

    BITS = 0
    """Each value's own bits, which loses nothing."""
    STEPS = 1
    """Each value times the scale, rounded."""
    COLOUR = 2
    """The four bytes of a packed colour, each in steps."""


class Field(NamedTuple):
    """A field as a file describes it."""

    name: str
    type: str
    coding: Coding
    scale: float = 1.0

    @property
    def streams(self) -> int:
        """How many numbers the field has for each point."""
        return len(_COLOUR_STREAMS) if self.coding is Coding.COLOUR else 1


def choose_columns(columns: Columns, settings: Settings) -> tuple[Columns, list[str]]:
    """Returns the columns that the settings keep and the format can, and a note for each other."""
    columns = {name: values for name, values in columns.items() if name not in AXES}
    wanted = set(settings.keep_fields.lower().replace("color", "colour").replace(",", " ").split())
    known = {"all", "none", "intensity", "colour", *(name.lower() for name in columns)}
    notes = [f"there is no field {name!r} to keep" for name in sorted(wanted - known)]
    if wanted and "all" not in wanted:
        columns = {
            name: values
            for name, values in columns.items()
            if {name.lower(), _meaning(name, columns)} & wanted
        }
    kept = {}
    for name, values in columns.items():
        if values.dtype.kind == "b":
            values = values.astype("u1")
        elif values.dtype.kind == "f" and values.dtype.str[1:] not in TYPES:
            values = values.astype("f8")
        if values.ndim == 1 and values.dtype.str[1:] in TYPES:
            kept[name] = values.astype(values.dtype.newbyteorder("<"), copy=False)
        else:
            notes.append(f"the field {name!r} was not kept: .pcsimp holds one number a field")
    if len(kept) > MOST_FIELDS:
        raise InputError(f".pcsimp holds at most {MOST_FIELDS} fields; choose some by keep_fields")
    return kept, notes


def averaged(columns: Columns) -> Columns:
    """Returns the columns whose mean over several points makes sense: intensity and colour."""
    return {
        name: np.nan_to_num(values, posinf=0, neginf=0) if _is_plain(name, columns) else values
        for name, values in columns.items()
        if _meaning(name, columns)
    }


def describe(columns: Columns, settings: Settings, *, as_means: bool) -> list[Field]:
    """Chooses each column's coding. Means over cells need less precision than measurements."""
    fields = []
    for name, values in columns.items():
        meaning, type_ = _meaning(name, columns), values.dtype.str[1:]
        step = getattr(settings, f"{meaning}_precision", None)
        if not _is_plain(name, columns):
            step = step or (MEAN_COLOUR_STEP if as_means else 1)
            fields.append(Field(name, type_, Coding.COLOUR, 1 / step))
        elif scale := _scale(values, step, is_rounded=bool(meaning), as_means=as_means):
            fields.append(Field(name, type_, Coding.STEPS, scale))
        else:
            fields.append(Field(name, type_, Coding.BITS))
    return fields


def precision_notes(fields: Sequence[Field], columns: Columns, numbers: Ints) -> list[str]:
    """Returns a sentence for each field that does not come back from its numbers as it was."""
    restored = to_columns(fields, numbers)
    return [
        f"the field {field.name!r} was rounded to steps of {1 / field.scale:.2g}"
        for field in fields
        if field.coding is not Coding.BITS
        and not np.array_equal(restored[field.name], columns[field.name], equal_nan=True)
    ]


def to_numbers(fields: Sequence[Field], columns: Columns, count: int) -> Ints:
    """Returns a row of `count` whole numbers for each of the fields' streams."""
    rows: list[Column] = []
    for field in fields:
        values = columns[field.name]
        if field.coding is Coding.BITS:
            rows.append(values.view(f"<i{values.itemsize}"))
        elif field.coding is Coding.STEPS:
            rows.append(_in_steps(values, field.scale))
        else:
            channels = unpack_colour(values.view("<u4"), with_alpha=True)
            rows += [_in_steps(channels[name], field.scale) for name in _COLOUR_STREAMS]
    numbers = np.array(rows, np.int64).reshape(len(rows), count)
    for red in _red_rows(fields):
        numbers[[red, red + 2]] -= numbers[red + 1]
    return numbers


def to_columns(fields: Sequence[Field], numbers: Ints) -> Columns:
    """Undoes `to_numbers`."""
    rows = list(numbers)
    for red in _red_rows(fields):
        rows[red] = rows[red] + rows[red + 1]
        rows[red + 2] = rows[red + 2] + rows[red + 1]
    streams = iter(rows)
    columns: Columns = {}
    for field in fields:
        dtype = np.dtype(f"<{field.type}")
        if field.coding is Coding.BITS:
            columns[field.name] = next(streams).astype(f"<i{dtype.itemsize}").view(dtype)
        elif field.coding is Coding.STEPS:
            columns[field.name] = _from_steps(next(streams), field.scale, dtype)
        else:
            levels = {
                n: _from_steps(next(streams), field.scale, np.dtype("u1")) for n in _COLOUR_STREAMS
            }
            columns[field.name] = pack_colour(levels).astype("<u4").view(dtype)
    return columns


def _meaning(name: str, columns: Columns) -> str:
    if name.lower() in INTENSITY_FIELDS:
        return "intensity"
    return "colour" if name in CHANNELS or not _is_plain(name, columns) else ""


def _is_plain(name: str, columns: Columns) -> bool:
    return name != packed_colour_field(columns)


def _red_rows(fields: Sequence[Field]) -> list[int]:
    """Red and blue are coded as their differences from green, which is in the row between."""
    names = [
        name
        for field in fields
        for name in (_COLOUR_STREAMS if field.coding is Coding.COLOUR else [field.name])
    ]
    return [row for row in range(len(names)) if tuple(names[row : row + 3]) == CHANNELS]


def _scale(values: Column, step: float | None, *, is_rounded: bool, as_means: bool) -> float | None:
    """Returns the steps in one unit of the values, or None if they must be coded by their bits."""
    largest = max(abs(float(values.min(initial=0))), abs(float(values.max(initial=0))))
    if not largest * EXACT_SCALES[-1] < _LARGEST_STEPS:
        return None
    if step:
        if largest / step > _LARGEST_STEPS:
            raise SettingError(f"a precision of {step:g} is too fine for values of {largest:g}")
        return 1 / step
    is_whole = values.dtype.kind != "f"
    if not as_means:
        for scale in EXACT_SCALES:
            if is_whole or (_is_exact(values[:_SAMPLE], scale) and _is_exact(values, scale)):
                return scale
    if not is_rounded:
        return None
    # A power of two makes a second rounding change nothing. A few wild values must not count.
    typical = float(np.percentile(np.abs(values[:: len(values) // _SAMPLE**2 + 1]), 99))
    levels = MEAN_INTENSITY_LEVELS if as_means else INTENSITY_LEVELS
    span = max(typical or largest or 1, largest / _LARGEST_STEPS * 2 * levels)
    rounded = 2.0 ** math.ceil(math.log2(levels / span))
    return min(rounded, 1) if is_whole else rounded


def _is_exact(values: Column, scale: float) -> bool:
    return np.array_equal(_from_steps(_in_steps(values, scale), scale, values.dtype), values)


def _in_steps(values: Column, scale: float) -> Ints:
    return np.rint(values.astype(np.float64) * scale).astype(np.int64)


def _from_steps(steps: Column, scale: float, dtype: "np.dtype[np.generic]") -> Column:
    with np.errstate(all="ignore"):
        values: Column = steps / scale
        if dtype.kind != "f":
            limits = np.iinfo(dtype.name)
            lowest, highest = max(limits.min, -_LARGEST_STEPS), min(limits.max, _LARGEST_STEPS)
            values = np.clip(np.rint(values), lowest, highest)
        return values.astype(dtype)
