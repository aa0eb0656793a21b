"""Maps for the codec's tests."""

from functools import cache

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pcsimp_ros.evaluation import simulator
from pcsimp_ros.poses.transform import Transform

DOOR = 4.0, 4.9
POLE = 7.3, 5.1


@cache
def street(start=0.0, frames=4):
    route, parts = simulator.driving(10), []
    for seconds in start + np.arange(frames) / 2:
        xyz = simulator.spinning_frame(route, seconds, 48, 700).xyz
        near = xyz[np.linalg.norm(xyz, axis=1) < 25]
        parts.append(Transform.from_poses(route(seconds)[None]).apply(near))
    return np.vstack(parts)


def room(seed):
    """Returns a room with a doorway in the wall y = 0 and a thin pole, and its random pose."""
    rng = np.random.default_rng(seed)
    x, y, z = rng.random((3, 30_000)) * [[12], [9], [2.8]]
    zero = 0 * x
    wall = np.stack([x, zero, z], 1)[(x < DOOR[0]) | (x > DOOR[1]) | (z > 2)]
    others = [np.stack(c, 1) for c in ((x, y, zero), (x, zero + 9, z), (zero, y, z))]
    pole = np.stack([zero + POLE[0], zero + POLE[1], z], 1)[:60]
    xyz = np.vstack([wall, *others, pole])
    turn = Rotation.from_euler("z", rng.uniform(0, 90), degrees=True).as_matrix()
    shift = rng.uniform(-3, 3, 3)

    def place(points):
        return np.asarray(points) @ turn.T + shift

    return place(xyz + rng.normal(0, 0.015, xyz.shape)), place


def gaps(source, target):
    return cKDTree(target).query(source)[0]


def two_way(a, b):
    return (gaps(a, b).mean() + gaps(b, a).mean()) / 2


def in_order(*columns):
    """Returns the rows of these columns sorted, so that two clouds can be compared."""
    rows = np.column_stack(columns)
    return rows[np.lexsort(rows.T)]
