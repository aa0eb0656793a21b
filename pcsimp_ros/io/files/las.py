"""LAS and LAZ."""

import math
from io import BytesIO
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table

_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
_EXACT = "_exact"
"""Ends the name of an extra dimension with the values that a standard one cannot hold."""
_CHUNK = 1_000_000
_EMPTY_LAZ_BYTES = 256
"""More than the chunk table of a LAZ file with no points takes."""
_FIRST_WKT_FORMAT = 6


def read(path: Path) -> Table:
    with laspy.open(path) as reader:
        header = reader.header
        each = 0 if header.are_points_compressed else header.point_format.size
        table.check_count(
            header.point_count, each, path.stat().st_size - header.offset_to_point_data
        )
        _check_no_more_points(path, header)
        # In chunks, so that a false count in a compressed file fails before it takes memory.
        chunks = [chunk.array for chunk in reader.chunk_iterator(_CHUNK)]
    raw = np.concatenate([np.zeros(0, header.point_format.dtype()), *chunks])
    del chunks
    las = laspy.LasData(header, laspy.PackedPointRecord(raw, header.point_format))
    names = ["x", "y", "z", *list(header.point_format.dimension_names)[3:]]
    twins = {name + _EXACT for name in header.point_format.standard_dimension_names}
    sources = {
        n: n + _EXACT if n + _EXACT in twins & {*names} else n for n in names if n not in twins
    }
    samples = {name: np.asarray(las.points[:0][source]) for name, source in sources.items()}
    records = np.empty(len(raw), table.join(samples).dtype)
    for name, source in sources.items():
        records[name] = las[source]
    return Table(records, las=las)


def _check_no_more_points(path: Path, header: Any) -> None:
    """A writer that was stopped leaves the count that it began with."""
    count = header.point_count
    if header.are_points_compressed:
        has_more = count == 0 and _bytes_of_points(path, header) > _EMPTY_LAZ_BYTES
    else:
        has_more = _bytes_of_points(path, header) // header.point_format.size > count
    if has_more:
        raise table.more_than_claimed(count)


def _bytes_of_points(path: Path, header: Any) -> int:
    followers = header.start_of_first_evlr, header.start_of_waveform_data_packet_record
    end = min((start for start in followers if start), default=path.stat().st_size)
    return int(end - header.offset_to_point_data)


def write(path: Path, points: Table, precision: float | None) -> list[str]:
    notes: list[str] = []
    columns = table.plain_columns(points.records)
    las = points.las
    if las is None:
        las = _blank(points.xyz.astype(np.float64), precision, notes, coloured="red" in columns)
        if (colour := table.colour_bytes(columns)) is not None:
            columns |= dict(zip(table.CHANNELS, colour.T.astype(np.uint16) * 257, strict=True))
    else:
        present = set(las.point_format.dimension_names)
        columns = {name: points.records[name] for name in points.names if name not in present}
        if precision:
            notes.append("precision was not applied: the input's own scale is kept")
    attributes = {name: values for name, values in columns.items() if name not in ("x", "y", "z")}
    for name, values in table.as_words(table.fit_types(attributes, _TYPES, notes)).items():
        _store(las, name, values)
    _make_header_writable(las.header)
    # On one thread, to spare a robot's cores; and in memory, since lazrs hides why a write failed.
    encoded = BytesIO()
    las.write(encoded, path.suffix.lower() == ".laz", laspy.LazBackend.Lazrs)
    path.write_bytes(encoded.getvalue())
    return notes


def _make_header_writable(header: Any) -> None:
    # The index of a cloud-optimised file does not hold for other points.
    for records in header.vlrs, header.evlrs or []:
        records[:] = [record for record in records if record.user_id != "copc"]
    # LAS 1.4 demands this bit of the newer point formats, and PDAL refuses them without it.
    if header.point_format.id >= _FIRST_WKT_FORMAT:
        header.global_encoding.wkt = True


def _blank(xyz: Floats, precision: float | None, notes: list[str], *, coloured: bool) -> Any:
    header = laspy.LasHeader(version="1.4", point_format=7 if coloured else 6)
    middle = (xyz.min(axis=0) + xyz.max(axis=0)) / 2 if len(xyz) else np.zeros(3)
    reach = float(np.abs(xyz - middle).max(initial=0)) or 1.0
    finest = 10.0 ** math.ceil(math.log10(reach / 2e9))
    if precision and precision < finest:
        raise OutputError(f"LAS cannot span this cloud at that precision; use {finest:g} or more")
    scale = precision or finest
    header.scales, header.offsets = np.full(3, scale), np.round(middle / scale / 1e6) * scale * 1e6
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
    las.xyz = xyz
    las.return_number[:] = las.number_of_returns[:] = 1
    notes.append(f"coordinates were rounded to steps of {scale:g}")
    return las


def _store(las: Any, name: str, values: Floats) -> None:
    if name.lower() in las.point_format.standard_dimension_names:
        name = name.lower()
        standard = las.point_format.dimension_by_name(name)
        if standard.kind == laspy.DimensionKind.FloatingPoint or (
            table.holds("i8", values)
            and ((values >= standard.min) & (values <= standard.max)).all()
        ):
            las[name] = values.astype(standard.dtype or np.uint8)
            return
        if name in ("intensity", *table.CHANNELS):  # for viewers, which know only the standard one
            shown = np.nan_to_num(values.astype(np.float64))
            las[name] = np.clip(shown * (65535 if shown.max() <= 1 else 1), 0, 65535).astype("u2")
        name += _EXACT
    while len(name) > 32 or name in las.point_format.dimension_names:
        name = f"{name[:26]}_{len(las.point_format.dimensions)}"
    las.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
    las[name] = values
