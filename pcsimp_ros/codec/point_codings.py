"""Chooses between the two codings of measured points: a tree, or a sequence along the rings."""

from collections.abc import Iterable

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.codec.container import Kind
from pcsimp_ros.core.cloud import order

WORTH_TRYING = 0.98
"""Unless the steps along the rings take less than this share of the bits of those along a Morton
curve, the points are in no sensor's order."""
TRIAL_STRETCHES, TRIAL_POINTS = 3, 600
"""The tree is tried on so many stretches of that curve, of so many points each."""
CLEARLY_SMALLER = 0.97
"""If the sequence takes less than this share of the tree's estimate, the tree is not coded."""
_STEPS_SAMPLED = 500


def widths(extent: Iterable[int]) -> list[int]:
    """Returns how many bits a coordinate has along each axis."""
    return [int(largest).bit_length() for largest in extent]


def as_tree(streams: Ints) -> bytes:
    """Codes the points as a tree. `streams` has a row for each axis, and then for each stream."""
    axes, numbers = np.split(streams, [len(AXES)])
    points = axes.T.astype(np.int32, order="C")
    return kernels.encode_points(points, widths(axes.max(axis=1)), numbers, with_positions=True)


def smallest(streams: Ints) -> tuple[Kind, bytes]:
    """Returns the smaller coding. Both are made only where estimates leave a doubt."""
    axes = streams[: len(AXES)]
    along_rings = kernels.chain_order(axes)
    along_curve = order(axes.T.astype(np.float32), 1)[0].index
    curve_bits = _bits_of_walk(streams, along_curve)
    if _bits_of_walk(streams, along_rings) > WORTH_TRYING * curve_bits:
        return Kind.POINTS, as_tree(streams)
    sequence = kernels.encode_sequence(streams.take(along_rings, axis=1))
    if len(along_curve) > 2 * TRIAL_STRETCHES * TRIAL_POINTS:
        tree_bits = curve_bits + _excess_of_tree(streams, along_curve) * len(along_curve)
        if 8 * len(sequence) < CLEARLY_SMALLER * tree_bits:
            return Kind.SEQUENCE, sequence
    tree = as_tree(streams)
    return (Kind.SEQUENCE, sequence) if len(sequence) < len(tree) else (Kind.POINTS, tree)


def _excess_of_tree(streams: Ints, along_curve: Ints) -> float:
    """Returns the bits that the tree takes for a point, beyond those of the walk along the curve.

    They are fewer on an evenly sampled surface, such as a depth camera's, than on a LiDAR's rings.
    """
    parts = np.array_split(along_curve, TRIAL_STRETCHES)
    rows = np.concatenate([part[:TRIAL_POINTS] for part in parts])
    return (8 * len(as_tree(streams.take(rows, axis=1))) - _bits_of_walk(streams, rows)) / len(rows)


def _bits_of_walk(streams: Ints, rows: Ints) -> float:
    """Estimates the bits that the steps from each of these rows to the next would take."""
    # An odd stride takes both of a sensor's two returns in turn.
    places = np.arange(1, len(rows), (len(rows) // _STEPS_SAMPLED) | 1)
    steps = streams[:, rows[places]].astype(np.float64) - streams[:, rows[places - 1]]
    return float(np.log2(2 * np.abs(steps) + 1).sum() / max(len(places), 1) * len(rows))
