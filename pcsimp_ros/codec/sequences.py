"""Tiles that give points one after another, along the rings of the sensor that measured them."""

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Ints
from pcsimp_ros.codec import wire
from pcsimp_ros.codec.container import Tile
from pcsimp_ros.core.cloud import order

WORTH_TRYING = 0.98
"""Unless the steps along the rings take less than this share of the bits of those along a Morton
curve, the points are in no sensor's order."""
TREE_BITS = 1.9
"""The tree takes about this many bits for each number, beyond the steps along that curve."""
_STEPS_SAMPLED = 500


def encode_if_best(axes: Ints, numbers: Ints) -> bytes:
    """Returns the points as a sequence, or no bytes if the tree would take fewer."""
    streams = np.vstack([axes, numbers])
    along_rings = kernels.chain_order(axes)
    curve_bits = _bits_of_walk(streams, order(axes.T.astype(np.float32), 1)[0].index)
    if _bits_of_walk(streams, along_rings) > WORTH_TRYING * curve_bits:
        return b""
    data = kernels.encode_sequence(streams.take(along_rings, axis=1))
    return data if 8 * len(data) < curve_bits + TREE_BITS * streams.size else b""


def decode(tile: Tile, streams: int) -> tuple[Ints, Ints]:
    """Returns the tile's points, and a row of numbers for each stream."""
    rows = kernels.decode_sequence(tile.data, tile.points, 3 + streams, tile.version)
    axes, numbers = np.split(rows, [3])
    wire.require(axes.min() >= 0 and (axes.max(axis=1) <= tile.extent).all())
    return axes.T, numbers


def _bits_of_walk(streams: Ints, rows: Ints) -> float:
    """Estimates the bits that the steps from each of these rows to the next would take."""
    # An odd stride takes both of a sensor's two returns in turn.
    places = np.arange(1, len(rows), (len(rows) // _STEPS_SAMPLED) | 1)
    steps = streams[:, rows[places]].astype(np.float64) - streams[:, rows[places - 1]]
    return float(np.log2(2 * np.abs(steps) + 1).sum() / max(len(places), 1) * len(rows))
