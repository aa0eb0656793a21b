"""Writes COPC: a LAZ file in the order of an octree, of which a viewer fetches only a part.

laspy makes the records, and copclib the file. Reading is that of any LAZ file.
"""

import ctypes
from dataclasses import replace
from pathlib import Path
from typing import Any

import copclib
import laspy
import numpy as np

from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files import copc_octree, headers
from pcsimp_ros.io.files.las import as_las
from pcsimp_ros.settings import Settings

_POINT_FORMATS = (6, 7, 8)
"""COPC allows only these of LAS's point formats: plain, with colour, and with infrared too."""
_SCAN_ANGLE_STEP = 0.006
"""These formats count a scan angle in steps of this many degrees, and older ones in degrees."""


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes every valid point with its fields, in another order."""
    notes = []
    given, cloud = len(cloud), valid_points(cloud)
    if len(cloud) < given:
        notes.append(f"{given - len(cloud):,} points were not kept: they have no valid position")
    if not len(cloud):
        raise OutputError(f"cannot write {path.name}: COPC needs at least one point")
    source = cloud.file.las
    wkt = _coordinate_system(source.header) if source else ""
    if cloud.file.has_coordinate_system and not wkt:
        notes.append("the coordinate system was not kept: COPC holds only one that is given as WKT")
    if source and source.point_format.id not in _POINT_FORMATS:
        cloud = replace(cloud, file=replace(cloud.file, las=_in_allowed_format(source)))
    las = as_las(cloud, settings.precision, notes)
    las.update_header()

    # copclib ends the whole process if a write fails, as on a full disk. So it writes to memory.
    # Some builds of Python lack os.memfd_create, which the C library has.
    with open(ctypes.CDLL(None).memfd_create(b"copc", 0), "rb") as memory:
        scratch = f"/proc/self/fd/{memory.fileno()}"
        config = _config(las, wkt, _extra_dimensions(las, scratch))
        if not cloud.file.is_measured:
            config.las_header.system_identifier = headers.FILLED_IN_MARK
        _write_nodes(scratch, config, las)
        path.write_bytes(memory.read())
    return notes


def _in_allowed_format(source: Any) -> Any:
    """Returns the records in a point format of COPC's, with their scales and offsets."""
    names = set(source.point_format.dimension_names)
    plain, coloured, infrared = _POINT_FORMATS
    point_format = infrared if "nir" in names else coloured if "red" in names else plain
    las = laspy.convert(source, point_format_id=point_format, file_version="1.4")
    if "scan_angle_rank" in names:
        las.scan_angle = np.rint(source.scan_angle_rank / _SCAN_ANGLE_STEP)
    return las


def _coordinate_system(header: Any) -> str:
    records = [*header.vlrs, *(header.evlrs or ())]
    kind = laspy.vlrs.known.WktCoordinateSystemVlr
    return next((record.string for record in records if isinstance(record, kind)), "")


def _extra_dimensions(las: Any, scratch: str) -> Any:
    """In Python, copclib can get the names and types of extra dimensions only from a file."""
    header = laspy.LasHeader(version="1.4", point_format=las.point_format)
    header.global_encoding.wkt = True
    with open(scratch, "wb") as file:
        laspy.LasData(header, las.points[:1]).write(file, True, laspy.LazBackend.Lazrs)
    return copclib.LazReader(scratch).laz_config.extra_bytes_vlr


def _config(las: Any, wkt: str, extra_dimensions: Any) -> Any:
    """Returns copclib's form of the header, with the cube of the octree around the points."""
    header = las.header
    scales, offsets = copclib.Vector3(*header.scales), copclib.Vector3(*header.offsets)
    config = copclib.CopcConfigWriter(
        header.point_format.id, scales, offsets, wkt, extra_dimensions
    )
    config.las_header.min = copclib.Vector3(*header.mins)
    config.las_header.max = copclib.Vector3(*header.maxs)
    config.las_header.points_by_return = header.number_of_points_by_return.tolist()
    config.las_header.global_encoding = header.global_encoding.value
    config.las_header.file_source_id = header.file_source_id
    times = config.copc_extents.gps_time
    times.minimum, times.maximum = las.gps_time.min(), las.gps_time.max()
    side = max(*(header.maxs - header.mins), *header.scales)
    info = config.copc_info
    info.center_x, info.center_y, info.center_z = header.mins + side / 2
    info.halfsize = side / 2
    info.spacing = side / copc_octree.CELLS
    return config


def _write_nodes(path: str, config: Any, las: Any) -> None:
    within_cube = (las.xyz - las.header.mins) / (2 * config.copc_info.halfsize)
    writer = copclib.FileWriter(path, config)
    for key, rows in copc_octree.nodes(within_cube):
        records = las.points.array[rows].view(np.int8)
        writer.AddNode(copclib.VoxelKey(*key), copclib.VectorChar(records))
    writer.Close()
