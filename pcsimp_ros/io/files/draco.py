"""Draco point clouds. Draco reorders the points."""

import math
from pathlib import Path

import DracoPy
import numpy as np

from pcsimp_ros.cloud.attributes import colour_bytes
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import CHANNELS, Columns
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files.columns import fit_to_format, scalar_columns, without_coordinates
from pcsimp_ros.settings import Settings

_TYPES = ("u1", "u2", "u4", "f4")
_MOST_BITS = 23
"""Draco decodes to float32, which holds no more."""
_COMPRESSION_LEVEL = 7
_ORIGIN = "origin "
"""Starts the name of a blank attribute that gives the offset of coordinates too large for that."""


def read(path: Path) -> PointCloud:
    """Returns the file's points, or the vertices of its mesh."""
    decoded = DracoPy.decode(path.read_bytes())
    xyz = np.asarray(decoded.points)
    columns: Columns = {}
    if decoded.colors is not None:
        columns |= dict(zip((*CHANNELS, "alpha"), decoded.colors.T, strict=False))
    for attribute in decoded.attributes:
        name = attribute["name"] or f"attribute{attribute['unique_id']}"
        values = attribute["data"]
        if name.startswith(_ORIGIN):
            xyz = xyz + np.array(name.split()[1:], np.float64)
        elif attribute["attribute_type"] == DracoPy.AttributeType.NORMAL:
            columns |= dict(zip(("nx", "ny", "nz"), values.T, strict=True))
        elif attribute["attribute_type"] > DracoPy.AttributeType.COLOR:
            columns[name] = values[:, 0] if values.shape[1] == 1 else values
    has_faces = len(getattr(decoded, "faces", ())) > 0
    notes = ("the faces were not kept: the output is points alone",) if has_faces else ()
    return PointCloud.from_xyz(xyz, columns, file=FileDetails(notes=notes))


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes the cloud with its coordinates rounded to `precision`, or as finely as Draco can."""
    precision = settings.precision
    notes: list[str] = []
    columns = without_coordinates(scalar_columns(cloud))
    colour = colour_bytes(columns)
    if colour is not None:
        columns = {name: values for name, values in columns.items() if name not in CHANNELS}
    columns = fit_to_format(columns, _TYPES, notes)

    xyz = cloud.xyz.astype(np.float64)
    corner = xyz.min(axis=0)
    extent = float(np.ptp(xyz, axis=0).max()) or 1.0
    finest = extent / (2**_MOST_BITS - 1)
    if precision and precision < finest:
        raise OutputError(f"Draco cannot span this cloud at that precision; use {2 * finest:.1g}")
    step = precision or finest
    bits = min(max(math.ceil(math.log2(extent / step + 1)), 1), _MOST_BITS)
    if np.abs(xyz).max() > 2 * 2**_MOST_BITS * step:
        origin = " ".join(map(repr, corner.tolist()))
        xyz = xyz - corner
        corner = np.zeros(3)
        columns[_ORIGIN + origin] = np.zeros(len(xyz), np.uint8)
        notes.append(f"Draco holds float32, so other programs see coordinates relative to {origin}")
    attributes = {name: np.ascontiguousarray(values[:, None]) for name, values in columns.items()}
    encoded = DracoPy.encode(
        xyz.astype(np.float32),
        quantization_bits=bits,
        quantization_range=step * (2**bits - 1),
        quantization_origin=corner.astype(np.float32).tolist(),
        compression_level=_COMPRESSION_LEVEL,
        colors=colour,
        generic_attributes=attributes or None,
    )
    path.write_bytes(encoded)
    return [*notes, f"coordinates were rounded to steps of {step:.2g}"]
