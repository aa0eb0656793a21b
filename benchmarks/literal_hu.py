"""Hu et al.'s method written plainly on scikit-learn: the peer that `paper` is timed against."""

import numpy as np
from scipy.spatial import cKDTree
from sklearn.cluster import KMeans, MiniBatchKMeans

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.budget import by_size


def simplify(points: Floats, count: int) -> Ints:
    near = cKDTree(points).query(points, 15, workers=-1)[1]
    offsets = points[near] - points[near].mean(axis=1, keepdims=True)
    values = np.linalg.eigvalsh(offsets.transpose(0, 2, 1) @ offsets)
    curvature = values[:, 0] / values.sum(axis=1)
    z = (curvature - curvature[near].mean(axis=1)) / curvature[near].std(axis=1)
    features = np.flatnonzero((z > 0.6) & (curvature >= np.quantile(curvature, 0.7)))
    kept = features[reduce(points[features], min(round(0.4 * len(features)), int(0.6 * count)))]
    rest = np.setdiff1d(np.arange(len(points)), kept)
    return np.concatenate([kept, rest[reduce(points[rest], count - len(kept))]])


def reduce(points: Floats, count: int) -> Ints:
    k = min(max(round(len(points) / 500), 5), 150)
    model = MiniBatchKMeans(k, n_init=1, random_state=0).fit(points)
    distance2 = model.transform(points) ** 2
    eta = [distance2[model.labels_ == c, c].mean() if c in model.labels_ else 0 for c in range(k)]
    exponents = distance2 / np.maximum(eta, 1e-12)
    labels, rings = exponents.argmin(axis=1), []
    for c in range(k):
        left = np.flatnonzero(labels == c)
        left = left[np.argsort(-exponents[left, c])]
        while len(left):
            size = len(left) if len(left) <= 80 else round(0.6 * len(left))
            rings.append(left[:size])
            left = left[size:]
    kept = []
    for ring, quota in zip(rings, by_size(np.array([*map(len, rings)]), count), strict=True):
        if quota:
            model = KMeans(quota, n_init=1, random_state=0).fit(points[ring])
            distances = model.transform(points[ring])
            distances[model.labels_[:, None] != np.arange(quota)] = np.inf
            kept.extend(ring[distances.argmin(axis=0)])
    return np.array(kept)
