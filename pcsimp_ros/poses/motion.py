"""Parts of a motion: what lies between two poses, or beyond them."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.poses.rotations import rotations_by, turns_of
from pcsimp_ros.poses.transform import SMALLEST_ANGLE, Transform


def blend(start: Transform, end: Transform, shares: Floats) -> Transform:
    """Returns the poses so far from `start` to `end`, by a straight line and the least turn."""
    turns = turns_of((start.inverse() @ end).rotation)
    rotation = start.rotation @ rotations_by(turns * shares[:, None])
    translation = start.translation + shares[:, None] * (end.translation - start.translation)
    return Transform(rotation, translation)


def between(times: Ints, wanted: Ints) -> tuple[Ints, Ints, Floats]:
    """Returns the places of the ascending times around each wanted one, and how far along it is."""
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    before = np.maximum(after - 1, 0)
    shares = (wanted - times[before]) / np.maximum(times[after] - times[before], 1)
    return before, after, np.clip(shares, 0, 1)


def scaled(motion: Transform, shares: Floats) -> Transform:
    """Returns these multiples of one motion, as if it were made at a steady speed along an arc."""
    turn = turns_of(motion.rotation)
    velocity = np.linalg.solve(_mean_rotation(turn)[0], motion.translation[0])
    turns = turn * shares[:, None]
    translation = _mean_rotation(turns) @ velocity * shares[:, None]
    return Transform(rotations_by(turns), translation)


def _mean_rotation(turns: Floats) -> Floats:
    """Returns the rotation matrix averaged over the course of each turn, given as a vector."""
    angles = np.maximum(np.linalg.norm(turns, axis=1), SMALLEST_ANGLE)[:, None, None]
    cross = np.cross(np.eye(3), turns[:, None]) / angles
    sideways = (1 - np.cos(angles)) / angles
    inwards = 1 - np.sin(angles) / angles
    return np.asarray(np.eye(3) + sideways * cross + inwards * cross @ cross)
