"""Draco point clouds. Draco reorders the points."""

import math
from pathlib import Path

import DracoPy
import numpy as np

from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table

_TYPES = ("u1", "u2", "u4", "f4")
_MOST_BITS = 23
"""Draco decodes to float32, which holds no more."""
_ORIGIN = "origin "
"""Starts the name of a blank attribute that gives the offset of coordinates too large for that."""


def read(path: Path) -> Table:
    decoded = DracoPy.decode(path.read_bytes())
    xyz = np.asarray(decoded.points)
    attributes: table.Columns = {}
    if decoded.colors is not None:
        attributes |= dict(zip((*table.CHANNELS, "alpha"), decoded.colors.T, strict=False))
    for attribute in decoded.attributes:
        name, values = attribute["name"] or f"attribute{attribute['unique_id']}", attribute["data"]
        if name.startswith(_ORIGIN):
            xyz = xyz + np.array(name.split()[1:], np.float64)
        elif attribute["attribute_type"] == DracoPy.AttributeType.NORMAL:
            attributes |= dict(zip(("nx", "ny", "nz"), values.T, strict=True))
        elif attribute["attribute_type"] > DracoPy.AttributeType.COLOR:
            attributes[name] = values[:, 0] if values.shape[1] == 1 else values
    has_faces = len(getattr(decoded, "faces", ())) > 0
    notes = ("the faces were not kept: the output is points alone",) if has_faces else ()
    return Table(table.join(dict(zip("xyz", xyz.T, strict=True)) | attributes), notes=notes)


def write(path: Path, points: Table, precision: float | None) -> list[str]:
    notes: list[str] = []
    xyz = points.xyz.astype(np.float64)
    columns = {
        n: c for n, c in table.plain_columns(points.records).items() if n not in tuple("xyz")
    }
    if (colour := table.colour_bytes(columns)) is not None:
        columns = {n: c for n, c in columns.items() if n not in table.CHANNELS}
    columns = table.as_words(table.fit_types(columns, _TYPES, notes))

    corner, extent = xyz.min(axis=0), float(np.ptp(xyz, axis=0).max()) or 1.0
    finest = extent / (2**_MOST_BITS - 1)
    if precision and precision < finest:
        raise OutputError(f"Draco cannot span this cloud at that precision; use {2 * finest:.1g}")
    step = precision or finest
    bits = min(max(math.ceil(math.log2(extent / step + 1)), 1), _MOST_BITS)
    if np.abs(xyz).max() > 2 * 2**_MOST_BITS * step:
        origin = " ".join(map(repr, corner.tolist()))
        xyz, corner = xyz - corner, np.zeros(3)
        columns[_ORIGIN + origin] = np.zeros(len(xyz), np.uint8)
        notes.append(f"Draco holds float32, so other programs see coordinates relative to {origin}")
    encoded = DracoPy.encode(
        xyz.astype(np.float32),
        quantization_bits=bits,
        quantization_range=step * (2**bits - 1),
        quantization_origin=corner.astype(np.float32).tolist(),
        compression_level=7,
        colors=colour,
        generic_attributes={n: np.ascontiguousarray(c[:, None]) for n, c in columns.items()}
        or None,
    )
    path.write_bytes(encoded)
    return [*notes, f"coordinates were rounded to steps of {step:.2g}"]
