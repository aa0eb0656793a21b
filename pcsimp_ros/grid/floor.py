"""Finds the floor, follows it up and down slopes, and says which points stand in a robot's way."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.grid.survey import Survey
from pcsimp_ros.kernels import CellSet, tally

CLEARANCE, HEADROOM = 0.25, 2.0
"""An obstacle lies between these heights above the floor."""
COLUMN = 0.25
"""The side of the upright columns in which the lowest point is sought."""
MOST_COLUMNS = 200_000
"""A larger map gets wider columns."""
UPRIGHT_SPAN = 0.1, 1.0
"""A column holds something upright if it has a point within these heights above its lowest."""
FLOOR_STEP = 0.1
ROUGHNESS = 0.15
"""The floor's points lie within this of its height, and it lies at most this far above the base."""
LEAST_FLOOR = 0.05
"""A floor has at least this many columns for each upright one. Fewer are stray points."""
LOWEST_PERCENT = 1
DEEPEST_BASE = 5.0
"""A frame that lies this far below nearly all the points is no robot's base."""
HALF_LANE = 0.6
"""The floor this near to the route is taken to be as high as it was under the robot."""
NEIGHBOURS = 8
LONGEST_STRIDE = 2.0
HIGHEST_STEP, STEEPEST_SLOPE = 0.04, 0.15
"""The floor goes on to a neighbouring flat column that is no more than this step and slope away."""
LARGEST_TABLE = 1000
"""A flat patch of more columns than this is a floor, whatever lies below it."""
POSE_ERROR = 0.015
"""Radians. A pose that pitches by this much puts far points of the floor below it."""
USUAL_RANGE = 15.0
"""A saved map's points are taken to have been measured from this far."""
USUAL_SLOPE = 0.05
"""Where the floor was not seen, it may have fallen by this much."""


class Layers(NamedTuple):
    """What each point of a 3D sensor is to a robot on the floor."""

    is_obstacle: Bools
    is_overhead: Bools
    is_floor: Bools
    depths: Floats
    """How far each point lies down a drop. It is 0 for those that do not."""
    ground: Floats
    """One point in each column of the floor. There are none if the map has no floor."""


class _Columns(NamedTuple):
    of_point: Ints
    lowest: Ints
    """The row of each column's lowest point."""
    is_upright: Bools


def find_layers(survey: Survey) -> Layers:
    """Sorts the points by their height above the nearest floor."""
    xyz, heights, has_ray = survey.xyz, survey.heights, survey.has_ray
    lowest = float(np.percentile(heights, LOWEST_PERCENT))
    base = survey.base_height if survey.base_height >= lowest - DEEPEST_BASE else 0.0
    columns = _columns(xyz)
    ground, floor = _ground(survey, columns, base)
    if not len(ground):
        return _layers_without_floor(survey, base)

    bottoms = xyz[columns.lowest]
    distances, nearest = cKDTree(ground[:, :2], balanced_tree=False).query(bottoms[:, :2])
    if _is_furniture(ground, bottoms[columns.is_upright], survey.route):
        return _layers_without_floor(survey, base)
    rises = xyz[:, 2] - ground[nearest, 2][columns.of_point]
    is_at_floor = np.zeros(len(xyz), bool)
    if floor is not None:
        # What is far above that ground may be on another storey, and is judged by the sensor's.
        is_far_above = has_ray & (rises > HEADROOM) & (heights - floor > -ROUGHNESS)
        rises = np.where(is_far_above, heights - floor, rises)
        # Where the poses have drifted in height, a second visit lays another floor over the first.
        is_at_floor = has_ray & (np.abs(heights - floor) < ROUGHNESS)
    is_overhead = rises > HEADROOM
    is_obstacle = ~is_at_floor & ~is_overhead & (rises >= CLEARANCE)
    is_floor = is_at_floor | ((rises > -ROUGHNESS) & (rises < CLEARANCE))
    low = np.flatnonzero(~is_floor & (rises < 0))
    ranges = np.linalg.norm(xyz[low] - survey.sensors[low], axis=1)
    ranges[~has_ray[low]] = USUAL_RANGE
    explained = ROUGHNESS + STEEPEST_SLOPE * distances[columns.of_point[low]] + POSE_ERROR * ranges
    depths = np.zeros(len(xyz))
    depths[low] = np.where(-rises[low] > explained, -rises[low], 0)
    return Layers(is_obstacle, is_overhead, is_floor, depths, ground)


def commonest_height(heights: Floats, weights: Floats | None = None) -> float:
    """Returns the median of the heights around the step in which most of them lie."""
    levels, level_of = np.unique(np.floor(heights / FLOOR_STEP), return_inverse=True)
    middle = (levels[np.bincount(level_of, weights).argmax()] + 0.5) * FLOOR_STEP
    return float(np.median(heights[np.abs(heights - middle) < FLOOR_STEP]))


def _layers_without_floor(survey: Survey, base: float) -> Layers:
    """A filter has removed the floor, or the sensor cannot see it. Even the lowest things count."""
    heights = survey.heights
    is_overhead = np.zeros(len(heights), bool)
    for is_own, highest_floor in (survey.has_ray, base), (~survey.has_ray, np.inf):
        if is_own.any():
            floor = min(float(np.percentile(heights[is_own], LOWEST_PERCENT)), highest_floor)
            is_overhead |= is_own & (heights > floor + HEADROOM)
    nothing = np.zeros(len(heights), bool)
    return Layers(~is_overhead, is_overhead, nothing, np.zeros(len(heights)), np.zeros((0, 3)))


def _columns(xyz: Floats) -> _Columns:
    plan, side = xyz * (1.0, 1.0, 0.0), COLUMN
    capacity = min(MOST_COLUMNS, len(xyz))
    while len(of_point := CellSet(side, 0, capacity).visit(plan, claim=True)) < len(xyz):
        side *= 2
    lowest = tally(of_point, None, np.empty(capacity, np.float32), 0)
    bottoms = xyz[lowest, 2]
    np.minimum.at(bottoms, of_point, xyz[:, 2])
    rises = xyz[:, 2] - bottoms[of_point]
    lowest[of_point[rises == 0]] = np.flatnonzero(rises == 0)
    # A slope rises further across a wider column.
    least_rise = max(UPRIGHT_SPAN[0], STEEPEST_SLOPE * side)
    is_upright = np.zeros(len(lowest), bool)
    is_upright[of_point[(rises > least_rise) & (rises < UPRIGHT_SPAN[1])]] = True
    return _Columns(of_point, lowest, is_upright)


def _ground(survey: Survey, columns: _Columns, base: float) -> tuple[Floats, float | None]:
    """Follows the floor out from the route.

    Returns a point in each of its columns, and its height above the sensor if that is known.
    """
    rows = columns.lowest[~columns.is_upright]
    flat, heights, has_ray = survey.xyz[rows], survey.heights[rows], survey.has_ray[rows]
    uprights = columns.lowest[columns.is_upright]
    if not len(flat):
        return flat, None
    patch_of = _patches(flat)
    # A saved map's route is not known, but most begin at the origin.
    route = survey.route[:, :2] if len(survey.route) else survey.sensors[:1, :2]
    distances = cKDTree(route, balanced_tree=False).query(flat[:, :2])[0]

    def start_among(is_possible: Bools, upright_count: int) -> tuple[Bools, float | None]:
        if np.count_nonzero(is_possible) <= LEAST_FLOOR * upright_count:
            return np.zeros(len(flat), bool), None
        # Near columns count most, since the yard below a dock may be larger than the dock.
        height = commonest_height(heights[is_possible], 1 / (1 + distances[is_possible] ** 2))
        is_at_height = is_possible & (np.abs(heights - height) < FLOOR_STEP)
        # Far from the sensor, what lies at the height of its floor may be a roof further downhill.
        ranges = np.linalg.norm((flat - survey.sensors[rows])[:, :2], axis=1)
        return is_at_height & (ranges <= np.median(ranges[is_at_height])), height

    is_under_sensor = has_ray & (heights < min(base + ROUGHNESS, -FLOOR_STEP))
    is_start, floor = start_among(is_under_sensor, int(survey.has_ray[uprights].sum()))
    if not has_ray.all():
        is_stood_on = _is_stood_on(flat, patch_of, survey.xyz[uprights])
        is_start |= start_among(~has_ray & is_stood_on, int((~survey.has_ray[uprights]).sum()))[0]
    return flat[np.isin(patch_of, patch_of[is_start])], floor


def _is_stood_on(flat: Floats, patch_of: Ints, feet: Floats) -> Bools:
    """Returns which flat columns are in a patch that walls rise from, unlike a ceiling or roof."""
    nearest = cKDTree(flat[:, :2], balanced_tree=False).query(feet[:, :2])[1]
    votes = np.where(feet[:, 2] < flat[nearest, 2] - CLEARANCE, -1, 1)
    is_stood_on: Bools = np.bincount(patch_of[nearest], votes, len(flat))[patch_of] >= 0
    return is_stood_on


def _is_furniture(ground: Floats, feet: Floats, route: Floats) -> bool:
    """Table tops are flat too, but small. Walls reach further down, and no robot drives on them."""
    tree = cKDTree(ground[:, :2], balanced_tree=False)
    if len(route) and np.median(tree.query(route[:, :2])[0]) < COLUMN:
        return False
    distances, nearest = tree.query(feet[:, :2])
    is_deeper = feet[:, 2] < ground[nearest, 2] - ROUGHNESS - USUAL_SLOPE * distances
    deeper = min(int(np.count_nonzero(is_deeper)), LARGEST_TABLE)
    return bool(deeper and np.bincount(_patches(ground)).max() <= deeper)


def _patches(flat: Floats) -> Ints:
    """Numbers the patches in which gentle steps between neighbours join these points."""
    tree = cKDTree(flat[:, :2], balanced_tree=False)
    strides, others = tree.query(flat[:, :2], NEIGHBOURS + 1, distance_upper_bound=LONGEST_STRIDE)
    here, place = np.nonzero(np.isfinite(strides))
    there = others[here, place]
    rises = np.abs(flat[there, 2] - flat[here, 2])
    is_gentle = rises <= HIGHEST_STEP + STEEPEST_SLOPE * strides[here, place]
    steps = (is_gentle[is_gentle], (here[is_gentle], there[is_gentle]))
    graph = coo_matrix(steps, (len(flat), len(flat)))
    patch_of: Ints = connected_components(graph, directed=False)[1]
    return patch_of
