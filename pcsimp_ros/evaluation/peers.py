"""The usual ways to thin a cloud. Each takes distinct valid points and returns indices."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.extras import need

KEY_BITS = 21
"""Three cell numbers of this many bits fit in one 64-bit key."""
COUNT_TOLERANCE = 0.005
SEARCH_STEPS = 40
SMALLEST_VOXEL = 1e-12
"""As a share of the cloud's size."""
TREE_HEIGHT = 7
"""fpsample divides the cloud into 2 to the power of this many buckets."""
FEWEST_FOR_BUCKETS = 1024


def _voxels(points: Floats, size: float) -> Ints:
    """A key for each point's voxel."""
    cells = np.floor((points - points.min(axis=0)) / size).astype(np.int64)
    if cells.max() >= 1 << KEY_BITS:
        return np.unique(cells, axis=0, return_inverse=True)[1].reshape(-1)
    keys: Ints = cells[:, 0] << 2 * KEY_BITS | cells[:, 1] << KEY_BITS | cells[:, 2]
    return keys


def voxel_size(points: Floats, count: int) -> float:
    """Returns the size at which the occupied voxels number `count`, as nearly as possible."""
    high = 2 * float(np.ptp(points, axis=0).max()) or 1.0
    low = high * SMALLEST_VOXEL
    best = (math.inf, high)
    for _ in range(SEARCH_STEPS):
        size = math.sqrt(low * high)
        found = np.count_nonzero(np.diff(np.sort(_voxels(points, size)))) + 1
        best = min(best, (abs(int(found) - count), size))
        if best[0] <= COUNT_TOLERANCE * count:
            break
        low, high = (size, high) if found > count else (low, size)
    return best[1]


def voxel_grid(points: Floats, size: float) -> Ints:
    """Keeps the real point nearest to each voxel's centroid."""
    points = points - points.min(axis=0)
    labels = np.unique(_voxels(points, size), return_inverse=True)[1]
    sums = np.stack([np.bincount(labels, axis) for axis in points.T], axis=1)
    centroids = sums / np.bincount(labels)[:, None]
    order = np.lexsort((np.square(points - centroids[labels]).sum(axis=1), labels))
    return order[np.flatnonzero(np.diff(labels[order], prepend=-1))]


@cache
def compiled_libraries() -> dict[str, Any]:
    """Returns the libraries with a compiled voxel grid that are installed, by their names."""
    found = {}
    for name in "Open3D", "small_gicp":
        with suppress(ImportError, OSError):  # Open3D does not load without its graphics libraries.
            found[name] = import_module(name.lower())
    return found


def compiled_grids(points: Floats, size: float, threads: int) -> dict[str, Callable[[], Any]]:
    """Returns a call to each compiled grid, with the cloud in that library's own type already."""
    grids: dict[str, Callable[[], Any]] = {}
    if open3d := compiled_libraries().get("Open3D"):
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        grids["Open3D"] = partial(cloud.voxel_down_sample, size)
    if gicp := compiled_libraries().get("small_gicp"):
        cloud = gicp.PointCloud(points)
        grids["small_gicp"] = partial(gicp.voxelgrid_sampling, cloud, size, num_threads=threads)
    return grids


def random_sample(points: Floats, count: int, seed: int = 0) -> Ints:
    """Keeps so many points, chosen at random."""
    return np.random.default_rng(seed).choice(len(points), count, replace=False)


def farthest_points(points: Floats, count: int) -> Ints:
    """Keeps so many points by fpsample's bucket farthest-point sampling."""
    fpsample = need("fpsample")
    centred = np.ascontiguousarray(points - points[len(points) // 2], np.float32)
    if len(points) < FEWEST_FOR_BUCKETS:
        return np.asarray(fpsample.fps_sampling(centred, count, start_idx=0), np.int64)
    return np.asarray(fpsample.bucket_fps_kdline_sampling(centred, count, TREE_HEIGHT, 0), np.int64)
