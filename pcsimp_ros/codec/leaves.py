"""Tiles that hold surfaces: an octree of leaves, which the decoder fills with points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.codec import wire
from pcsimp_ros.codec.container import MOST_TILE_POINTS, VERSION, Kind, Tile
from pcsimp_ros.codec.leaf_models import model_of
from pcsimp_ros.codec.point_codings import widths

UNITS = 32
"""A cell, which is the smallest leaf, is this many steps of the lattice wide."""
FINEST_FILL = 8
"""No patch has more points than this along each cell."""
LOWEST_ROOT, HIGHEST_ROOT = 5, 20
PATCH_BITS = 6
"""The points within a cube of 2 to this power steps share their intensity and colour."""
_FILL_CELLS = 4
_KEY_BITS = 21

Painter = Callable[[Floats], Ints]
"""Returns a row of numbers for each stream, for the points at these positions."""


def fills(densest: int, version: int = VERSION) -> tuple[int, int, int]:
    """Returns how many points a patch of each density has along _FILL_CELLS cells."""
    finest = _FILL_CELLS * densest
    sparsest = finest // 4 if version == 1 else _FILL_CELLS
    return sparsest, finest // 2, finest


class Leaves(NamedTuple):
    """A tile's leaves. Each is a row with the members of the C++ struct `Leaf`."""

    rows: Ints
    step: float
    root: Ints
    """The lowest corner of the octree, in steps."""
    level: int
    fill: int
    """The densest patch has this many points along each cell."""
    version: int = VERSION

    def sizes(self) -> Ints:
        """Returns how many points each leaf is filled with."""
        return kernels.leaf_sizes(self.rows, fills(self.fill, self.version))

    def points(self) -> Ints:
        """Returns the points of all the leaves in turn, in steps from the root's corner."""
        return kernels.fill_leaves(self.rows, fills(self.fill, self.version))

    def positions(self) -> Floats:
        """Returns where those points lie."""
        return (self.points() + self.root) * self.step

    def without(self, is_marked: Bools, allowed_share: float = 0) -> "Leaves":
        """Returns the leaves of whose points at most that share are marked."""
        sizes = self.sizes()
        marked = np.bincount(np.repeat(np.arange(len(sizes)), sizes), is_marked, len(sizes))
        return self._replace(rows=self.rows[marked <= allowed_share * sizes])


def encode(leaves: Leaves, paint: Painter | None) -> list[Tile]:
    """Returns the leaves' tile, or none if there are none, or several if they are too many."""
    if not len(leaves.rows):
        return []
    if leaves.sizes().sum() > MOST_TILE_POINTS:
        halves = np.array_split(leaves.rows, 2)
        return [tile for rows in halves for tile in encode(leaves._replace(rows=rows), paint)]
    points = leaves.points()
    box = np.array([(along.min(), np.ptp(along)) for along in points.T], np.int64).T
    data = wire.signed(*box[0].tolist()) + wire.unsigned(leaves.level, leaves.fill)
    data += wire.block(kernels.encode_leaves(leaves.rows, leaves.level, model_of(leaves.version)))
    if paint:
        cubes, _, members = _cubes(points - box[0].astype(np.int32))
        numbers = paint((points[members] + leaves.root) * leaves.step)
        bits = widths(box[1] >> PATCH_BITS)
        data += kernels.encode_points(cubes, bits, numbers, with_positions=False)
    box[0] += leaves.root
    return [Tile.of(Kind.SURFACES, leaves.step, 1, box, len(points), data, leaves.version)]


def read(tile: Tile) -> tuple[Leaves, bytes]:
    """Returns a tile's leaves, and the bytes of their numbers."""
    cursor = wire.Cursor(tile.data)
    offset = [cursor.signed() for _ in range(3)]
    level, fill = cursor.unsigned(), cursor.unsigned()
    wire.require(level <= HIGHEST_ROOT and fill <= FINEST_FILL)
    wire.require(max(map(abs, offset)) <= UNITS << HIGHEST_ROOT)
    rows = kernels.decode_leaves(cursor.block(), level, model_of(tile.version))
    leaves = Leaves(rows, tile.step, np.subtract(tile.corner, offset), level, fill, tile.version)
    wire.require(leaves.sizes().sum() == tile.points)
    return leaves, cursor.rest()


def decode(tile: Tile, streams: int) -> tuple[Ints, Ints]:
    """Returns the tile's points, and a row of numbers for each stream."""
    leaves, rest = read(tile)
    points = leaves.points()
    points += (leaves.root - tile.corner).astype(np.int32)
    if not streams:
        return points, np.zeros((0, len(points)), np.int64)
    wire.require(points.min() >= 0)
    cubes, cube_of, _ = _cubes(points)
    bits = widths([largest >> PATCH_BITS for largest in tile.extent])
    order, numbers = kernels.decode_values(rest, cubes, bits, streams)
    return points, numbers.take(np.argsort(order)[cube_of], axis=1)


def _cubes(points: Ints) -> tuple[Ints, Ints, Ints]:
    """Returns the distinct cubes that share numbers, each point's cube, and a point in each."""
    cubes = points >> PATCH_BITS
    x, y, z = cubes.T.astype(np.int64)
    keys = (x << _KEY_BITS | y) << _KEY_BITS | z
    _, members, cube_of = np.unique(keys, return_index=True, return_inverse=True)
    return cubes[members], cube_of, members
