"""Grids of maps whose frame is the first pose of a sensor that leans."""

import numpy as np
import pytest

from pcsimp_ros.grid.occupancy import occupancy_grid
from pcsimp_ros.settings import Settings
from support.grids import (
    CEILING,
    CRATES,
    DOME,
    FLOOR,
    HEADER,
    ROOM,
    SPINNING,
    STRAIGHT,
    WALLS,
    WIDE,
    Box,
    cells_in,
    drive,
    fan,
    free,
    grid_of,
    in_first_pose,
    occupied,
    turn,
)

LOOP = np.stack(
    [1.3 * np.cos(np.arange(21) * 0.3), 1.3 * np.sin(np.arange(21) * 0.3), np.zeros(21)], axis=1
)


def leaning(roll, pitch, rays=WIDE, height=0.6, route=STRAIGHT, boxes=ROOM):
    mount = turn(roll, pitch)
    return in_first_pose(drive(boxes, rays, height, route, mount), mount)


def assert_up(grid, roll, pitch):
    assert grid.header.frame_id == "start_level"
    assert turn(roll, pitch).apply(grid.levelling.up)[2] > np.cos(np.radians(0.3))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("rays", [WIDE, DOME], ids=["wide", "dome"])
@pytest.mark.parametrize(
    "angles", [(0, 30), (0, -15), (25, 0), (20, 35), (4, 4), (180, 0), (170, 20)]
)
def test_the_grid_is_that_of_the_level_room(angles, rays, saved):
    grid = grid_of(leaning(*angles, rays), saved=saved)
    assert_up(grid, *angles)
    assert grid.levelling.floor_height == pytest.approx(-0.6, abs=0.05)
    level = grid_of(drive(ROOM, rays, 0.6, mount=turn(*angles)), saved=saved)
    grid = grid._replace(corner=grid.corner + STRAIGHT[0, :2])
    inside = (-5.8, -3.8), (5.8, 3.8)
    assert np.mean(cells_in(grid, *inside) == cells_in(level, *inside)) > 0.97
    assert free(grid, *inside) > 0.4
    assert 0 < occupied(grid, *inside) < 0.04


@pytest.mark.parametrize("angles", [(0, 60), (0, 90), (90, 0), (-90, 0), (120, 10)])
def test_the_route_tells_the_floor_from_the_walls(angles):
    assert_up(grid_of(leaning(*angles, route=LOOP)), *angles)


@pytest.mark.parametrize("angles", [(0, 25), (180, 0)])
def test_a_street_is_levelled(angles):
    houses = [Box((x, y, 0), (x + 7, y + 6, 8)) for x in (-14, -3, 8) for y in (-13, 7)]
    cars = [Box((x, 3, 0), (x + 4, 4.8, 1.4)) for x in (-9, 2)]
    street = [Box((-50, -50, -1), (50, 50, 0)), *houses, *cars]
    assert_up(grid_of(leaning(*angles, SPINNING, 1.8, 3 * STRAIGHT, street)), *angles)


BEAMS = [Box((x, -5, 2.2), (x + 0.4, 5, 3)) for x in range(-5, 6, 2)]
CORRIDOR = [FLOOR, ROOM[1], Box((-7, 0.6, 0), (7, 1, 3)), Box((-7, -1, 0), (7, -0.6, 3))]
LEVEL = {
    "a sensor near the ceiling": lambda: drive(ROOM, WIDE, 2.1),
    "beams under the ceiling": lambda: drive(ROOM + BEAMS, WIDE, 0.8),
    "a dome that sees only the ceiling": lambda: drive(ROOM + BEAMS, DOME, 1, STRAIGHT / 4),
    "a narrow corridor": lambda: drive(CORRIDOR, WIDE, 1),
    "only walls": lambda: drive(WALLS, SPINNING, 1),
    "a drone that climbs": lambda: drive(ROOM, WIDE, 0.2, np.linspace((0, 0, 0), (0, 0, 2.3), 9)),
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("name", LEVEL)
def test_a_level_frame_is_kept(name, saved):
    grid = grid_of(in_first_pose(LEVEL[name](), turn()), saved=saved)
    assert (grid.levelling, grid.header) == (None, HEADER)


def test_a_base_below_the_sensor_settles_which_way_is_up():
    assert grid_of(drive([*ROOM[:-2], *BEAMS], WIDE, 1.9)).levelling is None


@pytest.mark.parametrize("saved", [False, True])
def test_the_trusses_of_a_high_roof_do_not_make_it_the_floor(saved):
    walls = [wall._replace(high=(*wall.high[:2], 9)) for wall in WALLS]
    trusses = [Box((x, -5, 7), (x + 0.3, 5, 9)) for x in range(-4, 5, 2)]
    hall = [FLOOR, Box((-7, -5, 8), (7, 5, 9)), *walls, *trusses, *CRATES]
    rays = fan(96, -80, 80, 240)
    assert_up(grid_of(leaning(180, 0, rays, 1.6, boxes=hall), saved=saved), 180, 0)
    assert grid_of(leaning(0, 0, rays, 1.6, boxes=hall), saved=saved).levelling is None


def test_an_inverted_sensor_may_be_carried_up_and_down():
    route = STRAIGHT + np.outer(np.arange(len(STRAIGHT)) % 5, (0, 0, 0.15))
    assert_up(grid_of(leaning(180, 0, route=route)), 180, 0)


def test_a_bare_room_can_be_declared_upside_down():
    points = leaning(170, 10, boxes=[FLOOR, CEILING, *WALLS])
    assert_up(grid_of(points, grid_levelling="inverted"), 170, 10)


def test_levelling_can_be_turned_off():
    assert grid_of(leaning(0, 30), grid_levelling="off").header == HEADER


def test_the_level_frame_stays_put_unless_the_map_disagrees():
    earlier = grid_of(leaning(0, 30)).levelling
    for pitch in 30.4, 33:
        grid = occupancy_grid(leaning(0, pitch), HEADER, None, Settings(), earlier)
        assert (grid.levelling is earlier) == (pitch < 31)
