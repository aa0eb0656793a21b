"""LAS and LAZ."""

import math
from io import BytesIO
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from pcsimp_ros.arrays import Column
from pcsimp_ros.cloud.attributes import LAS_COLOUR_FACTORS, colour_bytes
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import AXES, CHANNELS, holds, join
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files import headers
from pcsimp_ros.io.files.columns import (
    ALL_NUMBER_TYPES,
    fit_to_format,
    scalar_columns,
    without_coordinates,
)
from pcsimp_ros.io.files.rounding import step_for
from pcsimp_ros.settings import Settings

_EXACT = "_exact"
"""Ends the name of an extra dimension with the values that a standard one cannot hold."""
_OUR_RECORDS = "pcsimp"
"""The user id of our variable-length record, which says that the points are not measurements."""
_CHUNK = 1_000_000
_EMPTY_LAZ_BYTES = 256
"""More than the chunk table of a LAZ file with no points takes."""
_PLAIN_FORMAT, _COLOURED_FORMAT = 6, 7
"""The first point formats of LAS 1.4."""
_MOST_STEPS = 2e9
"""A coordinate is a signed 32-bit number of steps from the offset."""
_OFFSET_STEPS = 1e6
"""Offsets are multiples of this many steps, so that they are round numbers."""
_BRIGHTEST = 65535
_LONGEST_NAME = 32
_SHORTENED_NAME = 26


def read(path: Path) -> PointCloud:
    """Returns the file's points with every dimension, and keeps its raw records beside them."""
    with laspy.open(path) as reader:
        header = reader.header
        least_bytes = 0 if header.are_points_compressed else header.point_format.size
        available = path.stat().st_size - header.offset_to_point_data
        headers.check_claim(header.point_count, least_bytes, available)
        _check_no_more_points(path, header)
        # In chunks, so that a false count in a compressed file fails before it takes memory.
        chunks = [chunk.array for chunk in reader.chunk_iterator(_CHUNK)]
    raw = np.concatenate([np.zeros(0, header.point_format.dtype()), *chunks])
    del chunks
    las = laspy.LasData(header, laspy.PackedPointRecord(raw, header.point_format))
    sources = _source_dimensions(header.point_format)
    samples = {name: np.asarray(las.points[:0][source]) for name, source in sources.items()}
    records = np.empty(len(raw), join(samples).dtype)
    for name, source in sources.items():
        records[name] = las[source]
    is_filled_in = any(record.user_id == _OUR_RECORDS for record in header.vlrs)
    is_filled_in |= header.system_identifier == headers.FILLED_IN_MARK  # COPC has it there.
    precision = float(min(header.scales))
    details = FileDetails(las=las, is_filled_in=is_filled_in, precision=precision)
    return PointCloud(records, file=details)


def _source_dimensions(point_format: Any) -> dict[str, str]:
    """Returns the dimension that each field is read from: its exact twin, if it has one."""
    names = [*AXES, *list(point_format.dimension_names)[len(AXES) :]]
    twins = {name + _EXACT for name in point_format.standard_dimension_names}.intersection(names)
    return {
        name: name + _EXACT if name + _EXACT in twins else name
        for name in names
        if name not in twins
    }


def _check_no_more_points(path: Path, header: Any) -> None:
    """A writer that was stopped leaves the count that it began with."""
    followers = header.start_of_first_evlr, header.start_of_waveform_data_packet_record
    end = min((start for start in followers if start), default=path.stat().st_size)
    size = end - header.offset_to_point_data
    if header.are_points_compressed:
        has_more = header.point_count == 0 and size > _EMPTY_LAZ_BYTES
    else:
        has_more = size // header.point_format.size > header.point_count
    if has_more:
        raise headers.more_than_claimed(header.point_count)


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes the cloud. One that came from LAS keeps its records and its header."""
    notes: list[str] = []
    las = as_las(cloud, settings.precision, notes)
    # On one thread, to spare a robot's cores, and in memory, since lazrs hides why a write failed.
    encoded = BytesIO()
    las.write(encoded, path.suffix.lower() == ".laz", laspy.LazBackend.Lazrs)
    path.write_bytes(encoded.getvalue())
    return notes


def as_las(cloud: PointCloud, precision: float | None, notes: list[str]) -> Any:
    """Returns the cloud as laspy's data, and appends a sentence to `notes` for each loss."""
    las = cloud.file.las
    if las is None:
        columns = scalar_columns(cloud)
        las = _new_file(cloud, precision, coloured="red" in columns)
        notes.append(f"coordinates were rounded to steps of {las.header.scales[0]:g}")
        colour = colour_bytes(columns)
        if colour is not None:
            stretched = colour.T.astype(np.uint16) * LAS_COLOUR_FACTORS[0]
            columns |= dict(zip(CHANNELS, stretched, strict=True))
    else:
        present = set(las.point_format.dimension_names)
        columns = {name: values for name, values in cloud.columns().items() if name not in present}
        if precision:
            notes.append("precision was not applied: the input's own scale is kept")
    for name, values in fit_to_format(
        without_coordinates(columns), ALL_NUMBER_TYPES, notes
    ).items():
        _store(las, name, values)
    _make_header_writable(las.header)
    return las


def _make_header_writable(header: Any) -> None:
    # The index of a cloud-optimised file does not hold for other points.
    for records in header.vlrs, header.evlrs or []:
        records[:] = [record for record in records if record.user_id != "copc"]
    # LAS 1.4 demands this bit of its own point formats.
    if header.point_format.id >= _PLAIN_FORMAT:
        header.global_encoding.wkt = True


def _new_file(cloud: PointCloud, precision: float | None, *, coloured: bool) -> Any:
    xyz = cloud.xyz.astype(np.float64)
    point_format = _COLOURED_FORMAT if coloured else _PLAIN_FORMAT
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    if not cloud.file.is_measured:
        header.vlrs.append(laspy.VLR(_OUR_RECORDS, 1, headers.FILLED_IN_MARK))
    middle = (xyz.min(axis=0) + xyz.max(axis=0)) / 2 if len(xyz) else np.zeros(3)
    reach = float(np.abs(xyz - middle).max(initial=0)) or 1.0
    finest = 10.0 ** math.ceil(math.log10(reach / _MOST_STEPS))
    if precision and precision < finest:
        raise OutputError(f"LAS cannot span this cloud at that precision; use {finest:g} or more")
    scale = step_for(cloud, precision, finest)
    header.scales = np.full(3, scale)
    header.offsets = np.round(middle / scale / _OFFSET_STEPS) * scale * _OFFSET_STEPS
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
    las.xyz = xyz
    las.return_number[:] = 1
    las.number_of_returns[:] = 1
    return las


def _store(las: Any, name: str, values: Column) -> None:
    """Puts a column in the standard dimension of its name if it fits, and else in an extra one."""
    if name.lower() in las.point_format.standard_dimension_names:
        name = name.lower()
        standard = las.point_format.dimension_by_name(name)
        is_float = standard.kind == laspy.DimensionKind.FloatingPoint
        if is_float or (holds("i8", values) and _all_within(values, standard.min, standard.max)):
            las[name] = values.astype(standard.dtype or np.uint8)
            return
        if name in ("intensity", *CHANNELS):  # Viewers know only the standard dimension.
            shown = np.nan_to_num(values).astype(np.float64)
            shown *= _BRIGHTEST if shown.max() <= 1 else 1
            las[name] = np.clip(shown, 0, _BRIGHTEST).astype(np.uint16)
        name += _EXACT
    while len(name) > _LONGEST_NAME or name in las.point_format.dimension_names:
        name = f"{name[:_SHORTENED_NAME]}_{len(las.point_format.dimensions)}"
    las.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
    las[name] = values


def _all_within(values: Column, low: float, high: float) -> bool:
    return bool(((values >= low) & (values <= high)).all())
