"""The map as an occupancy grid. A cell is free if a ray to a stored point has passed through it."""

import math

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.occupancy import FREE, OCCUPIED, UNKNOWN, Grid
from pcsimp_ros.mapping.floor import outside_band
from pcsimp_ros.mapping.keyframes import RESUMED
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
"""Whatever gave it, a map is planar if nearly all its points are this near the sensor's height."""
PLANAR_SHARE = 0.9
SHORT_BY = 1.5
"""Cells. A ray stops this far before its point, so that it does not wear down the wall."""
LEAST_REFLECTION = 0.05
"""A cell is free after all if under this share of a planar scanner's rays to it ended there."""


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
    offsets = xyz - origins.astype(xyz.dtype).take(keyframes, axis=0)
    heights = offsets[:, 2]
    is_planar = points.is_planar | (np.mean(np.abs(heights) < LEVEL) >= PLANAR_SHARE)
    is_low, is_high = np.zeros((2, len(xyz)), bool)
    if settings.grid_band:
        is_low, is_high = heights < settings.grid_band[0], heights > settings.grid_band[1]
    elif not is_planar.all():
        in_3d = np.flatnonzero(~is_planar)
        is_low[in_3d], is_high[in_3d] = outside_band(xyz[in_3d], offsets[in_3d], points.base_height)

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

    def count_rays(is_end: Bools) -> Ints:
        rows = np.flatnonzero(is_end & (keyframes > RESUMED))
        stride = len(rows) // MOST_RAYS + 1
        rows = rows[::stride]
        rays = np.hstack([in_cells(origins)[keyframes[rows]], in_cells(xyz[rows])])
        return stride * kernels.trace_rays(rays, width, height, SHORT_BY)

    cells = np.full((height, width), UNKNOWN, np.int8)
    is_occupied = np.zeros((height, width), bool)
    # The rays of a 3D sensor pass over low obstacles, so they never outweigh a point.
    for is_own, reflection in (is_planar, LEAST_REFLECTION), (~is_planar, 0):
        if is_own.any():
            passes = count_rays(is_own & ~is_high)
            cells[passes > 0] = FREE
            is_occupied |= count(in_cells(xyz[is_own & ~is_low & ~is_high])) > reflection * passes
    cells[count(in_cells(xyz[is_low])) > 0] = FREE
    cells[is_occupied] = OCCUPIED
    return Grid(cells, resolution, (float(corner[0]), float(corner[1])), header)
