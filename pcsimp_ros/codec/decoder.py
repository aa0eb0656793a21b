"""Turns the bytes of a .pcsimp file into a cloud."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints, Records
from pcsimp_ros.cloud.filters import within_box
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import AXES, join
from pcsimp_ros.codec import container, fields, leaves, points, tiling, wire
from pcsimp_ros.codec.container import Contents, Kind, Tile
from pcsimp_ros.errors import InputError
from pcsimp_ros.settings import MOST_POINTS


def decode(
    data: bytes, threads: int, *, region: Floats | None = None, most_points: int = MOST_POINTS
) -> PointCloud:
    """Returns the points, or those between the two corners of a region, from its tiles alone."""
    contents = container.unpack(data, most_points)
    names = [*AXES, *(field.name for field in contents.fields)]
    wire.require(len(set(names)) == len(names) and all(names))
    tiles = [tile for tile in contents.tiles if region is None or _overlap(tile.bounds(), region)]
    wire.require(all(wire.checksum(tile.data) == tile.checksum for tile in tiles))

    parts = tiling.for_each(lambda tile: _records(tile, contents, region), tiles, threads)
    layout = [(axis, _coordinate_type(contents)) for axis in AXES]
    layout += [(field.name, f"<{field.type}") for field in contents.fields]
    # As plain bytes, records are joined several times as fast.
    joined = np.concatenate([np.zeros(0, np.uint8), *(part.view(np.uint8) for part in parts)])
    is_measured = all(tile.kind in (Kind.POINTS, Kind.SEQUENCE) for tile in contents.tiles)
    precision = min((tile.step for tile in contents.tiles), default=None)
    details = FileDetails(surfaces=b"" if is_measured else data, precision=precision)
    return PointCloud(joined.view(layout), Header(0, contents.frame), file=details)


def decode_tile(tile: Tile, streams: int) -> tuple[Ints, Ints]:
    """Returns the points of a tile of any kind, and a row of numbers for each stream."""
    decode_kind = leaves.decode if tile.kind is Kind.SURFACES else points.decode
    try:
        return decode_kind(tile, streams)
    except ValueError as error:
        raise InputError(wire.DAMAGED) from error


def _coordinate_type(contents: Contents) -> str:
    return "<f8" if contents.is_wide else "<f4"


def _overlap(box: Floats, other: Floats) -> bool:
    return bool((box[0] <= other[1]).all() and (other[0] <= box[1]).all())


def _records(tile: Tile, contents: Contents, region: Floats | None) -> Records:
    lattice, numbers = decode_tile(tile, sum(field.streams for field in contents.fields))
    xyz = tile.positions(lattice)
    with np.errstate(over="ignore"):
        axes = dict(zip(AXES, xyz.astype(_coordinate_type(contents)).T, strict=True))
    records = join(axes | fields.to_columns(contents.fields, numbers))
    if region is None:
        return records
    return within_box(PointCloud(records), region).records
