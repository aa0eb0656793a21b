"""How faithfully a set of kept points stands for a cloud."""

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.cloud import is_valid

MEASURES = ("mean", "rms", "plane", "feature", "p99", "worst")
NEIGHBOURS = 15
POINTS_AT_ONCE = 100_000
PLANAR_CURVATURE = 1e-6
"""A cloud with no curvature above this lies in one plane."""
_TINY = 1e-300


class Reference:
    """A cloud's distinct valid points, with normals and curvature that owe nothing to the kernels.

    On a planar cloud, such as a scan, both are taken within the plane.
    """

    def __init__(self, xyz: Floats, *, skip_origin: bool = False) -> None:
        valid = np.flatnonzero(is_valid(xyz, skip_origin=skip_origin))
        points = xyz[valid].astype(np.float64) + 0.0  # Adding zero makes -0.0 equal to 0.0.
        self.valid = len(valid)
        self.points, first = np.unique(points, axis=0, return_index=True)
        self.rows = valid[first]
        """The input row of each point."""
        shares, axes = _principal_axes(self.points)
        curvature, self.normals = shares[:, 0], axes[..., 0]
        if len(first) and curvature.max() < PLANAR_CURVATURE:
            # Along a straight wall the two minor axes are arbitrary, so the normal is rebuilt.
            centred = self.points - self.points.mean(axis=0)
            up = np.linalg.eigh(centred.T @ centred)[1][:, 0]
            curvature = shares[:, 1]
            self.normals = np.cross(np.cross(axes[..., 0], axes[..., 1]), up)
        self.sharpest = np.argsort(curvature, kind="stable")[len(first) * 9 // 10 :]
        """The tenth of the points that has the highest curvature."""

    def offsets(self, kept: Floats) -> Floats:
        """Returns the vector to each point from its nearest kept point."""
        kept = kept.astype(np.float64)
        offsets: Floats = self.points - kept[cKDTree(kept).query(self.points, workers=-1)[1]]
        return offsets

    def errors(self, kept: Floats) -> dict[str, float]:
        """Returns each of the MEASURES for these kept points."""
        offsets = self.offsets(kept)
        distances = np.linalg.norm(offsets, axis=1)
        values = (
            distances.mean(),
            np.sqrt(np.square(distances).mean()),
            np.abs((offsets * self.normals).sum(axis=1)).mean(),
            distances[self.sharpest].mean(),
            np.percentile(distances, 99),
            distances.max(),
        )
        return dict(zip(MEASURES, map(float, values), strict=True))


def _principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """Returns the two minor axes of each point's neighbourhood, and their shares of variance."""
    tree = cKDTree(points)
    ranks = list(range(1, min(NEIGHBOURS, len(points)) + 1))
    shares = np.empty((len(points), 2))
    axes = np.empty((len(points), 3, 2))
    for start in range(0, len(points), POINTS_AT_ONCE):
        part = slice(start, start + POINTS_AT_ONCE)
        near = points[tree.query(points[part], ranks, workers=-1)[1]]
        near -= near.mean(axis=1, keepdims=True)
        variances, vectors = np.linalg.eigh(near.transpose(0, 2, 1) @ near)
        shares[part] = variances[:, :2] / np.maximum(variances.sum(axis=1, keepdims=True), _TINY)
        axes[part] = vectors[..., :2]
    return shares, axes
