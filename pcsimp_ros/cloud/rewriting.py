"""Moves and joins clouds, while every other field keeps its bytes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pcsimp_ros.arrays import Column, Floats
from pcsimp_ros.cloud.attributes import PACKED_COLOUR_FIELDS, packed_colour
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.message_layout import FLOAT64, MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import TIME_FIELDS
from pcsimp_ros.cloud.records import AXES, join

NORMALS = (("normal_x", "normal_y", "normal_z"), ("nx", "ny", "nz"))
FLOAT32_REACH = 2.0**17
"""Up to here float32 rounds by at most 4 mm. Autoware's coordinates end at 100 km."""
_FLOAT64_BYTES = 8
_SAMPLE = 16


def fits_float32(xyz: Floats) -> bool:
    """Returns whether a frame or a map with these coordinates is float32, as PCL and RViz need."""
    return bool(np.abs(xyz).max(initial=0) <= FLOAT32_REACH)


def narrowed(xyz: Floats) -> Floats:
    """Returns the coordinates in float32 if they fit, and otherwise as they are."""
    return xyz.astype(np.float32) if fits_float32(xyz) else xyz


def moved(cloud: PointCloud, xyz: Floats, turn: Callable[[Floats], Floats]) -> PointCloud:
    """Returns the cloud with these coordinates, and with its normals passed through `turn`."""
    if cloud.layout and len(cloud) and _outgrows_float32(cloud, xyz):
        cloud = _with_float64_axes(cloud, cloud.layout)
    records = cloud.record_bytes.copy().reshape(-1).view(cloud.records.dtype)
    vectors = {AXES: xyz}
    for names in NORMALS:
        if all(name in cloud.names and records[name].ndim == 1 for name in names):
            vectors[names] = turn(np.stack([records[name] for name in names], axis=1))
    for names, values in vectors.items():
        for name, along in zip(names, values.T, strict=True):
            records[name] = along if records.dtype[name].kind == "f" else np.rint(along)
    return replace(cloud, records=records)


def _outgrows_float32(cloud: PointCloud, xyz: Floats) -> bool:
    """One point may be wild, so it is the median of a few that has to lie out of reach."""
    middle = np.median(xyz[:: len(xyz) // _SAMPLE + 1], axis=0)
    return cloud.records.dtype["x"].itemsize < _FLOAT64_BYTES and not fits_float32(middle)


def _with_float64_axes(cloud: PointCloud, layout: MessageLayout) -> PointCloud:
    """Returns the cloud with blank coordinates at the end of each record."""
    start = layout.point_step + -layout.point_step % _FLOAT64_BYTES
    offsets = {axis: start + _FLOAT64_BYTES * number for number, axis in enumerate(AXES)}
    fields = tuple(
        field._replace(offset=offsets[field.name.lower()], datatype=FLOAT64)
        if field.name.lower() in offsets
        else field
        for field in layout.fields
    )
    wide = layout._replace(fields=fields, point_step=start + _FLOAT64_BYTES * len(AXES))
    widened = replace(cloud, records=np.zeros(len(cloud), wide.dtype), layout=wide)
    widened.record_bytes[:, : layout.point_step] = cloud.record_bytes
    return widened


def merged(clouds: Sequence[PointCloud]) -> PointCloud:
    """Returns clouds of one tf frame as one, with the newest stamp and the fields that all have."""
    header = Header(max(cloud.header.stamp for cloud in clouds), clouds[0].header.frame_id)
    clouds = [cloud for cloud in clouds if len(cloud)] or clouds[:1]
    first = clouds[0]
    if all((c.layout, c.records.dtype) == (first.layout, first.records.dtype) for c in clouds):
        rows = np.concatenate([cloud.record_bytes for cloud in clouds])
        return PointCloud(rows.reshape(-1).view(first.records.dtype), header, layout=first.layout)
    fields = {name: _joined_field(name, clouds) for name in first.names}
    columns = {name: values for name, values in fields.items() if values is not None}
    records = join(columns)
    return PointCloud(records, header, layout=MessageLayout.of(records.dtype))


def _joined_field(name: str, clouds: Sequence[PointCloud]) -> Column | None:
    """Returns a field's values in all the clouds, if it means the same in each."""
    if not all(name in cloud.names and cloud.records[name].ndim == 1 for cloud in clouds):
        return None
    parts = [cloud.records[name] for cloud in clouds]
    if len({part.dtype.str[1:] for part in parts}) > 1:
        if name.lower() in TIME_FIELDS:
            return None  # Drivers that differ in the type differ in the unit or the zero too.
        if name in PACKED_COLOUR_FIELDS:
            colours = [packed_colour({name: part}) for part in parts]
            known = [colour for colour in colours if colour is not None]
            return np.concatenate(known).view(np.float32) if len(known) == len(parts) else None
    values = np.concatenate(parts)
    # A message has no integers of 64 bits.
    return values.astype(np.float64) if values.itemsize == _FLOAT64_BYTES else values
