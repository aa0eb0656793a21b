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
DEEPEST_FLOOR = 5.0
ROUGHNESS = 0.15
"""The floor's points lie within this of its height, and it lies at most this far above the base."""
LEAST_FLOOR = 0.05
"""A floor has at least this many columns for each upright one. Fewer are stray points."""
LOWEST_PERCENT = 1
NEIGHBOURS = 8
LONGEST_STRIDE = 2.0
HIGHEST_STEP, STEEPEST_SLOPE = 0.04, 0.15
"""The floor goes on to a neighbouring flat column that is no more than this step and slope away."""


class _Columns(NamedTuple):
    of_point: Ints
    lowest: Ints
    """The row of each column's lowest point."""
    is_upright: Bools


def outside_band(xyz: Floats, offsets: Floats, base: float) -> tuple[Bools, Bools]:
    """Returns which points are too low to be obstacles, and which are too high.

    `offsets` lead from the sensor to each point. `base` is the height of the robot's base above it.
    """
    if base < -DEEPEST_FLOOR:
        base = 0  # A frame so far down is no robot's base.
    heights = offsets[:, 2]
    columns = _columns(xyz)
    floor = _floor_under_sensor(heights[columns.lowest], columns.is_upright, base)
    if floor is None:
        # A filter has removed the floor, or the sensor cannot see it. Even the lowest things count.
        lowest = min(float(np.percentile(heights, LOWEST_PERCENT)), base)
        return np.zeros(len(xyz), bool), heights > lowest + HEADROOM

    is_at_floor = np.abs(heights - floor) < ROUGHNESS
    flat = columns.lowest[~columns.is_upright]
    # Far from the sensor, what lies at the height of its floor may be a roof further downhill.
    ranges = np.linalg.norm(offsets[flat], axis=1)
    is_start = is_at_floor[flat] & (ranges <= np.median(ranges[is_at_floor[flat]]))
    ground = xyz[flat[_is_reached(xyz[flat], is_start)]]
    _, nearest = cKDTree(ground[:, :2], balanced_tree=False).query(xyz[columns.lowest, :2])
    above_ground = xyz[:, 2] - ground[nearest, 2][columns.of_point]
    # Where the poses have drifted in height, a second visit lays another floor over the first.
    return is_at_floor | (above_ground < CLEARANCE), ~is_at_floor & (above_ground > HEADROOM)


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
    """Returns the commonest height of the flat columns, unless that is no floor."""
    edges = np.arange(-DEEPEST_FLOOR, min(base + ROUGHNESS, 0), FLOOR_STEP)
    counts, _ = np.histogram(bottoms[~is_upright], edges)
    floor = float(edges[counts.argmax()]) + FLOOR_STEP / 2
    # The top of a table or a crate is flat too, but the walls around it reach further down.
    reaching_below = np.count_nonzero(bottoms[is_upright] < floor - ROUGHNESS)
    is_floor = counts.sum() > max(reaching_below, LEAST_FLOOR * np.count_nonzero(is_upright))
    return floor if is_floor else None


def _is_reached(flat: Floats, is_start: Bools) -> Bools:
    """Returns which of these points are joined to a start by gentle steps between neighbours."""
    tree = cKDTree(flat[:, :2], balanced_tree=False)
    strides, others = tree.query(flat[:, :2], NEIGHBOURS + 1, distance_upper_bound=LONGEST_STRIDE)
    here, place = np.nonzero(np.isfinite(strides))
    there = others[here, place]
    rises = np.abs(flat[there, 2] - flat[here, 2])
    is_gentle = rises <= HIGHEST_STEP + STEEPEST_SLOPE * strides[here, place]
    steps = (is_gentle[is_gentle], (here[is_gentle], there[is_gentle]))
    _, patch_of = connected_components(coo_matrix(steps, (len(flat), len(flat))), directed=False)
    is_reached: Bools = np.isin(patch_of, patch_of[is_start])
    return is_reached
