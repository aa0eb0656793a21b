"""Tiles that list points of a lattice: the given points, or the cells that they fall in."""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.lattice import exact_step
from pcsimp_ros.codec import tiling, wire
from pcsimp_ros.codec.container import WIDEST_TILE, Kind, Tile
from pcsimp_ros.codec.point_codings import as_tree, smallest, widths

TILE_POINTS = 1 << 15
"""A larger tile would compress hardly any better, and would not fit in the processor's cache."""
SMALL_CLOUD, LARGEST_SHARE = 10_000, 0.6
"""A cloud that is not small gets at least two tiles, so that two cores can share it."""
DEFAULT_STEP = 0.001
STEPS_ACROSS = 2000
"""The default step is finer for an object that would be fewer steps across than this."""
CELL_SCALE = 64
"""Cells are placed to this share of their side, so that a flat map stays at its height."""


class TooLargeError(Exception):
    """The points cannot be coded in the bytes that are allowed."""


class _Lattice(NamedTuple):
    """The kind of a tile, and where its point p lies: at (shift + scale * p) * step."""

    kind: Kind
    step: float
    scale: int
    shift: Ints


def default_step(xyz: Floats, stated: float | None = None) -> float:
    """Returns a millimetre, or less for a small object, or more if that loses nothing.

    `stated` is the step of the file that the points came from.
    """
    if not len(xyz):
        return DEFAULT_STEP
    extent = max(float(np.ptp(along)) for along in xyz.T) or 1.0
    fine = min(DEFAULT_STEP, 10.0 ** math.floor(math.log10(extent / STEPS_ACROSS)))
    return exact_step(xyz, stated, finest=fine) or fine


def point_tiles(
    xyz: Floats, numbers: Ints, step: float, threads: int, kind: Kind, most_bytes: float
) -> list[Tile]:
    """Returns tiles with every point, each moved to the nearest multiple of the step.

    Raises TooLargeError as soon as they take more than `most_bytes`.
    """
    axes = np.rint(tiling.in_steps(xyz.T, step)).astype(np.int64)
    return _tiles(
        axes, numbers, _Lattice(kind, step, 1, np.zeros(3, np.int64)), threads, most_bytes
    )


def with_points(tile: Tile, points: Ints, numbers: Ints) -> list[Tile]:
    """Returns tiles that hold these points of the tile in just the places where they were."""
    lattice = _Lattice(tile.kind, tile.step, tile.scale, np.array(tile.corner))
    return _tiles(points.T.astype(np.int64, order="C"), numbers, lattice, 1)


def cell_tiles(xyz: Floats, numbers: Ints, side: float, threads: int) -> list[Tile]:
    """Returns tiles with the centre of each occupied cell, and the mean of its points' numbers."""
    if not len(xyz):
        return []
    scaled = tiling.in_steps(xyz, side)
    shift = np.rint(scaled[0] % 1 * CELL_SCALE).astype(np.int64)
    scaled -= shift / CELL_SCALE
    groups, firsts, sizes = tiling.group(scaled)
    axes = np.floor(scaled.take(firsts, axis=0).T + 0.5).astype(np.int64, order="C")
    means = np.rint(tiling.means(numbers, groups, sizes)).astype(np.int64)
    return _tiles(axes, means, _Lattice(Kind.CELLS, side / CELL_SCALE, CELL_SCALE, shift), threads)


def decode(tile: Tile, streams: int) -> tuple[Ints, Ints]:
    """Returns the tile's points, and a row of numbers for each stream."""
    if tile.kind is Kind.SEQUENCE:
        rows = kernels.decode_sequence(tile.data, tile.points, 3 + streams, tile.version)
        axes, numbers = np.split(rows, [3])
        wire.require(axes.min() >= 0 and (axes.max(axis=1) <= tile.extent).all())
        return axes.T, numbers
    return kernels.decode_points(tile.data, tile.points, widths(tile.extent), streams, tile.version)


def _tiles(
    axes: Ints, numbers: Ints, lattice: _Lattice, threads: int, most_bytes: float = math.inf
) -> list[Tile]:
    kind, step, scale, shift = lattice
    sizes: list[int] = []

    def encode(places: Ints) -> Tile:
        if sum(sizes) > most_bytes:
            raise TooLargeError
        own = axes.take(places, axis=1)
        box = tiling.box_of(own)
        own -= box[0, :, None]
        streams = np.vstack([own, numbers.take(places, axis=1)])
        coding, data = smallest(streams) if kind is Kind.POINTS else (kind, as_tree(streams))
        sizes.append(len(data))
        box[0] = box[0] * scale + shift
        return Tile.of(coding, step, scale, box, len(places), data)

    most = min(max(round(LARGEST_SHARE * axes.shape[1]), SMALL_CLOUD), TILE_POINTS)
    parts = list(tiling.divide(axes, most, WIDEST_TILE, parts_ties=True))
    return tiling.for_each(encode, parts, threads)
