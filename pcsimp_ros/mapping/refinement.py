"""Registers frames to the map, once they show that their poses are not good enough."""

import math

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.alignment import TYPICAL_RANGE
from pcsimp_ros.mapping.keyframes import RESUMED
from pcsimp_ros.mapping.point_store import PointStore, StoredPoints
from pcsimp_ros.poses.link import STILL_DISTANCE
from pcsimp_ros.poses.registration import FEWEST_POINTS, Fit, Surface, is_level, one_in_each_voxel
from pcsimp_ros.poses.transform import Transform

REFERENCE_POINTS = 400_000
MOST_MATCHED = 1500
MOST_SAMPLED = 30_000
REACH = 150
"""In voxels. The surface is made of the reference points this near to the sensor."""
SMALL_SURFACE = 10_000
STALE_GROWTH = 0.02, 0.2
"""A small and a large surface are made anew once the reference has grown by these shares."""
STALE_TRAVEL = 0.2
"""The surface is also made anew when the sensor has gone this share of its reach."""
AGREEMENT_CELL = 8
LEAST_AGREEMENT = 0.3
"""In each cell of so many voxels, a point needs this share of the hits of the best one."""

UNCERTAINTY = 2.0
UNCERTAINTY_WITHOUT_ODOMETRY = 4.0
"""In voxels: how far from the map a frame may start."""
SLIGHTEST_ERROR = 0.025
LEVER = 15
"""Poses are poor if a fit moves a point, so many voxels from the sensor, by more metres."""
CLEAR_GAIN = 0.8
"""The fit must also cut the misfit to this share."""
LEAST_GAIN = 0.04
"""A fit that moves the frame by less than a voxel must also cut the misfit by this much.
On open ground, a few trunks seen from another side give such a move, with a smaller gain."""
DOUBT_PERIOD = 15 * SECOND
"""A poor pose is corrected. A second one within this time starts the refinement of every frame."""
CHECK_SPACING = 2
"""In voxels. Until then, a frame is checked whenever the sensor has moved this far."""
CHECK_PERIOD = SECOND
"""A frame is also checked after this long, unless the sensor has stood quite still."""
DRIFT_PERIOD = 5 * SECOND
"""Checks use one surface for this long. Against a fresh one, a slow drift would never show."""


class Refiner:
    """Keeps a thinned copy of the map around the sensor, and fits frames to it."""

    def __init__(self, voxel: float, *, is_planar: bool) -> None:
        self.voxel = voxel
        self.is_planar = is_planar
        self.is_engaged = False
        """Whether every frame is registered. Until then, frames are only checked."""
        self.reference = PointStore(REFERENCE_POINTS, voxel, self._is_far)
        self._surface: Surface | None = None
        self._surface_size = 0
        self._surface_centre = self._position = np.zeros(3)
        self._added = 0
        self._was_poor = False
        self._last_poor: int | None = None
        """The stamp of the last frame whose pose was poor."""
        self._last_checked: Transform | None = None
        self._stamp = self._check_stamp = self._surface_stamp = 0
        self._has_tilted = False

    def refine(
        self, xyz: Floats, sensor_pose: Transform, stamp: int, *, has_odometry: bool
    ) -> Transform | None:
        """Returns the motion that brings a placed frame onto the map, or None to leave it."""
        self._position, self._stamp = sensor_pose.translation[0], stamp
        self._has_tilted |= self.is_planar and not is_level(sensor_pose)
        if self._has_tilted or (has_odometry and not self._is_due(sensor_pose)):
            return None
        surface = self._current_surface()
        if surface is None:
            return None
        uncertainty = UNCERTAINTY if has_odometry else UNCERTAINTY_WITHOUT_ODOMETRY
        fit = surface.register(self._sample(xyz), self._position, uncertainty)
        if self.is_engaged:
            return fit.motion if fit.misfit_after <= fit.misfit_before else None
        self._was_poor = self._is_poor(sensor_pose, fit, has_odometry=has_odometry)
        if not self._was_poor:
            return None
        is_again = self._last_poor is not None and abs(stamp - self._last_poor) <= DOUBT_PERIOD
        # With no odometry, a frame that has moved must not enter the map where it was.
        self.is_engaged, self._last_poor = is_again or not has_odometry, stamp
        return fit.motion

    def fit_best(self, xyz: Floats, sensor_pose: Transform, guesses: Transform) -> Fit:
        """Fits a frame from each of these motions. The best fit's motion includes its guess."""
        positions = (guesses @ sensor_pose).translation
        self._surface, self._position = None, positions[0]
        surface, sample = self._current_surface(), self._sample(xyz)
        if surface is None or self._has_tilted:
            return Fit.failed()
        fits = []
        for number, position in enumerate(positions):
            fit = surface.register(guesses[number].apply(sample), position, UNCERTAINTY)
            fits.append(fit._replace(motion=fit.motion @ guesses[number]))
        self._surface = None
        return min(fits, key=lambda fit: fit.misfit_after)

    def fit_other(self, xyz: Floats) -> Transform | None:
        """Returns the motion for a further sensor's frame, if that clearly sees the same things."""
        is_alike = not self.is_planar or np.ptp(xyz[:, 2]) < self.voxel
        surface = self._current_surface() if self.is_engaged and is_alike else None
        if surface is None or self._has_tilted:
            return None
        fit = surface.register(self._sample(xyz), self._position, UNCERTAINTY)
        return fit.motion if fit.misfit_after < CLEAR_GAIN * fit.misfit_before else None

    def _sample(self, xyz: Floats) -> Floats:
        thinned = self._thinned(xyz)
        return thinned[:: len(thinned) // MOST_MATCHED + 1]

    def _is_due(self, sensor_pose: Transform) -> bool:
        if self.is_engaged or self._was_poor:
            return True
        last = self._last_checked
        moved = last.distance_to(sensor_pose, LEVER * self.voxel)[0] if last else math.inf
        is_late = abs(self._stamp - self._check_stamp) >= CHECK_PERIOD
        if moved < (STILL_DISTANCE if is_late else CHECK_SPACING * self.voxel):
            return False
        self._last_checked, self._check_stamp = sensor_pose, self._stamp
        return True

    def _is_poor(self, sensor_pose: Transform, fit: Fit, *, has_odometry: bool) -> bool:
        lever = max(LEVER * self.voxel, TYPICAL_RANGE)
        error = sensor_pose.distance_to(fit.motion @ sensor_pose, lever)[0]
        gain = fit.misfit_before - fit.misfit_after
        if has_odometry and error < self.voxel and gain < LEAST_GAIN:
            return False
        return bool(error > SLIGHTEST_ERROR and fit.misfit_after < CLEAR_GAIN * fit.misfit_before)

    def add(self, xyz: Floats, keyframe: int) -> None:
        """Adds the points of a placed frame to the reference."""
        self._added += self.reference.add(self._thinned(xyz), None, keyframe)

    def resume(self, xyz: Floats) -> None:
        """Adds the points of a saved map to the reference."""
        for start in range(0, len(xyz), MOST_SAMPLED):
            self.add(xyz[start : start + MOST_SAMPLED], RESUMED)

    def move(self, motions: Transform) -> None:
        """Moves the reference with a correction of the route."""
        self.reference.move(motions)
        self._surface = None

    def _thinned(self, xyz: Floats) -> Floats:
        xyz = np.ascontiguousarray(xyz[:: len(xyz) // MOST_SAMPLED | 1])
        if self.is_planar:
            xyz = xyz * (1, 1, 0)
        return xyz.take(one_in_each_voxel(xyz, self.voxel), axis=0)

    def _is_far(self, points: StoredPoints) -> Bools:
        x, y, z = (points.xyz - self._position).T
        is_far: Bools = x * x + y * y + z * z > (REACH * self.voxel) ** 2
        return is_far

    def _agreed(self, xyz: Floats, hits: Floats) -> Floats:
        """Leaves out stray copies of a surface. Frames would fit those too, and so wander."""
        cells = CellSet(AGREEMENT_CELL * self.voxel, 0, len(xyz)).visit(xyz, claim=True)
        most_hits = np.zeros(len(xyz), np.float32)
        np.maximum.at(most_hits, cells, hits)
        agreed: Floats = xyz[hits >= LEAST_AGREEMENT * most_hits[cells]]
        return agreed

    def _current_surface(self) -> Surface | None:
        growth = STALE_GROWTH[self._surface_size > SMALL_SURFACE]
        travel = np.linalg.norm(self._position - self._surface_centre)
        is_held = not self.is_engaged and 0 < abs(self._stamp - self._surface_stamp) < DRIFT_PERIOD
        has_grown = self._added > growth * self._surface_size and not is_held
        if self._surface is None or has_grown or travel > STALE_TRAVEL * REACH * self.voxel:
            points = self.reference.points
            is_near = ~self._is_far(points)
            near = self._agreed(points.xyz[is_near], points.hits[is_near])
            if len(near) < FEWEST_POINTS:
                return None
            self._surface = Surface(near, self.voxel, is_planar=self.is_planar)
            self._surface_size, self._surface_centre = len(near), self._position
            self._added, self._surface_stamp = 0, self._stamp
        return self._surface
