"""Cuts a snapshot of the map into the tiles that are sent."""

import zlib
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import take_records
from pcsimp_ros.codec import tiling
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.streaming.protocol import Key

TILE_SIDE = 16.0
"""Metres. A tile is a square of this side, at every height."""
OUTLINE_CELL = 1.0
"""How much a tile has changed is judged by which cells of this size it occupies."""


class Outline(NamedTuple):
    """Enough of a tile to judge how much it has changed."""

    cells: Ints
    points: int

    def difference(self, other: "Outline") -> float:
        """Returns the share of the cells, or of the points, that only one of the two has."""
        shared = len(np.intersect1d(self.cells, other.cells, assume_unique=True))
        of_cells = shared / (len(self.cells) + len(other.cells) - shared)
        return 1 - min(of_cells, self.points / other.points, other.points / self.points)

    def gain(self, earlier: "Outline") -> float:
        """Returns the share of the cells that the earlier outline did not have."""
        return float(np.isin(self.cells, earlier.cells, assume_unique=True, invert=True).mean())


class MapTile(NamedTuple):
    """The points of one tile."""

    cloud: PointCloud
    digest: int
    outline: Outline


class MapTiles(NamedTuple):
    """One snapshot, as the sender needs it. It never changes, so it may pass between threads."""

    tiles: dict[Key, MapTile]
    header: Header
    generation: int
    position: Floats
    matrix: tuple[float, ...]

    @classmethod
    def of(cls, state: MapState, snapshot: PointCloud) -> "MapTiles":
        """The tiles are of the map as it is saved, so a new pose correction changes none."""
        motion = state.live_from_saved
        matrix = tuple(motion.matrices.ravel().tolist()) if motion else ()
        header = snapshot.header._replace(frame_id=state.live_frame)
        return cls(cut(snapshot), header, state.generation, state.position, matrix)


def cut(cloud: PointCloud) -> dict[Key, MapTile]:
    """Returns each tile that has points."""
    if not len(cloud):
        return {}
    squares = np.floor(tiling.in_steps(cloud.xyz, TILE_SIDE))
    squares[:, 2] = 0
    tile_of, firsts, sizes = tiling.group(squares)
    records = take_records(cloud.records, np.argsort(tile_of, kind="stable"))
    parts = np.split(records, np.cumsum(sizes.astype(np.int64))[:-1])
    return {
        (int(x), int(y)): _tile(PointCloud(part))
        for (x, y, _), part in zip(squares[firsts], parts, strict=True)
    }


def _tile(cloud: PointCloud) -> MapTile:
    across = round(TILE_SIDE / OUTLINE_CELL)
    # Floors often lie at a round height, where noise would flip them between two cells.
    x, y, z = np.floor(cloud.xyz.T / OUTLINE_CELL + 0.5).astype(np.int64)
    outline = Outline(np.unique((z * across + y % across) * across + x % across), len(cloud))
    return MapTile(cloud, zlib.crc32(cloud.records.tobytes()), outline)
