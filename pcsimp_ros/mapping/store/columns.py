"""What is known of each stored point."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pcsimp_ros.arrays import Bytes, Column, Floats, Ints, Records
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.point_cloud import PointCloud

ATTRIBUTES = np.dtype([("intensity", "<f4"), ("rgb", "<f4")])
"""Every stored point has room for both. They are zero if its sensor gave none."""
_TYPES: tuple[DTypeLike, ...] = ("3f8", ATTRIBUTES, "i4", "u1", "f4", "f4", "i4")


class Measured(NamedTuple):
    """Points of one frame, in local coordinates."""

    xyz: Floats
    attributes: Records
    anchor: int
    sensor: int


class StoredPoints(NamedTuple):
    """The store's columns."""

    xyz: Floats
    attributes: Records
    anchors: Ints
    """The anchor with which each point moves. They ascend."""
    sensors: Bytes
    """The number of the sensor that measured each point."""
    hits: Floats
    """How many measurements fell in each point's cell."""
    scores: Floats
    """The evidence that each point is no longer there."""
    witnesses: Ints
    """The anchor that last saw through each point."""

    @classmethod
    def zeros(cls, count: int) -> "StoredPoints":
        """Returns columns of this length."""
        return cls(*(np.zeros(count, dtype) for dtype in _TYPES))

    @classmethod
    def of(cls, measured: Measured) -> "StoredPoints":
        """Returns points that have been hit once, and on which nothing has voted."""
        points = cls.zeros(len(measured.xyz))._replace(
            xyz=measured.xyz, attributes=measured.attributes
        )
        points.anchors[:] = points.witnesses[:] = measured.anchor
        points.sensors[:], points.hits[:] = measured.sensor, 1
        return points

    @classmethod
    def joined(cls, parts: Sequence["StoredPoints"]) -> "StoredPoints":
        """Returns the points of all the parts, in order."""
        return cls(*map(np.concatenate, zip(cls.zeros(0), *parts, strict=True)))

    def take(self, rows: Ints) -> "StoredPoints":
        """Returns a copy of these rows."""
        columns: list[Column] = [column.take(rows, axis=0) for column in self]
        return StoredPoints(*columns)

    def bare(self, rows: Ints) -> "StoredPoints":
        """Returns a copy of only what a saved map needs of these rows. The rest takes no memory."""
        blank: list[Column] = [
            np.broadcast_to(column.dtype.type(0), len(rows)) for column in self[3:]
        ]
        kept = self.xyz.take(rows, axis=0), self.attributes.take(rows), self.anchors.take(rows)
        return StoredPoints(*kept, *blank)

    def as_cloud(self, xyz: Floats, fields: Collection[str]) -> PointCloud:
        """Returns the points at these places, with these of their attributes."""
        return PointCloud.from_xyz(xyz, {name: self.attributes[name] for name in fields})


def attributes_of(cloud: PointCloud, rows: Ints) -> Records:
    """Returns the intensity and the colour of these rows of a cloud."""
    attributes = np.zeros(len(rows), ATTRIBUTES)
    for name, values in standard_attributes(cloud).items():
        attributes[name] = values.take(rows)
    return attributes
