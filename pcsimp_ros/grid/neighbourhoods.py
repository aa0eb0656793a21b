"""The local shape of a map, measured at a few thousand places that are spread evenly over it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.poses.registration import one_in_each_voxel

MOST_POINTS = 100_000
MOST_PLACES = 4000
NEIGHBOURS = 16


class Neighbourhoods(NamedTuple):
    """The principal components of the points around each place."""

    rows: Ints
    """The point at each place."""
    spreads: Floats
    """The standard deviations along the three components, the smallest first."""
    normals: Floats


def spread_evenly(xyz: Floats, voxel: float) -> Ints:
    """Returns the rows of a sample that has at most one point in each voxel."""
    stride = len(xyz) // MOST_POINTS + 1
    return stride * one_in_each_voxel(np.ascontiguousarray(xyz[::stride], np.float64), voxel)


def neighbourhoods(xyz: Floats, voxel: float) -> Neighbourhoods:
    """Measures neighbourhoods that are a few voxels wide, or wider where the points are sparse."""
    rows = spread_evenly(xyz, voxel)
    sample = xyz[rows].astype(np.float64)
    places = np.random.default_rng(0).permutation(len(rows))[:MOST_PLACES]
    ranks = np.arange(min(NEIGHBOURS, len(rows))) + 1
    around = sample[cKDTree(sample, balanced_tree=False).query(sample[places], ranks)[1]]
    around -= around.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around / len(ranks))
    return Neighbourhoods(rows[places], np.sqrt(np.maximum(variances, 0)), axes[:, :, 0])
