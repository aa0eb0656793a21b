"""Finds the floor, follows it up and down slopes, and says which points stand in a robot's way."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Bools, Floats, Ints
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
BASE_TOLERANCE = 0.05
"""A planar scanner's point is floor if it is no more than this above the robot's base."""
HALF_LANE = 0.6
"""The floor this near to the route is taken to be as high as it was under the robot."""
NEIGHBOURS = 8
LONGEST_STRIDE = 2.0
HIGHEST_STEP, STEEPEST_SLOPE = 0.04, 0.15
"""The floor goes on to a neighbouring flat column that is no more than this step and slope away."""
LARGEST_TABLE = 1000
"""A flat patch of more columns than this is a floor, whatever lies below it."""
USUAL_SLOPE = 0.05
"""Where the floor was not seen, it may have fallen by this much."""


class _Columns(NamedTuple):
    of_point: Ints
    lowest: Ints
    """The row of each column's lowest point."""
    is_upright: Bools


def outside_band(xyz: Floats, offsets: Floats, base: float) -> tuple[Bools, Bools]:
    """Returns which points are too low to be obstacles, and which are too high.

    `offsets` lead from the sensor to each point. `base` is the height of the robot's base above it.
    """
    heights = offsets[:, 2]
    lowest = float(np.percentile(heights, LOWEST_PERCENT))
    if base < lowest - DEEPEST_BASE:
        base = 0
    columns = _columns(xyz)
    floor = _floor_under_sensor(heights[columns.lowest], columns.is_upright, base)
    ground = None if floor is None else _ground(xyz, offsets, columns, floor)
    if floor is None or ground is None:
        # A filter has removed the floor, or the sensor cannot see it. Even the lowest things count.
        return np.zeros(len(xyz), bool), heights > min(lowest, base) + HEADROOM

    above_ground = xyz[:, 2] - ground[columns.of_point]
    # What is far above that ground may be on another storey, and is judged by the sensor's floor.
    above_floor = np.where(above_ground > HEADROOM, heights - floor, above_ground)
    # Where the poses have drifted in height, a second visit lays another floor over the first.
    is_at_floor = np.abs(heights - floor) < ROUGHNESS
    return is_at_floor | (above_floor < CLEARANCE), above_floor > HEADROOM


def is_struck_floor(xyz: Floats, heights: Floats, route: Floats, base: float) -> Bools:
    """Returns which of a planar scanner's points are the floor, by how low the robot's base was.

    A tilted scanner strikes the floor that it stands on, and a level one a ramp that it will climb.
    """
    if base > -2 * BASE_TOLERANCE or not len(route):
        return np.zeros(len(xyz), bool)
    distances, nearest = cKDTree(route[:, :2], balanced_tree=False).query(xyz[:, :2])
    heights_when_passed = np.where(distances < HALF_LANE, xyz[:, 2] - route[nearest, 2], np.inf)
    is_floor: Bools = np.minimum(heights, heights_when_passed) < base + BASE_TOLERANCE
    return is_floor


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


def _floor_under_sensor(bottoms: Floats, is_upright: Bools, base: float) -> float | None:
    """Returns the commonest height of the low, flat columns, if there are enough of them."""
    flat = bottoms[~is_upright & (bottoms < min(base + ROUGHNESS, -FLOOR_STEP))]
    if len(flat) <= LEAST_FLOOR * np.count_nonzero(is_upright):
        return None
    levels, counts = np.unique(np.floor(flat / FLOOR_STEP), return_counts=True)
    return (float(levels[counts.argmax()]) + 0.5) * FLOOR_STEP


def _ground(xyz: Floats, offsets: Floats, columns: _Columns, floor: float) -> Floats | None:
    """Follows the floor out from the sensor, and returns its z at or nearest to each column."""
    flat = columns.lowest[~columns.is_upright]
    is_at_floor = np.abs(offsets[flat, 2] - floor) < ROUGHNESS
    # Far from the sensor, what lies at the height of its floor may be a roof further downhill.
    ranges = np.linalg.norm(offsets[flat], axis=1)
    is_start = is_at_floor & (ranges <= np.median(ranges[is_at_floor]))
    patch_of = _patches(xyz[flat])
    is_reached = np.isin(patch_of, patch_of[is_start])
    reached, bottoms = xyz[flat[is_reached]], xyz[columns.lowest]
    distances, nearest = cKDTree(reached[:, :2], balanced_tree=False).query(bottoms[:, :2])
    ground: Floats = reached[nearest, 2]

    # The tops of tables and crates are flat too, but small, and the walls reach further down.
    is_deeper = columns.is_upright & (bottoms[:, 2] < ground - ROUGHNESS - USUAL_SLOPE * distances)
    largest_patch = np.bincount(patch_of[is_reached]).max()
    return ground if largest_patch > min(np.count_nonzero(is_deeper), LARGEST_TABLE) else None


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
