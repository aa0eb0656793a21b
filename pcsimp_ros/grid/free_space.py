"""Where a 3D sensor's map shows floor to drive on, and where that floor ends at a drop."""

import math

import numpy as np
from scipy.ndimage import binary_dilation, distance_transform_edt, maximum_filter
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.grid.floor import CLEARANCE, COLUMN, LONGEST_STRIDE, STEEPEST_SLOPE, Layers
from pcsimp_ros.grid.neighbourhoods import spread_evenly
from pcsimp_ros.grid.raster import Raster, in_squares
from pcsimp_ros.grid.survey import Survey

FLOOR_GAP = 0.35
"""The floor always goes on between points this far apart."""
RING_GAP = 1.0
"""It goes on across a gap this wide, as between a LiDAR's rings, where rays have passed over it."""
POINTS_IN_A_GAP = 16
"""In a sparse map, a gap is chance if the floor usually has fewer points than this in its area."""
SURE_DROP = 1.0
"""A wider gap with points below it is a drop, however sparse the map is."""
MOST_SAMPLES, MOST_PROBES = 50_000, 1000


def floor_cells(survey: Survey, layers: Layers, raster: Raster) -> tuple[Bools, Bools]:
    """Returns the cells that are floor, and those just beyond its edge at a drop."""
    floor = survey.xyz[layers.is_floor]
    columns = raster.coarser(COLUMN)
    has_floor = columns.holds(floor)
    is_hole = columns.holds(_holes(survey, layers.depths)) & ~has_floor
    is_hole |= _pits(survey.xyz[(layers.depths > 0) & ~survey.has_ray], has_floor, columns)
    is_near_hole = _around(is_hole, has_floor, columns)
    is_near_cliff = _below_cliffs(layers.ground, columns)
    is_far_from_drop = ~(is_near_hole | is_near_cliff)

    def within(is_set: Bools, is_in_column: Bools) -> Bools:
        """Clears the cells outside these columns, in place, since a grid may be large."""
        is_set &= raster.from_coarser(columns, is_in_column)
        return is_set

    # The robot's own way is floor, though its sensor may not see so near.
    is_known = within(raster.holds(survey.route), is_far_from_drop)
    is_known |= raster.holds(floor)
    is_free = within(raster.close_gaps(is_known, FLOOR_GAP), ~is_hole)
    gap = _chance_gap(floor)
    if gap > FLOOR_GAP:
        is_free |= within(raster.close_gaps(is_known, gap), is_far_from_drop)
    if survey.has_ray.any():
        is_end = survey.has_ray & (layers.is_floor | layers.is_obstacle)
        is_passed = raster.count_rays(survey.xyz, survey.sensors, is_end) > 0
        is_free |= within(raster.close_gaps(is_known, RING_GAP), is_far_from_drop) & is_passed

    # Nav2 plans through unknown cells by default, so the edge has to be an obstacle. But errors of
    # pose and reflections put points under any floor, so a gap that may be chance stays unknown.
    is_ground = raster.close_gaps(is_known, min(gap, SURE_DROP))
    del is_known
    is_ground |= is_free
    is_edge = _rim(is_ground, raster.from_coarser(columns, is_near_hole))
    del is_ground
    is_edge |= _rim(is_free, raster.from_coarser(columns, is_near_cliff))
    return is_free, is_edge


def _rim(is_inside: Bools, is_allowed: Bools) -> Bools:
    """Returns those of the allowed cells that touch an area from outside."""
    is_rim = in_squares(np.pad(is_inside, 1), 3, np.logical_or)
    is_rim &= is_allowed
    is_rim[is_inside] = False
    return is_rim


def _holes(survey: Survey, depths: Floats) -> Floats:
    """Returns the points that lie down a drop, and where the rays to them passed floor level."""
    below = survey.only(depths > 0)
    is_from_above = below.has_ray & (below.heights < -depths[depths > 0])
    seen = below.only(is_from_above)
    shares = depths[depths > 0][is_from_above] / -seen.heights
    return np.vstack([below.xyz, seen.xyz + shares[:, None] * (seen.sensors - seen.xyz)])


def _pits(below: Floats, has_floor: Bools, columns: Raster) -> Bools:
    """Returns the gaps in the floor beside these points. Without rays, only a pit's wall shows."""
    is_gap = ~has_floor
    steps = math.ceil(LONGEST_STRIDE / columns.resolution)
    is_pit: Bools = binary_dilation(columns.holds(below), iterations=steps, mask=is_gap) & is_gap
    return is_pit


def _around(is_hole: Bools, has_floor: Bools, columns: Raster) -> Bools:
    """Returns the columns from each hole up to the floor, whose edge hides the foot of a drop."""
    if not is_hole.any():
        return is_hole
    to_floor = distance_transform_edt(~has_floor)
    to_hole, nearest = distance_transform_edt(~is_hole, return_indices=True)
    is_around: Bools = to_hole <= to_floor[tuple(nearest)] + COLUMN / columns.resolution
    return is_around


def _below_cliffs(ground: Floats, columns: Raster) -> Bools:
    """Returns the columns between two levels of the floor, such as a ramp joins elsewhere."""
    places, is_inside = columns.locate(ground)
    heights = np.full((columns.height, columns.width), -np.inf, np.float32)
    heights.put(places, ground[is_inside, 2])
    depths = np.where(np.isfinite(heights), -heights, -np.inf)
    is_cliff = columns.blank()
    for reach in range(1, math.ceil(LONGEST_STRIDE / 2 / columns.resolution) + 1):
        size = 2 * reach + 1
        span = maximum_filter(heights, size) + maximum_filter(depths, size)
        diagonal = math.sqrt(2) * size * columns.resolution
        is_cliff |= span > CLEARANCE + STEEPEST_SLOPE * diagonal
    return is_cliff


def _chance_gap(floor: Floats) -> float:
    """Returns the side of a square that usually holds POINTS_IN_A_GAP of the floor's points."""
    stride = len(floor) // MOST_SAMPLES + 1
    sample = floor[::stride, :2]
    if len(sample) <= POINTS_IN_A_GAP:
        return 0.0
    probes = floor[spread_evenly(floor, LONGEST_STRIDE / 2), :2]
    probes = probes[:: len(probes) // MOST_PROBES + 1]
    radii = cKDTree(sample, balanced_tree=False).query(probes, [POINTS_IN_A_GAP + 1])[0]
    return min(float(np.median(radii)) * math.sqrt(math.pi / stride), LONGEST_STRIDE)
