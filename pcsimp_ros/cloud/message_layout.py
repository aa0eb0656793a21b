"""The fields of a PointCloud2, and the NumPy record type that views its bytes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Column
from pcsimp_ros.cloud.records import AXES, field_names

DATATYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
"""The NumPy type of each PointField.datatype."""
_CODES = {name: code for code, name in DATATYPES.items()}
FLOAT64 = _CODES["f8"]
ADDED_FIELD_BYTES = 4
"""Each field that we append gets a slot of this size, so that all of them are aligned."""
_NO_FIELDS = np.dtype([(axis, "<f4") for axis in AXES])


class Field(NamedTuple):
    """A sensor_msgs/PointField."""

    name: str
    offset: int
    datatype: int
    length: int
    """PointField.count."""

    @property
    def item_bytes(self) -> int:
        """The size of one value. A type that we do not know counts as one byte."""
        return np.dtype(DATATYPES.get(self.datatype, "u1")).itemsize


class MessageLayout(NamedTuple):
    """How a message lays out one point."""

    fields: tuple[Field, ...]
    point_step: int
    big_endian: bool = False

    @classmethod
    def of(cls, dtype: "np.dtype[np.void]") -> "MessageLayout":
        """Returns the layout of little-endian records of scalar fields."""
        entries: Mapping[str, Any] = dtype.fields or {}
        fields = (Field(name, at, _CODES[kind.str[1:]], 1) for name, (kind, at) in entries.items())
        return cls(tuple(fields), dtype.itemsize)

    @property
    def dtype(self) -> "np.dtype[np.void]":
        """The record type. Fields of a type that we do not know are padding in it."""
        return _record_type(self)

    def extended(self, columns: Mapping[str, Column]) -> "MessageLayout":
        """Appends a field for each column. A name that is in use gains the prefix `pcsimp_`."""
        fields = list(self.fields)
        offset = self.point_step + -self.point_step % ADDED_FIELD_BYTES
        for name, column in columns.items():
            while any(field.name == name for field in fields):
                name = f"pcsimp_{name}"
            fields.append(Field(name, offset, _CODES[column.dtype.str[1:]], 1))
            offset += ADDED_FIELD_BYTES
        return MessageLayout(tuple(fields), offset, self.big_endian)


@lru_cache(64)
def _record_type(layout: MessageLayout) -> "np.dtype[np.void]":
    known = [field for field in layout.fields if field.datatype in DATATYPES]
    if not known:  # An empty message need not declare any field.
        return _NO_FIELDS
    names = field_names(field.name for field in known)
    order = ">" if layout.big_endian else "<"
    formats = [
        (
            order + DATATYPES[field.datatype],
            () if field.length <= 1 or name in AXES else field.length,
        )
        for name, field in zip(names, known, strict=True)
    ]
    offsets = [field.offset for field in known]
    description: Any = {"names": names, "formats": formats, "offsets": offsets}
    record_type: np.dtype[np.void] = np.dtype(description | {"itemsize": layout.point_step})
    return record_type
