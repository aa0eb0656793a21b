"""Point-to-plane ICP, which leaves alone the directions that the scene cannot fix.

It is ours for that reason, and because rosdep has no library for ICP.
"""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.core.cloud import order
from pcsimp_ros.poses.transform import CLEARLY_BETTER, SMALLEST_ANGLE, Transform

FEWEST_POINTS = 30
MOST_SAMPLED, MOST_MATCHED = 30_000, 1500
"""A frame gives at most so many points to a surface, and so many are fitted to one."""
VOXELS_A_RANGE = 25
VOXEL_LIMITS = 0.06, 0.6
"""The voxel is this many times smaller than a typical range, within these limits in metres."""
NEIGHBOURS, PLANAR_NEIGHBOURS = 10, 5
ROUGH_CURVATURE = 0.03
"""The normal of a neighbourhood with this curvature counts half as much as a flat one's."""
# Lengths are in voxels: the spacing to which the surface's points have been thinned.
NEIGHBOURHOOD = 6.0
"""A point with too few neighbours within this distance has no normal."""
FINAL_SCALE = 0.25
"""At the end, a residual of this size counts a quarter as much as a small one."""
SEARCH_SCALES = 3
SHORTEST_SEARCH = 1.5
"""A match lies within the longer of this, and of so many times the present scale."""
MISFIT_REACH = 3.0
"""A point farther than this from the surface does not count in the misfit."""
WORST_MISFIT = 1.0
"""Points have this misfit if too few of them are near the surface."""
SETTLED_STEP = 0.1
"""Once a step is below this share of the scale, the scale is halved, or ICP ends."""
FINAL_STEP = 0.02
STALE_MATCHES = 0.1
"""The search is most of the cost, so it is repeated only when the points have moved this far.
A planar scan has few points, and its map is sharper with a search at every step."""
MOST_ITERATIONS = 30
WEAKEST_CONSTRAINT = 0.008
"""A direction is fixed if this share of the matches resists it. Noisy normals give less."""
STEEPEST_TILT = math.radians(10)
"""A planar scanner that tilts more, as a nodding one does, cannot be registered."""
_SPATIAL_MOTIONS = np.eye(6)
_PLANAR_MOTIONS = _SPATIAL_MOTIONS[[0, 1, 5]]
"""Of the three shifts and the three turns, these are the ones within the xy plane."""


def one_in_each_voxel(xyz: Floats, voxel: float) -> Ints:
    """Returns the first row in each occupied voxel."""
    numbers = kernels.CellSet(voxel, 0, len(xyz)).visit(xyz, claim=True)
    return kernels.tally(numbers, None, np.empty(len(xyz), np.float32), 0)


def thinned(xyz: Floats, voxel: float) -> Floats:
    """Returns the first point in each occupied voxel."""
    return xyz.take(one_in_each_voxel(np.ascontiguousarray(xyz), voxel), axis=0)


def shares_voxel(xyz: Floats, other: Floats, voxel: float) -> Bools:
    """Returns which points lie in a voxel that the other points occupy too."""
    cells = kernels.CellSet(voxel, 0, len(other))
    cells.visit(np.ascontiguousarray(other), claim=True)
    is_shared: Bools = cells.visit(np.ascontiguousarray(xyz), claim=False) >= 0
    return is_shared


def overlap(xyz: Floats, other: Floats, voxel: float) -> float:
    """Returns the share of the voxels of these points that the other points occupy too."""
    return float(shares_voxel(thinned(xyz, voxel), other, voxel).mean())


def sample_of(count: int, most: int = MOST_SAMPLED) -> slice:
    """Returns about `most` of so many rows. The step is odd, so that it takes every ring."""
    return slice(None, None, count // most | 1)


def voxel_for(local: Floats) -> float:
    """Returns the voxel size at which to register a frame that is given in the sensor's frame."""
    typical_range = float(np.median(np.linalg.norm(local, axis=1)))
    return float(np.clip(typical_range / VOXELS_A_RANGE, *VOXEL_LIMITS))


def is_level(poses: Transform) -> bool:
    """Returns whether a planar scanner with these poses sees the same things again."""
    return bool(np.abs(poses.rotation[:, 2, 2]).min() >= math.cos(STEEPEST_TILT))


class Fit(NamedTuple):
    """The motion that brings points onto a surface, and their misfit before and after it."""

    motion: Transform
    misfit_before: float
    misfit_after: float

    @property
    def is_clear_gain(self) -> bool:
        """Whether the points fit clearly better after the motion."""
        return self.misfit_after < CLEARLY_BETTER * self.misfit_before

    @classmethod
    def failed(cls) -> "Fit":
        """Returns the fit of points that have too little of the surface near them."""
        return cls(Transform.identity(), WORST_MISFIT, WORST_MISFIT)


class _Sums(NamedTuple):
    """Sums over the points that have a match. kernels/map/plane_sums.hpp defines them."""

    matches: int
    squared_arms: float
    trust: float
    closeness: float
    weight: float
    hessian: Floats
    gradient: Floats


class Surface:
    """Points thinned to `voxel`, with their normals. A planar one is a floor plan at z = 0."""

    def __init__(self, xyz: Floats, voxel: float, *, is_planar: bool) -> None:
        self._voxel = voxel
        self._is_planar = is_planar
        cloud, copy = order(thinned(self._flattened(xyz), voxel), 1, borrow=True)
        count = min(PLANAR_NEIGHBOURS if is_planar else NEIGHBOURS, cloud.size)
        reach = NEIGHBOURHOOD * voxel / cloud.unit
        neighbours = kernels.find_neighbours(cloud, 1, count, reach, 1)
        curvature, normals, _ = kernels.fit_shapes(cloud, 1, neighbours, is_planar, 1)
        rows = np.flatnonzero(neighbours[:, 0] >= 0)
        self._points = copy.take(cloud.index[rows], axis=0).astype(np.float64, copy=False)
        self._normals = normals.take(rows, axis=0)
        self._trust = 1 / (1 + np.square(curvature[rows] / ROUGH_CURVATURE))
        self._tree = kernels.PointTree(self._points)

    def _flattened(self, xyz: Floats) -> Floats:
        return xyz * (1, 1, 0) if self._is_planar else xyz

    def _sample(self, xyz: Floats) -> Floats:
        xyz = thinned(self._flattened(xyz), self._voxel)
        return xyz[:: len(xyz) // MOST_MATCHED + 1]

    def _sums(
        self, xyz: Floats, found: tuple[Floats, Ints], reach: float, centre: Floats, scale: float
    ) -> _Sums:
        """A point has a match if it was found within `reach`. Turns are about `centre`."""
        distances, rows = found
        nearest = np.where(distances < reach, rows, -1)
        planes = self._points, self._normals, self._trust
        return _Sums(*kernels.sum_planes(xyz, nearest, *planes, centre, scale))

    def misfit(self, xyz: Floats) -> float:
        """Returns how badly the points lie on the surface, from 0 to 1, where they are near it."""
        return self._misfit_of_sample(self._sample(xyz))

    def _misfit_of_sample(self, xyz: Floats) -> float:
        return self._misfit(xyz, self._tree.nearest(xyz, MISFIT_REACH * self._voxel))

    def _misfit(self, xyz: Floats, found: tuple[Floats, Ints]) -> float:
        reach, scale = MISFIT_REACH * self._voxel, FINAL_SCALE * self._voxel
        sums = self._sums(xyz, found, reach, np.zeros(3), scale)
        return WORST_MISFIT if sums.matches < FEWEST_POINTS else 1 - sums.closeness / sums.trust

    def register(self, xyz: Floats, centre: Floats, uncertainty: float) -> Fit:
        """Fits points that a sensor at `centre` saw, and that may be `uncertainty` voxels off."""
        xyz = self._sample(xyz)
        motion = Transform.identity()
        pivot = self._flattened(centre)
        scale = uncertainty
        travel = 0.0  # How far the points have moved since the last search.
        found = self._tree.nearest(xyz, max(SEARCH_SCALES * scale, MISFIT_REACH) * self._voxel)
        misfit_before = self._misfit(xyz, found)
        for iteration in range(MOST_ITERATIONS):
            reach = max(SEARCH_SCALES * scale, SHORTEST_SEARCH) * self._voxel
            moved = motion.apply(xyz)
            is_fresh = iteration == 0 or self._is_planar or travel > STALE_MATCHES * self._voxel
            if is_fresh and iteration > 0:
                found = self._tree.nearest(moved, reach)
                travel = 0.0
            sums = self._sums(moved, found, reach, pivot, scale * self._voxel)
            if sums.matches < FEWEST_POINTS:
                return Fit.failed()
            step, size = self._step(sums, centre)
            motion = step @ motion
            travel += size
            if scale > FINAL_SCALE and size < SETTLED_STEP * scale * self._voxel:
                scale = max(scale / 2, FINAL_SCALE)
            elif size < FINAL_STEP * self._voxel:
                if is_fresh:
                    break
                travel = math.inf  # Ending on stale matches would let the route drift.
        return Fit(motion, misfit_before, self._misfit_of_sample(motion.apply(xyz)))

    def _step(self, sums: _Sums, centre: Floats) -> tuple[Transform, float]:
        """Returns one Gauss-Newton step, and about how far it moves the points."""
        # Turns are measured by how far they move a typical point, to be comparable with shifts.
        lever = math.sqrt(sums.squared_arms / sums.matches)
        free = _PLANAR_MOTIONS if self._is_planar else _SPATIAL_MOTIONS
        basis = free / (1, 1, 1, lever, lever, lever)
        strengths, directions = np.linalg.eigh(basis @ sums.hessian @ basis.T / sums.weight)
        is_fixed = strengths > WEAKEST_CONSTRAINT
        directions = directions[:, is_fixed]
        gradient = basis @ sums.gradient / sums.weight
        amounts = -directions @ (gradient @ directions / strengths[is_fixed])
        change = amounts @ basis
        rotation = _rotation_by(*change[3:].tolist())
        translation = centre + change[:3] - rotation @ centre
        return Transform(rotation, translation), math.hypot(*amounts.tolist())


def _rotation_by(x: float, y: float, z: float) -> Floats:
    """Returns the (1, 3, 3) matrix of a turn about this vector, by its length."""
    angle = max(math.hypot(x, y, z), SMALLEST_ANGLE)
    w = angle / math.tan(angle / 2)
    return Transform.from_poses(np.array([[0, 0, 0, x, y, z, w]])).rotation
