"""Fits a cloud's columns to what a file format can hold."""

import math
import re
from contextlib import suppress

import numpy as np

from pcsimp_ros.arrays import Column
from pcsimp_ros.cloud.attributes import packed_colour, packed_colour_field, unpack_colour
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, Columns, field_names, holds

ALL_NUMBER_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")


def scalar_columns(cloud: PointCloud) -> Columns:
    """Returns one column for each value, for formats with neither arrays nor packed colours."""
    own = cloud.columns()
    packed = packed_colour(own) if packed_colour_field(own) else None
    columns: list[tuple[str, Column]] = []
    for name, values in own.items():
        if packed is not None and name == packed_colour_field(own):
            columns += unpack_colour(packed, with_alpha=name == "rgba").items()
        elif values.ndim > 1:
            flat = values.reshape(len(values), math.prod(values.shape[1:]))
            columns += [(f"{name}_{place}", part) for place, part in enumerate(flat.T)]
        else:
            columns.append((name, values))
    names = field_names(name for name, _ in columns)
    return dict(zip(names, (values for _, values in columns), strict=True))


def without_coordinates(columns: Columns) -> Columns:
    """Returns the columns other than x, y and z."""
    return {name: values for name, values in columns.items() if name not in AXES}


def fit_to_format(columns: Columns, types: tuple[str, ...], notes: list[str]) -> Columns:
    """Gives each column a one-word name, and the first of the types that holds it exactly.

    A column that no type holds is left out, and a sentence about it is appended to `notes`.
    """
    fitted = {}
    for name, given in columns.items():
        values = _as_numbers(given)
        own = values.dtype.str[1:]
        kind = own if own in types else next((t for t in types if holds(t, values)), None)
        if kind:
            fitted[name] = values.astype(f"<{kind}")
        else:
            notes.append(f"the field {name!r} was not kept: the format has no type for its values")
    words = field_names(re.sub(r"(?a)\W+", "_", re.sub(r"[)\]]$", "", name)) for name in fitted)
    return dict(zip(words, fitted.values(), strict=True))


def _as_numbers(values: Column) -> Column:
    """Text such as 007 is kept as typed, but is a number for a format that holds no text."""
    if values.dtype.kind in "US":
        with suppress(ValueError, OverflowError):
            numbers = values.astype(np.int64)
            return numbers.astype(np.int32) if holds("i4", numbers) else numbers
        with suppress(ValueError):
            return values.astype(np.float64)
    return values
