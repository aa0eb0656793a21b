"""Reads and writes point cloud files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.filters import within_box
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.codec.api import COMPRESS_SETTINGS, as_region
from pcsimp_ros.core.cloud import as_floats
from pcsimp_ros.errors import InputError, OutputError, SettingError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.folders import read_tiles, tile_files
from pcsimp_ros.io.sites import holds_only_a_site
from pcsimp_ros.library.cloud import Cloud
from pcsimp_ros.library.warning import warn_of
from pcsimp_ros.settings import settings_for


def read(path: str | PathLike[str], *, columns: Sequence[str] = (), region: Any = None) -> Cloud:
    """Returns every point of a file, or of a folder with the tiles of one map.

    The extension gives the format. `columns` names those of a .bin or text file, in order.
    `region` is the lowest and the highest corner of a box, and only the points in it are returned.
    What cannot be read raises an InputError.
    """
    path = Path(path)
    if isinstance(columns, str):
        raise SettingError(f"columns must be a list of names, not the one text {columns!r}")
    tiles = tile_files(path)
    if not tiles and is_bag(path):
        raise InputError(
            f"{path} is no point cloud file, nor a folder of them; for a bag, use open_bag"
        )
    box = None if region is None else as_region(region)
    cloud = read_points(path, tiles, tuple(columns), box)
    warn_of(cloud.file.notes)
    return Cloud.of(replace(cloud, file=replace(cloud.file, notes=())))


def read_points(
    path: Path, tiles: Sequence[Path], columns: tuple[str, ...], region: Floats | None
) -> PointCloud:
    """Returns the points of the tiles, or of the file if there are none, within any region."""
    cloud = read_tiles(tiles, columns, path) if tiles else files.read(path, columns, region)
    return cloud if region is None else within_box(cloud, region)


def write(
    path: str | PathLike[str],
    xyz: Any,
    fields: Mapping[str, Any] | None = None,
    *,
    frame: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> None:
    """Writes (N, 3) points with a row of each field for each, or a Cloud, to a file.

    The extension gives the format. A Cloud brings its own fields and frame, unless others are
    given. The settings are `precision` and, for .pcsimp, `bytes` and `max_error`. The file appears
    whole or not at all, and one that exists is replaced only with `overwrite`. What the format
    cannot keep is named in a PcsimpWarning, and what cannot be written raises an OutputError.
    """
    path = Path(path)
    if "bytes" in settings:
        settings["map_bytes"] = settings.pop("bytes")
    chosen = settings_for("write", settings, COMPRESS_SETTINGS)
    if path.exists() and not (holds_only_a_site(path) if path.is_dir() else path.is_file()):
        raise OutputError(f"{path} is not an ordinary file; choose another name")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists; choose another name, or give overwrite=True")

    given = xyz if isinstance(xyz, Cloud) else Cloud(xyz)
    header = Header(given.stamp, given.frame if frame is None else frame)
    cloud = checked_cloud(given.xyz, given.fields if fields is None else fields, header)
    notes = []
    if source := given._source:
        if _is_unchanged(cloud, source):
            cloud = source
        elif source.file.has_coordinate_system:
            notes.append("the coordinate system was not kept, since the cloud has been changed")
    warn_of(notes + files.write(path, cloud, chosen, replace=overwrite))


def checked_cloud(xyz: Any, fields: Mapping[str, Any], header: Header) -> PointCloud:
    """Returns a program's points as the package's inner cloud, or raises an InputError."""
    points = as_floats(xyz)
    columns = {name: np.asarray(values) for name, values in fields.items()}
    for name, values in columns.items():
        if not isinstance(name, str) or name.lower() in ("", *AXES):
            raise InputError(f"a field needs a name other than x, y and z, not {name!r}")
        if values.shape[:1] != (len(points),) or values.dtype.kind not in "fiubUS":
            raise InputError(
                f"the field {name!r} is {values.shape} of {values.dtype}, "
                f"but needs numbers or text for each of the {len(points):,} points"
            )
    if not isinstance(header.frame_id, str):
        raise InputError(f"frame must be the name of a tf frame, not {header.frame_id!r}")
    return PointCloud.from_xyz(points, columns, header=header)


def _is_unchanged(cloud: PointCloud, source: PointCloud) -> bool:
    if cloud.header != source.header or set(cloud.names) != set(source.names):
        return False
    return all(
        np.array_equal(values, source.records[name], equal_nan=values.dtype.kind == "f")
        for name, values in cloud.columns().items()
    )
