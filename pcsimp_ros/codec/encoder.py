"""Turns a cloud into the bytes of a .pcsimp file, in the way that the settings ask for."""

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
FEWEST_BYTES_A_POINT = 1.5
"""With fewer, it is not worth trying whether the points themselves fit."""
FILLED_IN = "these points were filled in from surfaces, and are not measurements"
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

    budget = settings.map_bytes
    if not len(valid) or not (settings.max_error or budget) or _might_fit(valid, settings):
        exact = _as_points(valid, columns, settings)
        if not budget or len(exact.data) <= budget:
            if cloud.file.surfaces:
                notes.append(f"{FILLED_IN}, although the new file will not say so")
            return Encoded(exact.data, notes + exact.notes)
    means = fields.averaged(columns)
    notes += [f"the field {n!r} was not kept: it has no mean" for n in columns if n not in means]
    notes.append("the file describes the surfaces, so its points are not measurements")
    return Encoded(_as_surfaces(valid, means, settings), notes)


def encode_cells(cloud: PointCloud, side: float, settings: Settings) -> bytes:
    """Codes a quick sketch of valid points: the cells of this size that they occupy."""
    columns = fields.averaged(fields.choose_columns(cloud.columns(), settings)[0])
    described = fields.describe(columns, settings, as_means=True)
    numbers = fields.to_numbers(described, columns, len(cloud))
    tiles = points.cell_tiles(cloud.xyz, numbers, side, settings.thread_count)
    return container.pack(Contents(cloud.header.frame_id, _is_wide(tiles), described, tiles))


def _might_fit(cloud: PointCloud, settings: Settings) -> bool:
    return (settings.map_bytes or 0) >= FEWEST_BYTES_A_POINT * len(cloud)


def _as_points(cloud: PointCloud, columns: Columns, settings: Settings) -> Encoded:
    described = fields.describe(columns, settings, as_means=False)
    numbers = fields.to_numbers(described, columns, len(cloud))
    step = settings.precision or points.default_step(cloud.xyz)
    tiles = points.point_tiles(cloud.xyz, numbers, step, settings.thread_count)
    data = container.pack(Contents(cloud.header.frame_id, _is_wide(tiles), described, tiles))
    rounded = f"coordinates were rounded to steps of {step:.2g}"
    return Encoded(data, [rounded, *fields.precision_notes(described, columns, numbers)])


def _as_surfaces(cloud: PointCloud, columns: Columns, settings: Settings) -> bytes:
    described = fields.describe(columns, settings, as_means=True)
    earlier = container.unpack(cloud.file.surfaces, MOST_POINTS) if cloud.file.surfaces else None
    has_same_fields = bool(
        earlier and [f[:3] for f in earlier.fields] == [f[:3] for f in described]
    )
    if earlier and has_same_fields:
        described = list(earlier.fields)
    numbers = fields.to_numbers(described, columns, len(cloud))
    empty = Contents(cloud.header.frame_id, False, described, [])
    budget = (settings.map_bytes or 0) - len(container.pack(empty)) - TABLE_GROWTH
    if settings.max_error:
        tiles = within_error.fit(cloud.xyz, numbers, settings.max_error, settings)
    elif budget <= 0 or not len(cloud):
        raise SettingError("so few bytes cannot hold the names of the frame and the fields")
    elif earlier and any(tile.kind is Kind.SURFACES for tile in earlier.tiles):
        tiles = resuming.fit(
            cloud.xyz, numbers, budget, settings, earlier.tiles, has_same_fields=has_same_fields
        )
    else:
        tiles = within_bytes.fit(cloud.xyz, numbers, budget, settings)
    return container.pack(empty._replace(is_wide=_is_wide(tiles), tiles=tiles))


def _is_wide(tiles: list[Tile]) -> bool:
    return any(np.abs(tile.bounds()).max() > FLOAT32_STEPS * tile.step for tile in tiles)
