"""Sums a cloud up for the search of leaves, and weighs where detail is to go."""

import itertools
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.codec import tiling
from pcsimp_ros.codec.leaves import UNITS
from pcsimp_ros.core.cloud import order
from pcsimp_ros.core.features import find_features
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.settings import Settings

OFFSET = 11
"""The cells' faces lie this many steps below round numbers, where floors and walls often are."""
DENSITY_POWER = 0.85
"""A sample weighs as its points do to this power, so that thinly seen surfaces count a bit more."""
FEATURE_WEIGHT = 1.0
"""A Z-score feature gains this weight, times feature_ratio."""
PROBES = 10_000
POLE_WEIGHT = 0.4
"""A cell of a pole weighs at least this, where the mean cell weighs 1."""
NOISE = 0.05
LONE_POINT_GAP = 0.06
"""In cells: the squared distance to a voxel's only point, from a typical place on its surface."""
_LEVEL_NEIGHBOURS = [(x, y, 0) for x, y in itertools.product((-1, 0, 1), repeat=2) if x or y]


class Samples(NamedTuple):
    """One sample for each occupied voxel, which is half a cell wide."""

    cell: float
    centroids: Floats
    """A row for each axis, in cells."""
    details: Floats
    """A row each for the weight, the spread and the spacing of the C++ struct `Samples`."""
    crowding: float
    """The mean number of points in an occupied cell."""


def sample(xyz: Floats, cell: float, settings: Settings) -> Samples:
    """Returns the samples of these points, for cells of this size."""
    # Whole coordinates are the centres of voxels, so that the small remainders can be summed.
    scaled = tiling.in_steps(xyz, cell / 2)
    scaled += 2 * OFFSET / UNITS - 0.5
    voxel_of, firsts, counts = tiling.group(scaled)
    centres = np.floor(scaled + 0.5)
    scaled -= centres
    *offsets, squares = tiling.means(
        [*scaled.T, np.einsum("ij,ij->i", scaled, scaled)], voxel_of, counts
    )
    voxels = centres.take(firsts, axis=0)
    centroids = (voxels.T + offsets + 0.5) / 2
    spread = np.maximum(squares - np.square(offsets).sum(axis=0), 0) / 4

    weights = counts**DENSITY_POWER
    weights *= 1 + FEATURE_WEIGHT * settings.feature_ratio * _find_features(centroids.T, settings)
    cells = np.floor(voxels / 2)
    cell_of, cell_rows, _ = tiling.group(cells)
    weights *= len(cell_rows) / weights.sum(dtype=np.float64)
    cell_weights = np.bincount(cell_of, weights)
    is_pole = _find_poles(cells.take(cell_rows, axis=0), cell_weights < POLE_WEIGHT)
    weights *= np.where(is_pole, POLE_WEIGHT / cell_weights, 1)[cell_of]

    details = np.array([weights, spread, LONE_POINT_GAP / counts + NOISE**2], np.float32)
    return Samples(cell, centroids, details, len(xyz) / len(cell_rows))


def _find_features(centroids: Floats, settings: Settings) -> Bools:
    """Returns which samples are features by Hu et al.'s Z-score of curvature."""
    cloud, _ = order(centroids, settings.thread_count)
    features = find_features(cloud, settings, stride=cloud.size // PROBES + 1)
    is_feature = np.zeros(len(centroids), bool)
    is_feature[cloud.index] = features.is_feature[features.probe_of]
    return is_feature


def _find_poles(cells: Floats, is_light: Bools) -> Bools:
    """Returns which light cells lie in an upright run of three, with little beside them."""
    occupied = CellSet(1, 0, len(cells))
    occupied.visit(cells, claim=True)

    def has(places: Floats, offset: tuple[int, int, int]) -> Bools:
        return occupied.visit(places + offset, claim=False) >= 0

    rows = np.flatnonzero(is_light)
    light = cells[rows]
    rows = rows[has(light, (0, 0, -1)) & (has(light, (0, 0, 1)) | has(light, (0, 0, -2)))]
    upright = cells[rows]
    beside = np.sum([has(upright, offset) for offset in _LEVEL_NEIGHBOURS], axis=0)
    is_pole = np.zeros(len(cells), bool)
    is_pole[rows[beside <= 1]] = True
    return is_pole
