"""The map as an occupancy grid. A cell is free if a ray to a stored point has passed through it."""

import math

import numpy as np
from scipy.ndimage import grey_closing

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.grid.floor import is_struck_floor, outside_band
from pcsimp_ros.io.occupancy import FREE, OCCUPIED, UNKNOWN, Grid
from pcsimp_ros.mapping.output.snapshot import Candidates
from pcsimp_ros.mapping.route.anchors import RESUMED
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
TILTED = 0.5
"""A planar scanner takes a saved map for one of its own if the points are this near its height."""
FLOOR_GAP = 0.35
"""The floor goes on between points this far apart, as those of a saved map may be."""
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
    if motion:
        xyz, origins = motion.apply(xyz), motion.apply(origins)
    route = origins[RESUMED + 1 :]
    # A saved map's own route is not known. Until there is one, the map is looked at from above.
    origins[RESUMED] = np.median(route if len(route) else xyz, axis=0)
    offsets = xyz - origins.astype(xyz.dtype).take(keyframes, axis=0)
    is_planar = _is_planar(points, offsets[:, 2])
    if not len(route) and not settings.grid_band:
        offsets[:, 2] -= offsets[:, 2].max()
    is_low, is_high = np.zeros((2, len(xyz)), bool)
    if settings.grid_band:
        is_low, is_high = (
            offsets[:, 2] < settings.grid_band[0],
            offsets[:, 2] > settings.grid_band[1],
        )
    else:
        rows = np.flatnonzero(is_planar)
        is_low[rows] = is_struck_floor(xyz[rows], offsets[rows, 2], route, points.base_height)
        if len(rows := np.flatnonzero(~is_planar)):
            is_low[rows], is_high[rows] = outside_band(xyz[rows], offsets[rows], points.base_height)

    sample = xyz[:: len(xyz) // MOST_RAYS + 1, :2]
    corner = np.percentile(sample, STRAY_PERCENT, axis=0) - MARGIN
    size = np.percentile(sample, 100 - STRAY_PERCENT, axis=0) + MARGIN - corner
    if len(route):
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
    has_floor = count(in_cells(xyz[is_low])) > 0
    cells[grey_closing(has_floor, round(FLOOR_GAP / resolution) | 1)] = FREE
    cells[is_occupied] = OCCUPIED
    return Grid(cells, resolution, (float(corner[0]), float(corner[1])), header)


def _is_planar(points: Candidates, heights: Floats) -> Bools:
    """Returns which points are a planar scanner's, given their heights above the sensor."""
    is_planar: Bools = points.is_planar | (np.mean(np.abs(heights) < LEVEL) >= PLANAR_SHARE)
    if points.resumed and np.mean(np.abs(heights[: points.resumed]) < TILTED) < PLANAR_SHARE:
        is_planar[: points.resumed] = False
    return is_planar
