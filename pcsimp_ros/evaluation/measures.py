"""How faithfully a set of kept points stands for a cloud."""

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.cloud import is_valid

MEASURES = ("mean", "rms", "plane", "feature", "p99", "worst")
_NEIGHBOURS = 15


class Reference:
    """A cloud's distinct valid points, with normals and curvature that owe nothing to the kernels.

    On a planar cloud, such as a scan, both are taken within the plane.
    """

    def __init__(self, xyz: Floats, *, skip_origin: bool = False) -> None:
        valid = np.flatnonzero(is_valid(xyz, skip_origin=skip_origin))
        points = xyz[valid].astype(np.float64) + 0.0  # adding zero makes -0.0 equal 0.0
        self.valid = len(valid)
        self.points, first = np.unique(points, axis=0, return_index=True)
        self.rows = valid[first]
        """The input row of each point."""
        tree, ranks = cKDTree(self.points), range(1, min(_NEIGHBOURS, len(first)) + 1)
        shares, vectors = np.empty((len(first), 2)), np.empty((len(first), 3, 2))
        for start in range(0, len(first), 100_000):
            part = slice(start, start + 100_000)
            near = self.points[tree.query(self.points[part], list(ranks), workers=-1)[1]]
            near -= near.mean(axis=1, keepdims=True)
            values, axes = np.linalg.eigh(near.transpose(0, 2, 1) @ near)
            shares[part] = values[:, :2] / np.maximum(values.sum(axis=1, keepdims=True), 1e-300)
            vectors[part] = axes[..., :2]
        axis = int(len(first) > 0 and shares[:, 0].max() < 1e-6)
        if axis:  # along a straight wall the first two axes are arbitrary, so rebuild the second
            centred = self.points - self.points.mean(axis=0)
            up = np.linalg.eigh(centred.T @ centred)[1][:, 0]
            vectors[..., 1] = np.cross(np.cross(vectors[..., 0], vectors[..., 1]), up)
        self.normals = vectors[..., axis]
        self.sharpest = np.argsort(shares[:, axis], kind="stable")[len(first) * 9 // 10 :]

    def offsets(self, kept: Floats) -> Floats:
        """From each point's nearest kept point to it."""
        kept = kept.astype(np.float64)
        offsets: Floats = self.points - kept[cKDTree(kept).query(self.points, workers=-1)[1]]
        return offsets

    def errors(self, kept: Floats) -> dict[str, float]:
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
