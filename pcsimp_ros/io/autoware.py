"""A map as the folder of PCD tiles, with their list, that Autoware's pointcloud_map_loader reads.

The loader parses the corners as integers, and joins the tiles' bytes under the first one's fields.
Its users take coordinates only as float32.
"""

import re
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.codec.encoder import FILLED_IN
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.files import pcd
from pcsimp_ros.settings import DEFAULT_SETTINGS

TILES, METADATA = "pointcloud_map.pcd", "pointcloud_map_metadata.yaml"
"""Autoware looks for these names. The first is a folder, though it ends in .pcd."""
FRAME = "map"
SIDE = 20
"""Metres, as Autoware recommends."""
PRECISION = 0.01
"""Float32 keeps this many metres all over an MGRS square, in which Autoware's maps usually lie."""
_TILE_NAME = re.compile(r"tile_-?\d+_-?\d+\.pcd")


def write_tiles(
    folder: Path, cloud: PointCloud, precision: float | None, *, replace: bool
) -> list[str]:
    """Writes valid points atomically, and returns a sentence for each thing that was not kept."""
    narrow = _in_float32(cloud, precision or PRECISION)
    # The rounded coordinates choose the tile, since rounding may take a point across an edge.
    corners = (narrow.xyz[:, :2].astype(np.float64) // SIDE * SIDE).astype(np.int64)
    order = np.lexsort(corners.T)
    starts = 1 + np.flatnonzero(np.diff(corners[order], axis=0).any(axis=1))

    lines = [f"x_resolution: {SIDE:.1f}\n", f"y_resolution: {SIDE:.1f}\n"]
    with staged(folder, replace=replace) as draft:
        (draft / TILES).mkdir(parents=True)
        for rows in np.split(order, starts):
            x, y = corners[rows[0]]
            name = f"tile_{x}_{y}.pcd"
            pcd.write(draft / TILES / name, narrow.take(rows), DEFAULT_SETTINGS)
            lines.append(f"{name}: [{x}, {y}]\n")
        (draft / METADATA).write_text("".join(lines), "ascii")
    return _notes(cloud, narrow)


def holds_only_tiles(folder: Path) -> bool:
    """Returns whether the folder has nothing but what `write_tiles` writes."""
    tiles = {path for path in (folder / TILES).glob("*") if _TILE_NAME.fullmatch(path.name)}
    ours = {folder / METADATA, folder / TILES, *tiles} if tiles else set()
    return ours.issuperset(folder.rglob("*"))


def _in_float32(cloud: PointCloud, precision: float) -> PointCloud:
    xyz = cloud.xyz.astype(np.float32)
    error = float(np.abs(xyz - cloud.xyz).max())
    if error > precision / 2:
        raise OutputError(
            f"Autoware reads float32, which would move points by up to {error:.2g} this far from "
            "the origin; build the map in a nearer frame, such as that of its MGRS square, or "
            "allow the error with a --precision of twice that"
        )
    details = FileDetails(is_filled_in=not cloud.file.is_measured)
    return PointCloud.from_xyz(xyz, standard_attributes(cloud), header=cloud.header, file=details)


def _notes(cloud: PointCloud, written: PointCloud) -> list[str]:
    notes = []
    if others := [name for name in cloud.names if name not in written.names]:
        notes.append(f"the tiles have the fields {list(written.names)}, and not {others}")
    if cloud.header.frame_id not in ("", FRAME):
        notes.append(f"the map is in {cloud.header.frame_id!r}, which Autoware will call {FRAME!r}")
    if cloud.file.has_coordinate_system:
        notes.append("the coordinate system was not kept: give it in map_projector_info.yaml")
    if not cloud.file.is_measured:
        notes.append(FILLED_IN)
    return notes
