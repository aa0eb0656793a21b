"""Draco point clouds. Draco reorders the points."""

import math
from pathlib import Path
from typing import Any

import DracoPy
import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.attributes import colour_bytes
from pcsimp_ros.cloud.lattice import rounded
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import CHANNELS, Columns
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files.columns import fit_to_format, scalar_columns, without_coordinates
from pcsimp_ros.io.files.headers import FILLED_IN_MARK
from pcsimp_ros.io.files.rounding import step_for
from pcsimp_ros.settings import Settings

_TYPES = ("u1", "u2", "u4", "f4")
_MOST_BITS = 23
"""Draco decodes to float32, which holds no more."""
_EXACT_STEPS = 2**21
"""Within this many steps of zero, Draco's float32 arithmetic cannot move a point by a step."""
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
    is_filled_in = columns.pop(FILLED_IN_MARK, None) is not None
    precision = _stated_step(decoded.encoding_options)
    details = FileDetails(is_filled_in=is_filled_in, precision=precision, notes=notes)
    return PointCloud.from_xyz(xyz, columns, file=details)


def _stated_step(options: Any) -> float | None:
    """Returns the step that the file's metadata give, to the six digits that float32 holds."""
    if options is None:
        return None
    return float(f"{options.quantization_range / (2**options.quantization_bits - 1):.6g}")


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes the cloud with its coordinates rounded to `precision`, or as finely as they need."""
    precision = settings.precision
    notes: list[str] = []
    columns = without_coordinates(scalar_columns(cloud))
    colour = colour_bytes(columns)
    if colour is not None:
        columns = {name: values for name, values in columns.items() if name not in CHANNELS}
    columns = fit_to_format(columns, _TYPES, notes)

    xyz: Floats = cloud.xyz.astype(np.float64)
    extent = float(np.ptp(xyz, axis=0).max()) or 1.0
    finest = extent / (2**_MOST_BITS - 1)
    if precision and precision < finest:
        raise OutputError(f"Draco cannot span this cloud at that precision; use {2 * finest:.1g}")
    step = step_for(cloud, precision, finest)
    if extent > _EXACT_STEPS * step:
        # Across so many steps, only a power of two keeps Draco's arithmetic exact.
        step = max(2.0 ** math.floor(math.log2(step)), finest) if precision else finest
    if step > finest:
        # The lattice passes through zero, so a map that grows keeps its old points where they are.
        xyz = rounded(xyz, step)
        extent = float(np.ptp(xyz, axis=0).max())
    corner = xyz.min(axis=0)
    bits = min(max(math.ceil(math.log2(extent / step + 1)), 1), _MOST_BITS)
    if np.abs(xyz).max() > max(_EXACT_STEPS * step, 2 * extent):
        origin = " ".join(map(repr, corner.tolist()))
        xyz = xyz - corner
        corner = np.zeros(3)
        columns[_ORIGIN + origin] = np.zeros(len(xyz), np.uint8)
        notes.append(f"Draco holds float32, so other programs see coordinates relative to {origin}")
    if not cloud.file.is_measured:
        columns[FILLED_IN_MARK] = np.zeros(len(xyz), np.uint8)
    attributes = {name: np.ascontiguousarray(values[:, None]) for name, values in columns.items()}
    encoded = DracoPy.encode(
        xyz.astype(np.float32),
        quantization_bits=bits,
        quantization_range=step * (2**bits - 1),
        quantization_origin=corner.astype(np.float32).tolist(),
        create_metadata=True,
        compression_level=_COMPRESSION_LEVEL,
        colors=colour,
        generic_attributes=attributes or None,
    )
    path.write_bytes(encoded)
    return [*notes, f"coordinates were rounded to steps of {step:.2g}"]
