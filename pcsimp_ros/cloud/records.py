"""Building records from named columns, and naming the columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Column, Ints, Records

AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")
_STANDARD_NAMES = {*AXES, *CHANNELS, "alpha", "intensity", "rgb", "rgba"}

Columns = dict[str, Column]


def field_names(names: Iterable[str]) -> list[str]:
    """Makes the names distinct, names the blank ones, and puts the standard ones in lower case."""
    distinct: list[str] = []
    for place, given in enumerate(names, start=1):
        name = given.lower() if given.lower() in _STANDARD_NAMES else given or f"column{place}"
        while name in distinct:
            name += "_"
        distinct.append(name)
    return distinct


def default_names(width: int) -> list[str]:
    """Returns the names of so many columns that have none, of which the first three are x, y, z."""
    return field_names([*AXES, *[""] * (width - len(AXES))])


def join(columns: Mapping[str, Column]) -> Records:
    """Returns the columns as packed little-endian records."""
    layout = [
        (name, column.dtype.newbyteorder("<"), column.shape[1:]) for name, column in columns.items()
    ]
    records = np.empty(len(next(iter(columns.values()))), layout)
    for name, column in columns.items():
        records[name] = column
    return records


def take_records(records: Records, rows: Ints) -> Records:
    """Returns these rows byte for byte. Plain indexing need not copy the padding between fields."""
    opaque = records.view(np.dtype((np.void, records.itemsize)))
    taken: Records = opaque.take(rows).view(records.dtype)
    return taken


def holds(dtype: Any, values: Column) -> bool:
    """Returns whether this type of number can hold every one of the values exactly."""
    if values.dtype.kind not in "fiub":
        return False
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
        is_same = np.array_equal(converted.astype(values.dtype), values, equal_nan=True)
        return bool(is_same and np.array_equal(converted < 0, values < 0))
