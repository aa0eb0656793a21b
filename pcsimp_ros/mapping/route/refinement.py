"""Registers frames to the map, once they show that their poses are not good enough."""

import math

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.mapping.route.jumps import LARGE_JUMP
from pcsimp_ros.mapping.route.reference import Reference
from pcsimp_ros.poses.registration import WORST_MISFIT, Fit, Surface
from pcsimp_ros.poses.transform import CLEARLY_BETTER, STILL, Transform

UNCERTAINTY, UNCERTAINTY_WITHOUT_ODOMETRY = 2.0, 4.0
"""In voxels: how far from the map a frame may start."""
MOST_DRIFT = 0.5
"""Wheels that slip explain a large jump, and drift this share of the way since the last fit."""
SLIGHTEST_ERROR = 0.025
"""A pose is poor if a fit that is a clear gain moves it by more metres than this."""
LEAST_GAIN = 0.04
"""A fit that moves the frame by less than a voxel must also cut the misfit by this much.
On open ground, a few trunks seen from another side give such a move, with a smaller gain."""
DOUBT_PERIOD = 15 * SECOND
"""A poor pose is corrected. A second one within this time starts the refinement of every frame."""
DRIFT_PERIOD = 5 * SECOND
"""Checks use one surface for this long. Against a fresh one, a slow drift would never show."""


def may_be_registered(frame: PosedFrame, *, is_planar: bool, follows_path: bool) -> bool:
    """Returns whether the settings let a frame of a planar scanner, or of another sensor, move."""
    mode = frame.frame.settings.refine_poses
    if mode != "auto":
        return mode == "on"
    if is_planar:
        return frame.kind is not PoseKind.FINAL
    return frame.kind is PoseKind.NONE or (frame.kind is PoseKind.PLANAR and not follows_path)


class Refiner:
    """Decides which frames are registered, and which of their fits are believed."""

    def __init__(self, *, is_engaged: bool) -> None:
        self.is_engaged = is_engaged
        """Whether every frame is registered. Until then, frames are only checked."""
        self._last_pose: Transform | None = None
        self._unchecked = self._unfitted = 0.0
        """How far the robot has gone since the last check, and since the last believable fit."""
        self._last_poor: int | None = None
        self._surface_stamp = self._check_stamp = 0

    def is_due(self, frame: PosedFrame, voxel: float) -> bool:
        """Takes note of a frame, and returns whether it is to be fitted."""
        step = frame.base_pose.distance_to(self._last_pose)[0] if self._last_pose else 0.0
        self._last_pose = frame.base_pose
        self._unchecked += step
        self._unfitted += step
        is_blind = frame.kind is PoseKind.NONE
        is_late = abs(frame.middle - self._check_stamp) >= SECOND
        spacing = STILL if is_late else UNCERTAINTY * voxel
        return self.is_engaged or is_blind or self._unchecked >= spacing

    def refine(
        self, frame: PosedFrame, xyz: Floats, pose: Transform, reference: Reference
    ) -> Transform | None:
        """Returns the motion that brings points in the map onto it, or None to leave them."""
        is_blind, stamp, position = frame.kind is PoseKind.NONE, frame.middle, pose.translation[0]
        may_be_old = not self.is_engaged and 0 < abs(stamp - self._surface_stamp) < DRIFT_PERIOD
        self._surface_stamp = self._surface_stamp if may_be_old else stamp
        surface = reference.surface(position, may_be_old=may_be_old)
        if surface is None:
            return None
        uncertainty = UNCERTAINTY_WITHOUT_ODOMETRY if is_blind else UNCERTAINTY
        fit = surface.register(xyz, position, uncertainty)
        error = pose.distance_to(fit.motion @ pose)[0]
        gain = fit.misfit_before - fit.misfit_after
        limit = math.inf if is_blind else LARGE_JUMP + MOST_DRIFT * self._unfitted
        self._unchecked, self._check_stamp = 0.0, stamp
        if gain < 0 or error > limit or fit.misfit_after == WORST_MISFIT:
            return None
        if not self.is_engaged:
            is_plain = is_blind or error >= reference.voxel or gain >= LEAST_GAIN
            if not (is_plain and fit.is_clear_gain and error > SLIGHTEST_ERROR):
                return None
            is_again = self._last_poor is not None and abs(stamp - self._last_poor) <= DOUBT_PERIOD
            self.is_engaged, self._last_poor = is_again or is_blind, stamp
            self._unchecked = math.inf
        self._unfitted = 0.0
        return fit.motion


def best_guess(
    xyz: Floats, pose: Transform, guesses: Transform, surface: Surface, *, may_register: bool
) -> Transform:
    """Returns the motion for a frame whose odometry has started again.

    It stays as it is given if it fits there, since the robot may truly have gone back to its dock.
    """
    fits = []
    for number, position in enumerate((guesses @ pose).translation):
        moved = guesses[number].apply(xyz)
        fit = Fit(Transform.identity(), WORST_MISFIT, surface.misfit(moved))
        if may_register:
            fit = surface.register(moved, position, UNCERTAINTY)
        fits.append(fit._replace(motion=fit.motion @ guesses[number]))
    best, as_given = min(fits, key=lambda fit: fit.misfit_after), surface.misfit(xyz)
    is_better = best.misfit_after < CLEARLY_BETTER * as_given or as_given == WORST_MISFIT
    return best.motion if is_better else Transform.identity()
