"""Finds which way is up in a map whose frame is the first pose of a leaning or inverted sensor.

The map's own z is taken to be up unless the map shows otherwise.
"""

import math

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.grid.floor import (
    CLEARANCE,
    COLUMN,
    HEADROOM,
    ROUGHNESS,
    USUAL_RANGE,
    commonest_height,
)
from pcsimp_ros.grid.neighbourhoods import neighbourhoods, spread_evenly
from pcsimp_ros.grid.survey import Survey
from pcsimp_ros.poses.transform import Transform

Z = np.array([0.0, 0.0, 1.0])
FLATNESS = 0.15
"""A neighbourhood is a piece of a surface if its thickness is under this share of its width."""
FEWEST_SURFACES = 30
"""Fewer pieces of surface than this are no evidence."""
TOLERANCE = math.radians(5)
"""A surface within this angle of level or of upright counts as such."""
TRIALS, REFINEMENTS = 200, 5
NEARLY_BEST = 0.8
"""An axis may be the vertical if it squares with this share of the most surfaces that any does."""
SLIGHT_TILT = math.radians(3)
"""A frame that leans less than this widens a wall by under two usual cells, and is kept."""
STEEPEST_GROUND = math.radians(10)
CLEAR_MAJORITY = 2
"""Evidence is clear if it outweighs the evidence against it this many times."""
SHORTEST_ROUTE = 0.5
"""A route with a smaller standard deviation than this shows no direction."""
STEEPEST_ROUTE = 0.25
"""A robot's route spreads along the vertical by at most this share of its whole spread."""
USUAL_MOUNT = 1.5
"""A lone surface within this distance of the sensor may be a floor, whichever side it is on."""
HIGHEST_MOUNT = 5.0
"""Things on a surface this far away are a roof's trusses, if the opposite surface is near."""
LESSER_SURFACE = 0.1
"""A level surface under this share of the opposite one's area is neither floor nor ceiling."""
SAME_SURFACE = 0.6
"""A floor that slopes, or a sensor that is carried, varies the floor's height by this much."""


def find_up(survey: Survey, *, is_inverted: bool) -> Floats | None:
    """Returns the unit vector that points up, or None if the map's frame is level.

    `is_inverted` says that the map is known to be upside down.
    """
    rows, normals = _surfaces(survey.xyz)
    if len(rows) < FEWEST_SURFACES:
        return -Z if is_inverted else None
    up = _refined(_vertical_axis(normals, survey.xyz[rows], survey.route), normals)
    if not _leans(up, normals):
        up = Z
    if is_inverted or _is_upside_down(survey, up):
        return -up
    return None if up is Z else up


def turn_upright(up: Floats) -> Transform:
    """Returns the roll and pitch that take `up` to z. They keep the heading of the x axis."""
    roll = math.atan2(up[1], up[2])
    pitch = -math.atan2(up[0], math.hypot(up[1], up[2]))
    return Transform(Rotation.from_euler("xy", [roll, pitch]).as_matrix()[None], np.zeros((1, 3)))


def _surfaces(xyz: Floats) -> tuple[Ints, Floats]:
    """Returns the rows of points that stand for flat pieces of surface, and their normals."""
    rows, spreads, normals = neighbourhoods(xyz, COLUMN)
    is_surface = spreads[:, 0] < FLATNESS * spreads[:, 1]
    return rows[is_surface], normals[is_surface]


def _squares_with(cosines: Floats) -> tuple[Bools, Bools]:
    """Returns which surfaces are level and which upright, from their normals' cosines to up."""
    return np.abs(cosines) > math.cos(TOLERANCE), np.abs(cosines) < math.sin(TOLERANCE)


def _vertical_axis(normals: Floats, xyz: Floats, route: Floats) -> Floats:
    """Returns the axis nearest to z among those to which most surfaces are level or upright."""
    some = normals[:TRIALS]
    # Where the map has no floor, two walls give the vertical.
    crossed = np.cross(some, np.roll(some, 1, axis=0))
    lengths = np.linalg.norm(crossed, axis=1)
    is_corner = lengths > 1 / 2
    axes = np.vstack([Z, some, crossed[is_corner] / lengths[is_corner, None]])
    support = np.logical_or(*_squares_with(axes @ normals.T)).sum(axis=1)
    axes = axes[support >= NEARLY_BEST * support.max()]
    best = np.abs(axes[:, 2]).argmax()

    # A room has three such axes. The route rules out those along which the robot has travelled,
    # unless the map is thinnest along that one, as it is for a drone that has climbed in a hall.
    travel = float(np.linalg.norm(route.std(axis=0))) if len(route) else 0.0
    if travel > SHORTEST_ROUTE:
        sample = route[:: len(route) // TRIALS + 1]
        is_travelled = (axes @ sample.T).std(axis=1) > STEEPEST_ROUTE * travel
        thickness = (axes @ xyz.T).std(axis=1)
        others = np.flatnonzero(~is_travelled & (thickness < thickness[best]))
        if is_travelled[best] and len(others):
            best = others[thickness[others].argmin()]
    axis: Floats = axes[best]
    return axis


def _refined(axis: Floats, normals: Floats) -> Floats:
    """Fits the axis to the surfaces that square with it, and points it to the side of z."""
    for _ in range(REFINEMENTS):
        level, upright = (normals[is_such] for is_such in _squares_with(normals @ axis))
        # The axis itself has the weight of one surface, which settles what the others leave free.
        scatter = upright.T @ upright - level.T @ level - np.outer(axis, axis)
        axis = np.linalg.eigh(scatter)[1][:, 0]
    return axis if axis[2] >= 0 else -axis


def _leans(up: Floats, normals: Floats) -> bool:
    """Returns whether it is the frame that leans, and not the ground. The walls tell."""
    tilt = math.acos(min(up[2], 1))
    if tilt < SLIGHT_TILT:
        return False
    to_up, to_z = np.abs(normals @ up), np.abs(normals[:, 2])
    is_telling = np.abs(to_up - to_z) > math.sin(tilt) / 2
    leaning = np.count_nonzero(is_telling & (to_up < np.minimum(to_z, math.sin(TOLERANCE))))
    plumb = np.count_nonzero(is_telling & (to_z < np.minimum(to_up, math.sin(TOLERANCE))))
    if tilt > STEEPEST_GROUND:
        # In a frame that lies on its side, the floor itself is plumb.
        return bool(tilt > math.pi / 4 or plumb < CLEAR_MAJORITY * leaning + FEWEST_SURFACES)
    return bool(leaning >= CLEAR_MAJORITY * plumb + FEWEST_SURFACES)


def _is_upside_down(survey: Survey, up: Floats) -> bool:
    """Returns whether the surface overhead is the floor: it is nearer, and things stand on it."""
    if survey.base_height * up[2] < -ROUGHNESS:
        return False
    xyz, heights = _surroundings(survey, turn_upright(up))
    rows, normals = _surfaces(xyz)
    levels = rows[np.abs(normals[:, 2]) > math.cos(STEEPEST_GROUND)]
    above, below = levels[heights[levels] > ROUGHNESS], levels[heights[levels] <= ROUGHNESS]
    if len(above) < max(FEWEST_SURFACES, LESSER_SURFACE * len(below)):
        return False
    top, over_top = _main_surface(xyz, heights, above)
    if len(below) > LESSER_SURFACE * len(above):
        bottom, over_bottom = _main_surface(xyz, heights, below)
    else:
        bottom = min(float(np.percentile(heights, 1)), -USUAL_MOUNT)
        over_bottom = heights - bottom
    if top > -bottom:
        return False

    reach = min((top - bottom) / 2, HEADROOM)
    hanging = _count_things(xyz, -over_top, reach)
    is_bottom_too_far = top < HEADROOM and -bottom > HIGHEST_MOUNT
    standing = 0 if is_bottom_too_far else _count_things(xyz, over_bottom, reach)
    on_top = _count_things(xyz, over_top, reach)
    return hanging > CLEAR_MAJORITY * (standing + on_top)


def _surroundings(survey: Survey, turn: Transform) -> tuple[Floats, Floats]:
    """Returns a turned sample of the points near their sensor, and their heights above it."""
    rows = spread_evenly(survey.xyz, COLUMN / 2)
    xyz = turn.apply(survey.xyz[rows])
    rays = xyz - turn.apply(survey.sensors[rows])
    ranges = np.linalg.norm(rays[:, :2], axis=1)
    is_near = ranges < ranges.min() + USUAL_RANGE
    return xyz[is_near], rays[is_near, 2]


def _main_surface(xyz: Floats, heights: Floats, levels: Ints) -> tuple[float, Floats]:
    """Returns the usual height of these level pieces, and how far each point is above that surface.

    The surface may slope, so a point is compared with the piece of it that is nearest in plan.
    """
    height = commonest_height(heights[levels])
    pieces = xyz[levels[np.abs(heights[levels] - height) < SAME_SURFACE]]
    nearest = cKDTree(pieces[:, :2], balanced_tree=False).query(xyz[:, :2])[1]
    return height, xyz[:, 2] - pieces[nearest, 2]


def _count_things(xyz: Floats, distances: Floats, reach: float) -> int:
    """Counts the columns with something that ends within reach of a surface, as no wall does."""
    near = xyz[(distances > CLEARANCE) & (distances < reach)] * (1.0, 1.0, 0.0)
    beyond = xyz[(distances > reach) & (distances < 2 * reach - CLEARANCE), :2]
    columns = near[spread_evenly(near, COLUMN), :2]
    gaps = cKDTree(beyond, balanced_tree=False).query(columns)[0]
    return int(np.count_nonzero(gaps > 2 * COLUMN))
