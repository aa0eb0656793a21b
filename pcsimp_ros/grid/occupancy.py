"""The map as an occupancy grid.

A planar scanner frees the cells that its rays have crossed. A 3D sensor frees those with floor.
"""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.filters import is_in_box, valid_points
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.grid.floor import Layers, find_layers
from pcsimp_ros.grid.free_space import floor_cells
from pcsimp_ros.grid.levelling import find_up, turn_upright
from pcsimp_ros.grid.planar import is_struck_floor, planar_points
from pcsimp_ros.grid.raster import Raster
from pcsimp_ros.grid.survey import Survey
from pcsimp_ros.io.occupancy import FREE, OCCUPIED, UNKNOWN, Grid, Levelling
from pcsimp_ros.mapping.output.snapshot import Candidates
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

LEAST_REFLECTION = 0.05
"""A cell is free after all if under this share of a planar scanner's rays to it ended there."""
SAME_LEVELLING = math.radians(1)
"""A grid keeps the levelling of the one before it while the map agrees with that so closely."""
WINDOW = 120.0
"""Metres. The grid of a paged map is at most this wide."""


class _Marks(NamedTuple):
    is_free: Bools
    is_occupied: Bools


def occupancy_grid(
    points: Candidates,
    header: Header,
    motion: Transform | None,
    settings: Settings,
    earlier: Levelling | None = None,
    around: Floats | None = None,
) -> Grid:
    """Returns the grid of the points, after moving them by `motion`.

    `earlier` is the levelling of this map's last grid, whose frame a robot may be using. Of a paged
    map, it covers only the square `around` a place.
    """
    points = points if around is None else points.around(around, WINDOW / 2)
    survey = Survey.of_map(points)
    if around is not None:
        is_inside = (np.abs(survey.route - around)[:, :2] <= WINDOW / 2).all(axis=1)
        survey = survey._replace(route=survey.route[is_inside])
    survey = survey.moved(motion) if motion else survey
    return _grid(survey, points.is_planar, header, settings, earlier)


def grid_of_saved_map(cloud: PointCloud, settings: Settings) -> Grid:
    """Returns the grid of a map whose rays are not known. Only its floor is free."""
    xyz = np.ascontiguousarray(valid_points(cloud).xyz, np.float64)
    return _grid(Survey.of_saved(xyz), np.zeros(len(xyz), bool), cloud.header, settings, None)


def grid_notes(grid: Grid, settings: Settings) -> list[str]:
    """Returns what the user should know about the grid."""
    notes = [grid.levelling.note] if grid.levelling else []
    if grid.resolution > settings.grid_resolution:
        notes.append(
            f"the grid has cells of {grid.resolution:g} m, since at {settings.grid_resolution:g} m "
            "it would be too large for Nav2"
        )
    if grid.lacks_floor and (grid.cells == FREE).any():
        notes.append("the map shows no floor, so the grid is free along rays and shows no drops")
    elif grid.lacks_floor:
        notes.append("the map has neither floor nor rays, so no cell of the grid is free")
    return notes


def _grid(
    survey: Survey,
    is_known_planar: Bools,
    header: Header,
    settings: Settings,
    earlier: Levelling | None,
) -> Grid:
    if not len(survey.xyz):
        return Grid(np.full((1, 1), UNKNOWN, np.int8), settings.grid_resolution, (0.0, 0.0), header)
    is_planar = planar_points(survey, is_known_planar)
    turn = None
    is_inverted = settings.grid_levelling == "inverted"
    if is_inverted or (settings.grid_levelling == "auto" and not is_planar.any()):
        turn = _turn(find_up(survey, is_inverted=is_inverted), earlier)
    if turn:
        survey = survey.moved(turn)

    raster = Raster.around(survey.xyz, survey.route, settings.grid_resolution)
    marks = []
    ground: Floats = np.zeros((0, 3))
    if is_planar.any():
        marks.append(_planar_marks(survey.only(is_planar), raster, settings))
    if not is_planar.all():
        spatial = survey.only(~is_planar)
        layers = find_layers(spatial)
        marks.append(_spatial_marks(spatial, layers, raster, settings))
        ground = layers.ground
    cells = np.full((raster.height, raster.width), UNKNOWN, np.int8)
    for mark in marks:
        cells[mark.is_free] = FREE
    for mark in marks:
        cells[mark.is_occupied] = OCCUPIED

    levelling = None
    if turn:
        levelling = _levelling(turn, ground, header.frame_id or USUAL_WORLD, earlier)
        header = header._replace(frame_id=levelling.child_frame)
    lacks_floor = not len(ground) and not (is_planar & survey.has_ray).any()
    corner = float(raster.corner[0]), float(raster.corner[1])
    return Grid(cells, raster.resolution, corner, header, levelling, lacks_floor)


def _turn(up: Floats | None, earlier: Levelling | None) -> Transform | None:
    """Returns the rotation that levels the map. Once a grid has had one, all later ones do."""
    if earlier is None:
        return None if up is None else turn_upright(up)
    up = np.array([0.0, 0.0, 1.0]) if up is None else up
    is_same = up @ earlier.up > math.cos(SAME_LEVELLING)
    return turn_upright(earlier.up if is_same else up)


def _levelling(turn: Transform, ground: Floats, frame: str, earlier: Levelling | None) -> Levelling:
    """Puts the level frame's origin on the floor, from which Nav2 measures obstacles' heights."""
    height = float(np.median(ground[:, 2])) if len(ground) else 0.0
    levelling = Levelling(frame, turn.rotation[0], height)
    is_kept = earlier and np.allclose(earlier.up, levelling.up)
    return earlier if earlier and is_kept else levelling


def _planar_marks(survey: Survey, raster: Raster, settings: Settings) -> _Marks:
    xyz, heights = survey.xyz, survey.heights
    is_end = survey.has_ray
    if settings.grid_band:
        is_obstacle = is_in_box(heights[:, None], settings.grid_band)
        is_end = is_end & (heights <= settings.grid_band[1])
    else:
        is_struck = is_struck_floor(xyz, heights, survey.route, survey.base_height)
        is_obstacle = ~(is_struck & survey.has_ray)
    passes = raster.count_rays(xyz, survey.sensors, is_end)
    is_floor = raster.holds(xyz[is_end & ~is_obstacle])
    return _Marks(
        (passes > 0) | is_floor, raster.count_points(xyz[is_obstacle]) > LEAST_REFLECTION * passes
    )


def _spatial_marks(survey: Survey, layers: Layers, raster: Raster, settings: Settings) -> _Marks:
    """The rays of a 3D sensor pass over low obstacles, so they never outweigh a point."""
    is_obstacle = layers.is_obstacle
    if settings.grid_band:
        is_obstacle = is_in_box(survey.heights[:, None], settings.grid_band)
    if len(layers.ground):
        is_free, is_occupied = floor_cells(survey, layers, raster)
    else:
        is_end = survey.has_ray & ~layers.is_overhead
        is_free = raster.count_rays(survey.xyz, survey.sensors, is_end) > 0
        is_occupied = raster.blank()
    is_occupied |= raster.holds(survey.xyz[is_obstacle])
    return _Marks(is_free, is_occupied)
