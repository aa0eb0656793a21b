"""The map as an occupancy grid. A cell is free if a ray to a stored point has passed through it."""

import math

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.occupancy import FREE, OCCUPIED, UNKNOWN, Grid
from pcsimp_ros.mapping.snapshot import Candidates
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

MOST_CELLS = 25_000_000
"""A larger map gets larger cells."""
MOST_RAYS = 400_000
STRAY_PERCENT = 0.05
"""This share of the points at each edge does not widen the grid."""
MARGIN = 0.5
LEVEL = 0.15
"""A map is a planar scanner's if nearly all its points are this near the sensor's height."""
PLANAR_SHARE = 0.9
OBSTACLE_HEIGHTS = 0.25, 2.0
FLOOR_STEP = 0.1
DEEPEST_FLOOR = 5.0
SHORT_BY = 1.5
"""Cells. A ray stops this far before its point, so that it does not wear down the wall."""
LEAST_REFLECTION = 0.05
"""In a planar map, a cell is free after all if under this share of its rays ended in it."""


def occupancy_grid(
    points: Candidates, header: Header, motion: Transform | None, settings: Settings
) -> Grid:
    """Returns the grid of the points, after moving them by `motion`. There must be some."""
    keyframes = np.repeat(np.arange(len(points.ends)), np.diff(points.ends, prepend=0))
    xyz, origins = points.xyz, points.origins.copy()
    if len(origins) > 1:
        origins[0] = np.median(origins[1:], axis=0)  # A saved map's own route is not known.
    if motion:
        xyz, origins = motion.apply(xyz), motion.apply(origins)
    heights = xyz[:, 2] - origins[:, 2].take(keyframes)
    is_planar = np.mean(np.abs(heights) < LEVEL) >= PLANAR_SHARE
    low, high = settings.grid_band or ((-math.inf, math.inf) if is_planar else _band(heights))

    sample = xyz[:: len(xyz) // MOST_RAYS + 1, :2]
    corner = np.percentile(sample, STRAY_PERCENT, axis=0) - MARGIN
    size = np.percentile(sample, 100 - STRAY_PERCENT, axis=0) + MARGIN - corner
    if len(origins) > 1:
        far_corner = np.maximum(corner + size, origins[:, :2].max(axis=0) + MARGIN)
        corner = np.minimum(corner, origins[:, :2].min(axis=0) - MARGIN)
        size = far_corner - corner
    resolution = max(settings.grid_resolution, math.sqrt(size.prod() / MOST_CELLS))
    corner = np.floor(corner / resolution) * resolution
    width, height = (np.ceil(size / resolution).astype(int) + 1).tolist()

    def in_cells(positions: Floats) -> Floats:
        cells: Floats = ((positions[:, :2] - corner) / resolution).astype(np.float32)
        return cells

    def count(cells: Floats) -> Ints:
        x, y = np.floor(cells.T).astype(np.int64)
        places = (y * width + x)[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
        return np.bincount(places, minlength=width * height).reshape(height, width)

    rows = np.flatnonzero((heights <= high) & (keyframes > 0))
    stride = len(rows) // MOST_RAYS + 1
    rays = np.hstack([in_cells(origins)[keyframes[rows[::stride]]], in_cells(xyz[rows[::stride]])])
    passes = kernels.trace_rays(rays, width, height, SHORT_BY)
    hits = count(in_cells(xyz[(heights >= low) & (heights <= high)]))

    cells = np.full((height, width), UNKNOWN, np.int8)
    cells[(passes > 0) | (count(in_cells(xyz[heights < low])) > 0)] = FREE
    cells[hits > (LEAST_REFLECTION * stride * passes if is_planar else 0)] = OCCUPIED
    return Grid(cells, resolution, (float(corner[0]), float(corner[1])), header)


def _band(heights: Floats) -> tuple[float, float]:
    """The floor is the commonest height below the sensor."""
    edges = np.arange(-DEEPEST_FLOOR, 0, FLOOR_STEP)
    counts, _ = np.histogram(heights[:: len(heights) // MOST_RAYS + 1], edges)
    floor = (
        float(edges[counts.argmax()]) + FLOOR_STEP / 2
        if counts.any()
        else -OBSTACLE_HEIGHTS[0] - LEVEL
    )
    return floor + OBSTACLE_HEIGHTS[0], floor + OBSTACLE_HEIGHTS[1]
