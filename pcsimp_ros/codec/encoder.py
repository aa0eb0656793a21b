"""Turns a cloud into the bytes of a .pcsimp file, in the way that the settings ask for."""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.codec import container, fields, points, resuming, within_bytes, within_error
from pcsimp_ros.codec.container import Contents, Kind, Tile
from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import MOST_POINTS, Settings

FLOAT32_STEPS = 2**20
"""Within this many steps of zero, float32 rounds by at most a sixteenth of a step."""
FILLED_IN = "these points were filled in from surfaces, and are not measurements"
AS_SURFACES = "the file describes the surfaces, so its points are not measurements"
DESCRIBED_AFRESH = "the earlier file's surfaces were not all kept as they were"
TABLE_GROWTH = 6
"""The header's length and the number of tiles can take this many more bytes than with no tile."""


class Encoded(NamedTuple):
    """A file's bytes, and a sentence for each thing that it does not hold as it was."""

    data: bytes
    notes: list[str]


def encode(cloud: PointCloud, settings: Settings) -> Encoded:
    """Codes the points themselves, unless map_bytes or max_error asks for less."""
    valid = valid_points(cloud)
    columns, notes = fields.choose_columns(valid.columns(), settings)
    if len(valid) < len(cloud):
        notes.append(f"{len(cloud) - len(valid):,} invalid points were left out")

    if exact := _points_if_they_fit(valid, columns, settings):
        notes += exact.notes if cloud.file.is_measured else [FILLED_IN, *exact.notes]
        return Encoded(exact.data, notes)
    means = fields.averaged(columns)
    notes += [f"the field {n!r} was not kept: it has no mean" for n in columns if n not in means]
    surfaces = _as_surfaces(valid, means, settings)
    return Encoded(surfaces.data, notes + surfaces.notes)


def encode_cells(cloud: PointCloud, side: float, settings: Settings) -> bytes:
    """Codes a quick sketch of valid points: the cells of this size that they occupy."""
    columns = fields.averaged(fields.choose_columns(cloud.columns(), settings)[0])
    described = fields.describe(columns, settings, as_means=True)
    numbers = fields.to_numbers(described, columns, len(cloud))
    tiles = points.cell_tiles(cloud.xyz, numbers, side, settings.thread_count)
    return container.pack(Contents(cloud.header.frame_id, _is_wide(tiles), described, tiles))


def _points_if_they_fit(cloud: PointCloud, columns: Columns, settings: Settings) -> Encoded | None:
    """Returns the points themselves, unless max_error is set or they are over map_bytes."""
    if not settings.map_bytes:
        return None if settings.max_error and len(cloud) else _as_points(cloud, columns, settings)
    try:
        exact = _as_points(cloud, columns, settings)
    except (points.TooLargeError, SettingError):  # Surfaces take a cloud too wide for the step.
        return None
    return exact if len(exact.data) <= settings.map_bytes else None


def _as_points(cloud: PointCloud, columns: Columns, settings: Settings) -> Encoded:
    described = fields.describe(columns, settings, as_means=False)
    numbers = fields.to_numbers(described, columns, len(cloud))
    step = settings.precision or points.default_step(cloud.xyz, cloud.file.precision)
    # Cells of one step hold the same points, and say that they are not measurements.
    kind = Kind.POINTS if cloud.file.is_measured else Kind.CELLS
    tiles = points.point_tiles(
        cloud.xyz, numbers, step, settings.thread_count, kind, settings.map_bytes or math.inf
    )
    data = container.pack(Contents(cloud.header.frame_id, _is_wide(tiles), described, tiles))
    rounded = f"coordinates were rounded to steps of {step:.2g}"
    return Encoded(data, [rounded, *fields.precision_notes(described, columns, numbers)])


def _as_surfaces(cloud: PointCloud, columns: Columns, settings: Settings) -> Encoded:
    described = fields.describe(columns, settings, as_means=True)
    earlier = None
    if cloud.file.surfaces:
        file = container.unpack(cloud.file.surfaces, MOST_POINTS)
        has_same_fields = [f[:3] for f in file.fields] == [f[:3] for f in described]
        streams = sum(field.streams for field in file.fields)
        earlier = resuming.Earlier(file.tiles, streams, has_same_fields)
        described = list(file.fields) if has_same_fields else described
    numbers = fields.to_numbers(described, columns, len(cloud))
    empty = Contents(cloud.header.frame_id, False, described, [])
    budget = (settings.map_bytes or 0) - len(container.pack(empty)) - TABLE_GROWTH
    if settings.max_error and earlier:
        tiles = resuming.fit_error(cloud.xyz, numbers, settings.max_error, settings, earlier)
    elif settings.max_error:
        tiles = within_error.fit(cloud.xyz, numbers, settings.max_error, settings)
    elif budget <= 0 or not len(cloud):
        raise SettingError("so few bytes cannot hold the names of the frame and the fields")
    elif earlier:
        tiles = resuming.fit_bytes(cloud.xyz, numbers, budget, settings, earlier)
    else:
        tiles = within_bytes.fit(cloud.xyz, numbers, budget, settings)
    notes = [AS_SURFACES]
    # A tile that is kept, whole or in part, keeps its step.
    if earlier and not {tile.step for tile in earlier.tiles} <= {tile.step for tile in tiles}:
        notes.append(DESCRIBED_AFRESH)
    return Encoded(container.pack(empty._replace(is_wide=_is_wide(tiles), tiles=tiles)), notes)


def _is_wide(tiles: list[Tile]) -> bool:
    return any(np.abs(tile.bounds()).max() > FLOAT32_STEPS * tile.step for tile in tiles)
