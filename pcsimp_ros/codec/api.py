"""The library's two entry points for compression."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, Columns
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.codec.encoder import encode
from pcsimp_ros.core.cloud import as_floats
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import MOST_POINTS, Settings, names_in, settings_for

COMPRESS_SETTINGS = names_in(Group.FILES) | {"threads", "feature_ratio"}


class Decompressed(NamedTuple):
    """What a .pcsimp file holds."""

    xyz: Floats
    """(N, 3). They are float32, unless that would be too coarse, as it is in UTM."""
    fields: Columns
    frame: str
    is_measured: bool
    """Whether these are the points that were given, and not a description of their surfaces."""


def compress(
    xyz: Any, fields: Mapping[str, Any] | None = None, *, frame: str = "", **settings: Any
) -> bytes:
    """Returns the (N, 3) points, and a value of each field for each, as a .pcsimp file's bytes.

    With `precision`, or by default, the file holds the points themselves, in another order. With
    `bytes` or `max_error`, it describes their surfaces. Rows that are not finite are left out.
    """
    if "bytes" in settings:
        settings["map_bytes"] = settings.pop("bytes")
    chosen = settings_for("compress", settings, COMPRESS_SETTINGS)
    points = as_floats(xyz)
    columns = {name: np.asarray(values) for name, values in (fields or {}).items()}
    for name, values in columns.items():
        if name in ("", *AXES) or values.shape != (len(points),) or values.dtype.kind not in "fiub":
            raise InputError(f"the field {name!r} needs its own name, and a number for each point")
    return encode(PointCloud.from_xyz(points, columns, header=Header(0, frame)), chosen).data


def decompress(
    data: bytes, *, region: Any = None, max_points: int = MOST_POINTS, threads: int | None = None
) -> Decompressed:
    """Returns what these bytes hold. A file that claims over `max_points` is refused at once.

    `region` is the lowest and the highest corner of a box. Only the tiles there are decoded.
    """
    box = None if region is None else as_region(region)
    try:
        thread_count = Settings(threads=threads).thread_count
        cloud = decode(bytes(data), thread_count, region=box, most_points=max_points)
    except InputError as error:
        raise InputError(f"cannot decompress the data: {error}") from error
    columns = cloud.others()
    xyz = np.ascontiguousarray(cloud.xyz)
    return Decompressed(xyz, columns, cloud.header.frame_id, cloud.file.is_measured)


def as_region(corners: Any) -> Floats:
    """Returns two corners in three dimensions. Corners of x and y alone take in every height."""
    box = np.asarray(corners, np.float64).ravel()
    if box.size not in (4, 6) or not (np.diff(box.reshape(2, -1), axis=0) >= 0).all():
        raise SettingError("a region is its lowest corner and then its highest, as x, y or x, y, z")
    return np.column_stack([box.reshape(2, -1), np.array([-np.inf, np.inf])])[:, :3]
