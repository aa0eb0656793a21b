"""Occupancy grids of a room with two crates, whose true plan is known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pcsimp_ros.grid.floor import is_struck_floor, outside_band
from pcsimp_ros.grid.occupancy import occupancy_grid
from pcsimp_ros.io.occupancy import FREE, OCCUPIED
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.settings import Settings
from support import messages
from support.frames import read

ROOM = np.array([[-6, -4, -9], [6, 4, 2.8]])
CRATES = np.array([[[2, 1.5, -9], [3, 2.5, 0.45]], [[-3, -2.5, -9], [-2, -1.5, 0.8]]])


def fan(rings, lowest=0, highest=0):
    up, around = np.meshgrid(
        np.radians(np.linspace(lowest, highest, rings)), np.arange(720) / 114.6
    )
    across = np.cos(up)
    return np.stack([across * np.cos(around), across * np.sin(around), np.sin(up)], -1).reshape(
        -1, 3
    )


def ranges_to_surfaces(origin, rays, slope):
    """The floor rises along y by `slope`, and the crates stand as high above it."""
    with np.errstate(all="ignore"):
        ranges = ((ROOM[:, None] - origin) / rays).max(axis=0).min(axis=1)
        to_floor = origin[2] / (slope * rays[:, 1] - rays[:, 2])
        ranges = np.where(to_floor > 0, np.minimum(ranges, to_floor), ranges)
        for crate in CRATES:
            raised = crate + np.array([0, 0, slope * crate[:, 1].mean()])
            ends = (raised[:, None] - origin) / rays
            near, far = ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1)
            ranges = np.where((near > 0) & (near < far), np.minimum(ranges, near), ranges)
    return ranges


def drive(sensors, slope=0, has_base=True, saved=None, **given):
    settings = Settings(map_frame="odom", refine_poses="off", **given)
    mapper = Mapper(settings, on_drop=pytest.fail, on_note=id)
    if saved:
        mapper.resume(saved)
    rng = np.random.default_rng(0)
    for step, x in enumerate(np.arange(-4, 4, 0.4)):
        stamp = messages.STAMP + step * 2 * 10**8
        for number, (rays, height, tilt) in enumerate(sensors):
            name, turn = f"lidar{number}", Rotation.from_euler("y", tilt, degrees=True)
            links = [
                ("odom", "base_link", stamp, (x, 0, 0)),
                ("base_link", name, 0, (0, 0, height)),
            ]
            for link in links if has_base else [("odom", name, stamp, (x, 0, height))]:
                values = messages.transform(*link)
                if link[1] == name:
                    rotation = dict(zip("xyzw", turn.as_quat(), strict=True))
                    values["transforms"][0]["transform"]["rotation"] = rotation
                mapper.poses.add_transforms(messages.plain(values), static=link[2] == 0)
            ranges = ranges_to_surfaces(np.array([x, 0, height]), turn.apply(rays), slope)
            xyz = rays * (ranges + rng.normal(0, 0.01, len(rays)))[:, None]
            mapper.add(read(messages.cloud(xyz, stamp=stamp, frame_id=name)), step, name)
    mapper.finish()
    return mapper


SPINNING, DOME, PLANAR = fan(16, -15, 15), fan(32, -7, 52), fan(1)
ABOVE_THE_FLOOR = {"box_frame": "base_link", "crop_box": (0.1, 2)}
CASES = {
    "the floor in view": ([(SPINNING, 1.2, 0)], {}),
    "the floor cropped": ([(SPINNING, 1.2, 0)], ABOVE_THE_FLOOR),
    "the floor cropped, with no base": (
        [(SPINNING, 1.2, 0)],
        {"crop_box": (-1.1, 0.8), "has_base": False},
    ),
    "a dome that hardly sees the floor": ([(DOME, 1, 0)], {}),
    "more ceiling than floor": ([(SPINNING, 1.8, 0)], {}),
    "a sloping floor": ([(fan(32, -30, 10), 1, 0)], {"slope": 0.12}),
    "a tilted planar scanner": ([(PLANAR, 0.3, 1.5)], {}),
    "a scanner that strikes the floor": ([(PLANAR, 0.3, 2.5)], {}),
    "a low scanner and a high 3D sensor": ([(PLANAR, 0.15, 0), (fan(8, 0, 15), 1.2, 0)], {}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_grid_shows_the_walls_and_the_crates_and_nothing_else(name):
    sensors, given = CASES[name]
    check_grid(drive(sensors, **given))


@pytest.mark.parametrize(
    "saved_by", [(fan(32, -45, 15), 1.2, 0), (PLANAR, 0.3, 1.5)], ids=["3D", "planar"]
)
@pytest.mark.parametrize("sensor", [(SPINNING, 1.2, 0), (PLANAR, 0.3, 0)], ids=["3D", "planar"])
def test_so_does_a_resumed_map(saved_by, sensor):
    first = drive([saved_by])
    check_grid(drive([sensor], saved=first.state().snapshot(first.settings)), least_free=0.95)


def test_so_does_a_resumed_map_before_any_frame_has_come():
    first = drive([(fan(64, -60, 15), 1.2, 0)])
    check_grid(drive([], saved=first.state().snapshot(first.settings)), least_free=0.95)


def test_the_floor_is_found_from_a_high_mast_and_on_an_upper_storey():
    plan = np.mgrid[0:10:0.1, 0:10:0.1, 0:1].reshape(3, -1).T
    post = np.linspace((5, 5, 0.4), (5, 5, 1.5), 12)
    storey = np.vstack([plan, post])
    is_post = np.arange(len(storey)) >= len(plan)
    for xyz, offsets in [
        (storey, storey - (2, 2, 6)),
        (np.vstack([storey, storey + np.array([0, 0, 3])]), np.vstack([storey - (2, 2, 1)] * 2)),
    ]:
        is_low, is_high = outside_band(xyz, offsets, 0)
        assert np.array_equal(~is_low & ~is_high, np.resize(is_post, len(xyz)))


def test_tables_are_no_floor_but_a_wooded_hillside_is():
    def stems(feet):
        return (feet[:, None] + np.linspace((0, 0, 0), (0, 0, 1.5), 8)).reshape(-1, 3)

    plan = np.mgrid[0:30:0.25, 0:30:0.25, 0:1].reshape(3, -1).T + np.array([0.1, 0.1, 0])
    tables = plan[(plan[:, :2] % 3 > 1.5).all(axis=1)] + (0, 0, 0.75)
    walls = stems(plan[plan[:, :2].min(axis=1) < 0.2] + (0, 0, 0.1))
    room = np.vstack([tables, walls])
    assert not outside_band(room, room - (15, 15, 1.5), 0)[0].any()

    hill = plan + np.outer(plan[:, 0], (0, 0, 0.08))
    wood = np.vstack([hill, stems(hill[hill[:, 0] < 18])])
    assert outside_band(wood, wood - (25, 15, 3.5), 0)[0][: len(hill)][hill[:, 0] > 18].all()


def test_a_ramp_is_floor_to_a_planar_scanner_but_a_wall_beside_its_top_is_not():
    scanner_height = 0.3
    route = np.linspace((0, 0, scanner_height), (10, 0, scanner_height + 1), 50)
    seen_from_the_foot = np.array([[3, 0.2, scanner_height], [9, 1.5, scanner_height]])
    is_floor = is_struck_floor(seen_from_the_foot, np.zeros(2), route, -scanner_height)
    assert is_floor.tolist() == [True, False]


def check_grid(mapper, least_free=1):
    state = mapper.state()
    cells, resolution, corner, _ = occupancy_grid(state.points, state.header, None, mapper.settings)

    def within(*corners):
        (left, bottom), (right, top) = ((np.array(corners) - corner) / resolution).astype(int)
        return cells[bottom : top + 1, left : right + 1]

    def share_blocked(region, axis):
        return (region == OCCUPIED).any(axis=axis).mean()

    for low, high in CRATES[:, :, :2]:
        crate = within(low - 0.05, high + 0.05)
        assert share_blocked(crate, 0) > 0.8
        crate[:] = FREE
    for side in -1, 1:
        assert share_blocked(within((6 * side - 0.1, -1), (6 * side + 0.1, 1)), 1) > 0.95
    assert np.mean(within((-5.5, -3.8), (5.5, 3.8)) == OCCUPIED) < 0.001
    assert np.mean(within((-4, -1), (4, 1)) == FREE) >= least_free


def test_a_new_grid_setting_has_the_map_published_again():
    mapper = drive([(PLANAR, 0.3, 0)])
    version = mapper.version
    mapper.settings = mapper.settings.changed(ratio=0.5)
    assert mapper.version == version
    mapper.settings = mapper.settings.changed(grid_resolution=0.1)
    assert mapper.version > version
