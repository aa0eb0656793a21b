"""Moves and joins clouds, while every other field keeps its bytes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.message_layout import MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, join

NORMALS = (("normal_x", "normal_y", "normal_z"), ("nx", "ny", "nz"))


def moved(cloud: PointCloud, xyz: Floats, turn: Callable[[Floats], Floats]) -> PointCloud:
    """Returns the cloud with these coordinates, and with its normals passed through `turn`."""
    records = cloud.record_bytes.copy().reshape(-1).view(cloud.records.dtype)
    vectors = {AXES: xyz}
    for names in NORMALS:
        if all(name in cloud.names and records[name].ndim == 1 for name in names):
            vectors[names] = turn(np.stack([records[name] for name in names], axis=1))
    for names, values in vectors.items():
        for name, along in zip(names, values.T, strict=True):
            records[name] = along if records.dtype[name].kind == "f" else np.rint(along)
    return replace(cloud, records=records)


def merged(clouds: Sequence[PointCloud]) -> PointCloud:
    """Returns clouds of one tf frame as one, with the newest stamp and the fields that all have."""
    header = Header(max(cloud.header.stamp for cloud in clouds), clouds[0].header.frame_id)
    clouds = [cloud for cloud in clouds if len(cloud)] or clouds[:1]
    first = clouds[0]
    if all((c.layout, c.records.dtype) == (first.layout, first.records.dtype) for c in clouds):
        rows = np.concatenate([cloud.record_bytes for cloud in clouds])
        return PointCloud(rows.reshape(-1).view(first.records.dtype), header, layout=first.layout)
    columns = {}
    for name in first.names:
        if all(name in cloud.names and cloud.records[name].ndim == 1 for cloud in clouds):
            values = np.concatenate([cloud.records[name] for cloud in clouds])
            # A message has no integers of 64 bits.
            columns[name] = values.astype(np.float64) if values.itemsize == 8 else values
    records = join(columns)
    return PointCloud(records, header, layout=MessageLayout.of(records.dtype))
