"""How faithfully a set of kept points stands for a cloud."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.cloud import as_floats, is_valid
from pcsimp_ros.kernels import PointTree
from pcsimp_ros.settings import cores

MEASURES = ("mean", "rms", "plane", "feature", "p99", "worst")
PLANAR_CURVATURE = 1e-6
"""A cloud with no curvature above this lies in one plane."""


class _Shape(NamedTuple):
    """What each point's 15 nearest points show of the surface, in the order of the tree."""

    normals: Floats
    """(3, N)"""
    sharpest: Ints
    """The tenth of the points that has the highest curvature."""


class Reference:
    """A cloud's distinct valid points, with normals and curvature that are not the simplifier's.

    On a planar cloud, such as a scan, both are taken within the plane.
    """

    def __init__(self, xyz: Floats, *, skip_origin: bool = False) -> None:
        self._xyz = as_floats(xyz).copy()
        is_wanted = is_valid(self._xyz, skip_origin=skip_origin)
        self.valid = int(np.count_nonzero(is_wanted))
        self._tree = PointTree(self._xyz, is_wanted)

    @cached_property
    def rows(self) -> Ints:
        """The first input row of each of the `points`."""
        rows = self._tree.rows()
        return rows.take(np.lexsort(self._xyz.take(rows, axis=0).T[::-1]))

    @cached_property
    def points(self) -> Floats:
        """The points in float64, sorted by x, y and then z."""
        points = self._xyz.take(self.rows, axis=0).astype(np.float64)
        return points + 0.0  # Adding zero makes -0.0 equal to 0.0.

    def errors(self, kept: Floats) -> dict[str, float]:
        """Returns each of the MEASURES for these kept points."""
        offsets = self._tree.offsets_from(PointTree(as_floats(kept)), cores())
        squares = _dot(offsets, offsets)
        distances = np.sqrt(squares)
        values = (
            distances.mean(),
            np.sqrt(squares.mean()),
            np.abs(_dot(offsets, self._shape.normals)).mean(),
            distances.take(self._shape.sharpest).mean(),
            np.percentile(distances, 99),
            distances.max(),
        )
        return dict(zip(MEASURES, map(float, values), strict=True))

    def rms_distance_of(self, xyz: Floats) -> float:
        """Returns how far some points lie from the cloud, as a root mean square."""
        others = PointTree(as_floats(xyz))
        offsets = others.offsets_from(self._tree, cores())
        return float(np.sqrt(np.average(_dot(offsets, offsets), weights=others.counts())))

    @cached_property
    def _shape(self) -> _Shape:
        shares, axes = self._tree.minor_axes(cores())
        curvature, normals = shares[0], axes[0]
        if curvature.max() < PLANAR_CURVATURE:
            # Along a straight wall the two minor axes are arbitrary, so the normal is rebuilt.
            centred = self.points - self.points.mean(axis=0)
            up = np.linalg.eigh(centred.T @ centred)[1][:, 0]
            curvature = shares[1]
            normals = np.cross(np.cross(axes[0], axes[1], axis=0), up, axis=0)
        return _Shape(normals, _highest_tenth(curvature))


def _dot(a: Floats, b: Floats) -> Floats:
    """Returns the dot product of each pair of columns."""
    products: Floats = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    return products


def _highest_tenth(values: Floats) -> Ints:
    """Returns the places of the highest values. Of equal ones, the later come first."""
    first = len(values) * 9 // 10
    lowest = np.partition(values, first)[first]
    higher = np.flatnonzero(values > lowest)
    equal = np.flatnonzero(values == lowest)[::-1]
    return np.concatenate([higher, equal])[: len(values) - first]
