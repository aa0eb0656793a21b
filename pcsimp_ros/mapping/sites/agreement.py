"""Checks that two maps of one place are in one frame, and finds the motion that puts them there."""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.codec.tiling import group
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.poses.registration import MOST_MATCHED, Surface, overlap, shares_voxel, thinned
from pcsimp_ros.poses.transform import CLEARLY_BETTER, Transform

MOST_TILES = 12
VOXELS = 1.0, 0.5, 0.25
"""Metres. The maps are fitted to each other at each of these sizes, and compared at the second."""
COLUMN = 2.0
"""A place is shared if both maps have a point in its column of this width."""
LEAST_AGREEMENT = 0.3
"""A map contradicts another if a smaller share of its walls lies on the other's."""
GOOD_AGREEMENT = 0.6
"""A motion is believed only if it brings this share of the walls onto the old map."""
UNCERTAINTY = 2.0
"""How far off registration takes the new map to be."""
FEWEST_SHARED, FEWEST_IN_A_PLANE = MOST_MATCHED // 5, 80
"""Fewer of the smallest voxels tell nothing. In a plane, these make 20 m of wall."""


class Disagreement(NamedTuple):
    """How a new map contradicts an old one."""

    agreement: float
    """The share of its upright surfaces, in places that both have seen, that the old one has."""
    motion: Transform | None
    """What brings it onto the old one, if anything does."""
    shift: float
    """How far that moves its points, on average."""

    def __str__(self) -> str:
        if self.motion is None:
            return f"only {self.agreement:.0%} of its walls lie where the site has them"
        degrees = math.degrees(self.motion.angles[0])
        return f"it lies {self.shift:.2f} m and {degrees:.1f} degrees off the site"


def busiest(site: Site, xyz: Floats) -> tuple[Floats, Floats]:
    """Returns the site's points and the given ones, in the tiles where most of those meet it."""
    shared = [(key, rows) for key, rows in site.tiling.split(xyz) if key in site.tiles]
    shared = sorted(shared, key=lambda pair: -len(pair[1]))[:MOST_TILES]
    old = [
        thinned(cloud.xyz.astype(float), VOXELS[-1] / 2)
        for cloud in site.read((site.tiles[key] for key, _ in shared), [])
    ]
    new = [xyz[rows] for _, rows in shared]
    return np.concatenate([np.zeros((0, 3)), *old]), np.concatenate([np.zeros((0, 3)), *new])


def disagreement(old: Floats, new: Floats) -> Disagreement | None:
    """Returns how the new points plainly contradict the old ones, or None if they do not."""
    new = new[shares_voxel(new * (1, 1, 0), old * (1, 1, 0), COLUMN)]
    is_planar = len(new) > 0 and np.ptp(new[:, 2]) < VOXELS[0]
    walls = thinned(new if is_planar else _upright(new), VOXELS[-1])
    if len(walls) < (FEWEST_IN_A_PLANE if is_planar else FEWEST_SHARED):
        return None
    motion, centre = Transform.identity(), np.median(new, axis=0)
    for voxel in VOXELS:
        surface = Surface(old, voxel, is_planar=bool(is_planar))
        motion = surface.register(motion.apply(new), centre, UNCERTAINTY).motion @ motion
    before, after = (overlap(xyz, old, VOXELS[1]) for xyz in (walls, motion.apply(walls)))
    shift = float(np.linalg.norm(motion.apply(walls) - walls, axis=1).mean())
    if after >= GOOD_AGREEMENT and before < CLEARLY_BETTER * after:
        return Disagreement(before, motion, shift)
    return Disagreement(before, None, shift) if before < LEAST_AGREEMENT else None


def _upright(xyz: Floats) -> Floats:
    """Any two maps have ground at about one height, so only what stands on it can tell."""
    columns, firsts, _ = group(xyz * (1, 1, 0) / COLUMN)
    lowest = np.full(len(firsts), np.inf)
    np.minimum.at(lowest, columns, xyz[:, 2])
    upright: Floats = xyz[xyz[:, 2] > lowest[columns] + VOXELS[1]]
    return upright
