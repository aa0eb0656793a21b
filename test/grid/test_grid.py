"""Occupancy grids of places whose true plan is known."""

import numpy as np
import pytest

from pcsimp_ros.grid.occupancy import grid_notes
from pcsimp_ros.grid.planar import is_struck_floor
from pcsimp_ros.io.occupancy import FREE, OCCUPIED
from pcsimp_ros.settings import Settings
from support.grids import (
    CEILING,
    CRATES,
    DOME,
    FLOOR,
    PLANAR,
    ROOM,
    SPINNING,
    STRAIGHT,
    WALLS,
    WIDE,
    Box,
    blocked,
    check_room,
    drive,
    fan,
    free,
    grid_of,
    joined,
    occupied,
    resumed,
    turn,
)

ABOVE_THE_FLOOR = 0.1, 2
DRIVES = {
    "the floor in view": lambda: drive(ROOM, SPINNING, 0.6),
    "the floor cropped": lambda: drive(ROOM, SPINNING, 1.2, heights=ABOVE_THE_FLOOR),
    "the floor cropped, with no base": lambda: DRIVES["the floor cropped"]()._replace(
        base_height=0
    ),
    "a sensor that does not look down": lambda: drive(ROOM, fan(24, 0, 52), 0.3),
    "a tilted planar scanner": lambda: drive(ROOM, PLANAR, 0.3, mount=turn(0, 1.5)),
    "a scanner that strikes the floor": lambda: drive(ROOM, PLANAR, 0.3, mount=turn(0, 2.5)),
    "a low scanner and a high 3D sensor": lambda: joined(
        drive(ROOM, PLANAR, 0.15), drive(ROOM, fan(8, 0, 15), 1.2)
    ),
}


@pytest.mark.parametrize("name", DRIVES)
def test_the_grid_shows_the_walls_and_the_crates_and_nothing_else(name):
    grid = grid_of(DRIVES[name]())
    check_room(grid)
    assert grid.levelling is None


@pytest.mark.parametrize("saved_by", [(WIDE, 1.2), (PLANAR, 0.3)], ids=["3D", "planar"])
@pytest.mark.parametrize("sensor", [(SPINNING, 0.6), (PLANAR, 0.3)], ids=["3D", "planar"])
def test_so_does_a_resumed_map(saved_by, sensor):
    check_room(grid_of(joined(resumed(drive(ROOM, *saved_by)), drive(ROOM, *sensor))))


def test_so_does_a_resumed_map_before_any_frame_has_come():
    check_room(grid_of(resumed(drive(ROOM, WIDE, 1.2))))


@pytest.mark.parametrize("shift", [(0, 0, 0), (0, 0, -1.2), (30, 0, -9), (5e5, 5e6, 300)])
def test_so_does_a_saved_map_wherever_its_origin_is(shift):
    points = drive(ROOM, WIDE, 1.2)
    grid = grid_of(points._replace(xyz=points.xyz + shift), saved=True)
    check_room(grid, start=np.negative(shift[:2]))


def thinned(points, voxel):
    rows = np.unique(np.floor(points.xyz / voxel), axis=0, return_index=True)[1]
    return points._replace(xyz=points.xyz[rows])


def test_a_sparse_saved_map_has_a_whole_floor():
    grid = grid_of(thinned(drive(ROOM, WIDE, 1.2), 0.45), saved=True)
    assert free(grid, (-4, -1), (4, 1)) > 0.99


def test_stray_points_under_a_sparse_floor_are_no_obstacles():
    random = np.random.default_rng(0)
    walls = drive(WALLS, SPINNING, 1, heights=(0, 2))
    floor = random.uniform((-6, -4, 0), (6, 4, 0.02), (2000, 3))
    reflections = random.uniform((-5, -3, -2), (5, 3, -0.5), (60, 3))
    grid = grid_of(walls._replace(xyz=np.vstack([walls.xyz, floor, reflections])), saved=True)
    assert occupied(grid, (-5, -3), (5, 3)) < 0.001
    assert free(grid, (-5, -3), (5, 3)) > 0.5


@pytest.mark.parametrize("rays", [PLANAR, SPINNING], ids=["planar", "cropped"])
def test_a_saved_map_without_a_floor_has_walls_and_no_invented_free_space(rays):
    grid = grid_of(drive(ROOM, rays, 0.3, heights=ABOVE_THE_FLOOR), saved=True)
    check_room(grid, least_free=0)
    assert not (grid.cells == FREE).any()
    assert "no cell of the grid is free" in grid_notes(grid, Settings())[0]


def test_a_saved_map_of_open_ground_is_not_taken_for_a_scanners_walls():
    grid = grid_of(drive([FLOOR], WIDE, 1.2), saved=True)
    assert free(grid, (-4, -2), (4, 2)) == 1
    assert not (grid.cells == OCCUPIED).any()


def test_a_ceiling_is_no_floor_though_more_of_it_was_seen():
    points = drive(ROOM, DOME, 0.7)
    for grid in grid_of(points), grid_of(points, saved=True):
        check_room(grid, least_free=0)
        assert free(grid, (4, -1), (5.5, 1)) > 0.9


def test_floor_that_was_never_seen_is_unknown_but_for_the_robots_way():
    grid = grid_of(drive(ROOM, SPINNING, 1.8, STRAIGHT + np.array([0, 0.015, 0])))
    check_room(grid, least_free=0)
    assert free(grid, (-1, 0.5), (1, 2)) == 0
    assert free(grid, (-4, 0.01), (4, 0.02)) == 1


def test_the_floor_between_the_rings_of_a_still_sensor_is_free():
    grid = grid_of(drive(ROOM, fan(16, -15, 15, 1800), 0.5, np.zeros((1, 3))))
    assert free(grid, (2, -0.5), (3.9, 0.5)) > 0.99


def floor_with_pit(width, depth):
    """The pit lies from x = -2 to 1, and from y = 1.5 on."""
    return [
        Box((-7, -5, -4), (7, 1.5, 0)),
        Box((-7, 1.5 + width, -4), (7, 5, 0)),
        Box((-7, -5, -4), (-2, 5, 0)),
        Box((1, -5, -4), (7, 5, 0)),
        Box((-7, -5, -5), (7, 5, -depth)),
    ]


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(("width", "depth"), [(2, 3), (0.7, 1.5), (2, 0.4)])
def test_a_pit_is_not_free_and_its_edge_is_an_obstacle(width, depth, saved):
    grid = grid_of(drive([*floor_with_pit(width, depth), *WALLS, CEILING], WIDE, 1), saved=saved)
    assert free(grid, (-1.85, 1.65), (0.85, 1.35 + width)) == 0
    # Without rays, a shallow pit cannot be told from an error of the poses, and is only unknown.
    if depth > 0.5 or not saved:
        assert blocked(grid, (-1.8, 1), (0.8, 1.7), "y") > 0.99
    assert free(grid, (-4, -2), (4, 1.2)) > 0.99


@pytest.mark.parametrize("voxel", [0.2, 0.45])
def test_so_is_that_of_a_pit_in_a_sparse_saved_map(voxel):
    points = drive([*floor_with_pit(1.1, 3), *WALLS, CEILING], WIDE, 1.6)
    grid = grid_of(thinned(points, voxel), saved=True)
    assert free(grid, (-1.7, 1.8), (0.7, 2.3)) == 0
    assert blocked(grid, (-1.5, 0.8), (0.5, 2), "y") > 0.99


def test_stairs_that_lead_down_are_not_free():
    steps = [Box((-2, 1, -4), (1, 1.78 + 0.28 * n, -0.17 * (n + 1))) for n in range(8)]
    grid = grid_of(drive([*floor_with_pit(2.2, 3), *steps, *WALLS], WIDE, 1.5))
    assert free(grid, (-1.8, 1.85), (0.8, 3.5)) == 0


YARD, DOCK = Box((-40, -40, -3), (40, 40, -1.2)), Box((-6, -2, -3), (6, 1.5, 0))
SHED = Box((-6, -9, -3), (6, -2, 4))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("rays", [WIDE, SPINNING], ids=["wide", "narrow"])
def test_a_dock_ends_at_its_edge_though_the_yard_is_larger(rays, saved):
    grid = grid_of(drive([YARD, DOCK, SHED], rays, 0.6), saved=saved)
    assert free(grid, (-4, -1), (4, 1)) > 0.95
    assert free(grid, (-6, 1.65), (6, 20)) == 0
    assert saved or blocked(grid, (-4, 1), (4, 1.7), "y") > 0.99


@pytest.mark.parametrize("saved", [False, True])
def test_a_ramp_joins_a_dock_to_its_yard_and_the_edge_does_not(saved):
    ramp = Box((6, -2, -3), (16, 1.5, 0.72), -0.12)
    x = np.arange(-4, 20, 0.5)
    route = np.stack([x, np.full(len(x), 0.7), np.clip(0.72 - 0.12 * x, -1.2, 0)], axis=1)
    grid = grid_of(drive([YARD, DOCK, SHED, ramp], WIDE, 1.6, route), saved=saved)
    assert grid.levelling is None
    assert free(grid, (-3, -1), (20, 1)) > 0.99
    assert free(grid, (0, 4), (18, 5)) > 0.9
    assert free(grid, (-3, 1.65), (7, 1.9)) == 0
    assert blocked(grid, (-3, 1.2), (9, 2), "y") > 0.99


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("slope", [0.08, 0.14, -0.2])
def test_a_hillside_is_followed_and_its_level_frame_is_kept(slope, saved):
    hill = Box((-60, -60, -3), (60, 60, 0), slope)
    houses = [Box((x, 5, -9), (x + 6, 12, 5 + slope * x)) for x in (-15, -4, 7)]
    car = Box((9, -4, -1), (13, -2, 1.3), slope)
    route = np.linspace((-15, 0, -15 * slope), (15, 0, 15 * slope), 31)
    grid = grid_of(
        drive([hill, car, *houses], WIDE, 1.6, route, turn(0, -np.degrees(slope))), saved=saved
    )
    assert grid.levelling is None
    assert free(grid, (-15, -1.5), (15, 4)) > 0.99
    assert blocked(grid, (9, -2.2), (13, -1.8), "y") > 0.95


def test_far_floor_that_a_pitching_pose_puts_too_low_is_no_drop():
    road = [Box((-60, -5, -1), (60, 5, 0))]
    near = drive(road, fan(8, -30, -12), 1.7, np.linspace((0, 0, 0), (30, 0, 0), 11))
    far = drive(road, fan(12, -6, -3, 1800), 1.7, np.array([[-5.0, 0, 0]]))
    far.xyz[:] = far.origins[1] + turn(0, 0.8).apply(far.xyz - far.origins[1])
    assert occupied(grid_of(joined(near, far)), (5, -4), (25, 4)) == 0


def test_the_floor_is_found_from_a_high_mast_and_on_an_upper_storey():
    check_room(grid_of(drive([FLOOR, *WALLS, *CRATES], fan(48, -80, -20), 6)))
    ground = drive(ROOM, WIDE, 1)
    upper = ground._replace(
        xyz=ground.xyz + np.array([0, 0, 3.2]), origins=ground.origins + np.array([0, 0, 3.2])
    )
    check_room(grid_of(joined(ground, upper)))


@pytest.mark.parametrize("saved", [False, True])
def test_tables_are_no_floor(saved):
    tables = [Box((x, y, 0.7), (x + 1.5, y + 1.5, 0.75)) for x in (-5, -2, 1, 4) for y in (-3, 1)]
    points = drive([FLOOR, *WALLS, *tables], WIDE, 1.5, heights=ABOVE_THE_FLOOR)
    grid = grid_of(points._replace(base_height=0), saved=saved)
    assert occupied(grid, (-2, 1), (-0.5, 2.5)) > 0.5


def test_a_ramp_is_floor_to_a_planar_scanner_but_a_wall_beside_its_top_is_not():
    scanner_height = 0.3
    route = np.linspace((0, 0, scanner_height), (10, 0, scanner_height + 1), 50)
    seen_from_the_foot = np.array([[3, 0.2, scanner_height], [9, 1.5, scanner_height]])
    is_floor = is_struck_floor(seen_from_the_foot, np.zeros(2), route, -scanner_height)
    assert is_floor.tolist() == [True, False]


def test_a_band_chooses_the_obstacles():
    points = drive(ROOM, WIDE, 1)
    for grid in (
        grid_of(points, grid_band=(-0.4, 1)),
        grid_of(points, saved=True, grid_band=(0.6, 2)),
    ):
        assert occupied(grid, (1.9, 1.4), (3.1, 2.6)) == 0
        assert blocked(grid, (-3, -1.6), (-2, -1.4), "y") > 0.9


def test_a_long_map_gets_larger_cells_and_a_note():
    points = drive(ROOM, PLANAR, 0.3)
    far = np.array([2000, 0, 0])
    grid = grid_of(
        joined(points, points._replace(xyz=points.xyz + far, origins=points.origins + far))
    )
    assert 32_000 < grid.cells.shape[1] <= 32_767
    assert "cells of 0.062 m" in grid_notes(grid, Settings())[0]
    assert grid_notes(grid_of(points), Settings()) == []


@pytest.mark.parametrize("count", [0, 1, 2, 5, 40])
@pytest.mark.parametrize("saved", [False, True])
def test_a_few_points_give_a_grid(count, saved):
    points = drive(ROOM, WIDE, 1, STRAIGHT[:1])
    xyz = np.random.default_rng(count).uniform(-2, 2, (count, 3))
    few = points._replace(xyz=xyz, ends=np.array([0, count]), is_planar=np.zeros(count, bool))
    assert (grid_of(few, saved=saved).cells == OCCUPIED).sum() <= 20 * count
