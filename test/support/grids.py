"""Places made of boxes, drives through them, and a reader of their grids."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.grid.occupancy import grid_of_saved_map, occupancy_grid
from pcsimp_ros.io.occupancy import FREE, OCCUPIED, UNKNOWN
from pcsimp_ros.mapping.output.snapshot import Candidates
from pcsimp_ros.settings import Settings

HEADER = Header(0, "start")


class Box(NamedTuple):
    """Its top and its bottom rise along x by `slope`, from where x is 0."""

    low: tuple
    high: tuple
    slope: float = 0


FLOOR, CEILING = Box((-7, -5, -1), (7, 5, 0)), Box((-7, -5, 2.8), (7, 5, 3))
WALLS = [
    Box((-7, -5, -4), (-6, 5, 3)),
    Box((6, -5, -4), (7, 5, 3)),
    Box((-7, -5, -4), (7, -4, 3)),
    Box((-7, 4, -4), (7, 5, 3)),
]
CRATES = [Box((2, 1.5, -2), (3, 2.5, 0.45)), Box((-3, -2.5, -2), (-2, -1.5, 0.8))]
ROOM = [FLOOR, CEILING, *WALLS, *CRATES]
STRAIGHT = np.linspace((-4, 0, 0), (4, 0, 0), 21)


def fan(rings, lowest=0, highest=0, columns=480):
    around = np.linspace(0, 2 * np.pi, columns, endpoint=False)
    up, around = np.meshgrid(np.radians(np.linspace(lowest, highest, rings)), around)
    rays = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    return np.stack(rays, -1).reshape(-1, 3)


SPINNING, DOME, WIDE, PLANAR = (
    fan(16, -15, 15),
    fan(32, -7, 52),
    fan(32, -45, 30),
    fan(1, 0, 0, 720),
)


def turn(roll=0, pitch=0):
    return Rotation.from_euler("xy", [roll, pitch], degrees=True)


def seen(boxes, origin, rays, reach=30, seed=0):
    """Returns the points at which the rays end, with a centimetre of noise."""
    ranges = np.full(len(rays), np.inf)
    for low, high, slope in boxes:
        shear = np.array([[1, 0, -slope], [0, 1, 0], [0, 0, 1]])
        with np.errstate(all="ignore"):
            ends = (np.array([low, high])[:, None] - origin @ shear) / (rays @ shear)
        near, far = ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1)
        ranges = np.where((near > 0) & (near < far), np.minimum(ranges, near), ranges)
    ranges += np.random.default_rng(seed).normal(0, 0.01, len(rays))
    return origin + rays[ranges < reach] * ranges[ranges < reach, None]


def drive(boxes, rays, height, route=STRAIGHT, mount=None, heights=(-np.inf, np.inf)):
    """Returns the mapper's points after a drive. Only those between `heights` are kept."""
    origins = route + np.array([0, 0, height])
    turned = mount.apply(rays) if mount else rays
    frames = [seen(boxes, origin, turned, seed=n) for n, origin in enumerate(origins)]
    frames = [xyz[(xyz[:, 2] > heights[0]) & (xyz[:, 2] < heights[1])] for xyz in frames]
    xyz, ends = np.vstack(frames), np.cumsum([0, *map(len, frames)])
    is_planar = np.full(len(xyz), rays is PLANAR)
    origins = np.vstack([np.zeros(3), origins])
    return Candidates(xyz, {}, np.ones(len(xyz)), 0, ends, origins, is_planar, -height)


def joined(first, second):
    xyz = np.vstack([first.xyz, second.xyz])
    return second._replace(
        xyz=xyz,
        hits=np.ones(len(xyz)),
        resumed=first.resumed,
        ends=np.append(first.ends, second.ends[1:] + len(first.xyz)),
        origins=np.vstack([first.origins, second.origins[1:]]),
        is_planar=np.append(first.is_planar, second.is_planar),
    )


def resumed(points):
    count = len(points.xyz)
    return points._replace(
        resumed=count,
        ends=np.array([count]),
        origins=points.origins[:1],
        is_planar=np.zeros(count, bool),
    )


def in_first_pose(points, mount):
    """Returns the points as FAST-LIO has them: in the sensor's first pose, and with no base."""
    start = points.origins[1]
    xyz, origins = (mount.inv().apply(v - start) for v in (points.xyz, points.origins))
    return points._replace(xyz=xyz, origins=origins, base_height=0.0)


def grid_of(points, *, saved=False, **given):
    if saved:
        return grid_of_saved_map(PointCloud.from_xyz(points.xyz, header=HEADER), Settings(**given))
    return occupancy_grid(points, HEADER, None, Settings(**given))


def cells_in(grid, low, high):
    """Returns the cells of a rectangle, with a row for each y. Those off the grid are unknown."""
    x, y = (np.arange(low[n], high[n], grid.resolution) - grid.corner[n] for n in (0, 1))
    padded = np.pad(grid.cells, 1, constant_values=UNKNOWN)
    rows, columns = (np.floor(v / grid.resolution).astype(int) + 1 for v in (y, x))
    return padded.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def free(grid, low, high):
    return np.mean(cells_in(grid, low, high) == FREE)


def occupied(grid, low, high):
    return np.mean(cells_in(grid, low, high) == OCCUPIED)


def blocked(grid, low, high, along):
    """Returns the share of the lines along "x" or "y" through a rectangle that meet an obstacle."""
    return (cells_in(grid, low, high) == OCCUPIED).any(axis="yx".index(along)).mean()


def check_room(grid, least_free=0.99, start=(0, 0)):
    """The grid shows the room's walls and crates and nothing else. Its origin is at `start`."""
    grid = grid._replace(corner=np.add(grid.corner, start))
    for low, high, _ in CRATES:
        assert blocked(grid, np.subtract(low, 0.05), np.add(high, 0.05), "y") > 0.8
    for side in -6, 6:
        assert blocked(grid, (side - 0.1, -1), (side + 0.1, 1), "x") > 0.95
    for low, high in ((-5.5, -1.3), (5.5, 1.3)), ((-5.5, 0), (1.8, 3.8)), ((-1.8, -3.8), (5.5, 0)):
        assert occupied(grid, low, high) < 0.001
    assert free(grid, (-4, -1), (4, 1)) >= least_free
    assert (grid.cells == FREE).sum() * grid.resolution**2 < 12 * 8 + 1
