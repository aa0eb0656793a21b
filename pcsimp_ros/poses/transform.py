"""Rigid transforms, one or many at once. `T_a_b` takes points in the frame b to the frame a.

Looking a pose up does not use SciPy's Rotation and Slerp. They give the same results, and a test
holds us to them, but they take over twice as long, and a 50 Hz scanner needs one for every link.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Column, Floats, Ints

Pose = tuple[float, ...]
"""x, y and z, then a unit quaternion as x, y, z and w."""
SMALLEST_ANGLE = 1e-6
"""Smaller angles are raised to this, where a formula would divide by them."""
CLEARLY_BETTER = 0.8
"""Evidence overrules the plain choice only if it cuts the misfit to this share."""
STILL = 0.02
"""A step of this many metres shows that nothing has moved."""
TYPICAL_RANGE = 5.0
"""Poses are compared by where they put a point this far from the sensor."""
_NO_TURN = np.eye(3)[None]


def _quaternion_terms() -> Floats:
    """Returns the table that takes a quaternion's 16 products of two components to its matrix.

    Its columns give the nine entries less the identity's, and then the number to divide those by.
    NumPy multiplies by a table much sooner than it works through the formulas for a few poses.
    """
    xx, xy, xz, xw, _, yy, yz, yw, _, _, zz, zw, _, _, _, ww = np.eye(16)
    entries = [
        *(-yy - zz, xy - zw, xz + yw),
        *(xy + zw, -xx - zz, yz - xw),
        *(xz - yw, yz + xw, -xx - yy),
    ]
    return np.stack([*entries, (xx + yy + zz + ww) / 2], axis=1)


_QUATERNION_TERMS = _quaternion_terms()


@dataclass(frozen=True)
class Transform:
    """One rigid transform, or n of them."""

    rotation: Floats
    """(n, 3, 3)"""
    translation: Floats
    """(n, 3)"""

    @classmethod
    def identity(cls, count: int = 1) -> "Transform":
        """Returns so many transforms that move nothing."""
        return cls(_NO_TURN.repeat(count, axis=0), np.zeros((count, 3)))

    @classmethod
    def from_poses(cls, poses: Floats) -> "Transform":
        """Returns the transforms of (n, 7) poses, whose quaternions may have any length."""
        quaternions = poses[:, 3:]
        products = (quaternions[:, :, None] * quaternions[:, None]).reshape(-1, 16)
        terms = products @ _QUATERNION_TERMS
        rotation = (terms[:, :9] / terms[:, 9:]).reshape(-1, 3, 3) + _NO_TURN
        return cls(rotation, poses[:, :3])

    @classmethod
    def from_matrices(cls, matrices: Floats) -> "Transform":
        """Returns the transforms of (n, 3, 4) matrices."""
        return cls(matrices[:, :, :3], matrices[:, :, 3])

    @classmethod
    def joined(cls, parts: Sequence["Transform"]) -> "Transform":
        """Returns all the transforms of the parts, in order."""
        return cls.from_matrices(np.concatenate([part.matrices for part in parts]))

    @property
    def matrices(self) -> Floats:
        """The transforms as (n, 3, 4) matrices."""
        return np.concatenate([self.rotation, self.translation[..., None]], axis=2)

    @property
    def angles(self) -> Floats:
        """The angle by which each transform turns."""
        cosines: Floats = (self.rotation.trace(axis1=1, axis2=2) - 1) / 2
        angles: Floats = np.arccos(cosines.clip(-1, 1))
        return angles

    @property
    def is_identity(self) -> bool:
        """Whether none of the transforms moves anything at all."""
        return not self.translation.any() and bool((self.rotation == _NO_TURN).all())

    @property
    def middle(self) -> "Transform":
        """The transform halfway through these."""
        return self[len(self) // 2] if len(self) > 1 else self

    def __len__(self) -> int:
        return len(self.rotation)

    def __getitem__(self, rows: Any) -> "Transform":
        return Transform(
            self.rotation[rows].reshape(-1, 3, 3), self.translation[rows].reshape(-1, 3)
        )

    def __matmul__(self, other: "Transform") -> "Transform":
        turned = (self.rotation @ other.translation[..., None])[..., 0]
        return Transform(self.rotation @ other.rotation, turned + self.translation)

    def inverse(self) -> "Transform":
        """Returns T_b_a for this T_a_b."""
        back = self.rotation.transpose(0, 2, 1)
        return Transform(back, -(back @ self.translation[..., None])[..., 0])

    def straightened(self) -> "Transform":
        """Removes the shear that rounding leaves, which would grow if a result were fed back."""
        gram = self.rotation.transpose(0, 2, 1) @ self.rotation
        return Transform(self.rotation @ (3 * _NO_TURN - gram) / 2, self.translation)

    def apply(self, points: Floats, places: Column | None = None) -> Floats:
        """Returns the (n, 3) points moved, in float64.

        Each point is moved by the transform at its place, or else by the first. A fractional place
        blends two neighbouring transforms, which must then be close to each other.
        """
        if points.dtype not in (np.float32, np.float64):
            points = points.astype(np.float64)
        fractions = None if places is None else places.astype(np.float32, copy=False)
        return kernels.move_points(points, self.matrices, fractions)

    def distance_to(self, other: "Transform") -> Floats:
        """Returns how far apart the two put a point at the typical range, at most."""
        shifts = np.linalg.norm(self.translation - other.translation, axis=1)
        return np.asarray(shifts + TYPICAL_RANGE * (self.inverse() @ other).angles)

    def is_near(self, other: "Transform") -> bool:
        """Returns whether a sensor with this pose, and then that one, has stood still."""
        shift = math.dist(self.translation[0], other.translation[0])
        cosine = (float((self.rotation[0] * other.rotation[0]).sum()) - 1) / 2
        return shift <= STILL and cosine >= math.cos(STILL / TYPICAL_RANGE)


def interpolate(times: Ints, poses: Floats, wanted: Ints) -> Floats:
    """Returns the poses at the wanted times, between or beyond two or more ascending `times`."""
    before = times[1:-1].searchsorted(wanted)
    start = times.take(before)
    share = ((wanted - start) / (times[1:].take(before) - start))[:, None]
    a, b = poses.take(before, axis=0), poses[1:].take(before, axis=0)
    cosine: Floats = np.add.reduce(a[:, 3:] * b[:, 3:], axis=1, keepdims=True)
    angle = np.maximum(np.arccos(np.abs(cosine).clip(max=1)), SMALLEST_ANGLE)
    # At a sample these weights are exactly 0 and 1, whichever neighbour has arrived by then.
    shares = np.array([1 - share, share])
    weights = shares.repeat(7, axis=2)
    weights[..., 3:] = np.sin(shares * angle) / np.sin(angle)
    weights[1, :, 3:] *= np.copysign(1, cosine)  # Of the two ways round, this is the shorter.
    between: Floats = weights[0] * a + weights[1] * b
    return between


def step_between(a: Pose, b: Pose) -> float:
    """Returns the size of the step between two poses of one link. A radian counts as a metre.

    Either frame of a link may be the one that moves. Seen from the other, a small turn looks like
    a long way, so the distance is the shorter of the two views.
    """
    cosine = abs(a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6])
    angle = 2 * math.acos(min(cosine, 1.0))
    distance = math.dist(a[:3], b[:3])
    if distance > 0 and angle > 0:
        distance = min(distance, math.dist(_position_in_child(a), _position_in_child(b)))
    return distance + angle


def level_of(pose: Pose) -> tuple[float, float, float]:
    """Returns the height and the two sines of the tilt, which a planar motion leaves alone."""
    _, _, z, qx, qy, qz, qw = pose
    return z, 2 * (qx * qz - qy * qw), 2 * (qy * qz + qx * qw)


def _position_in_child(pose: Pose) -> tuple[float, float, float]:
    """Returns the pose's translation, turned back by its rotation."""
    x, y, z, qx, qy, qz, qw = pose
    cx = 2 * (qz * y - qy * z)
    cy = 2 * (qx * z - qz * x)
    cz = 2 * (qy * x - qx * y)
    return (
        x + qw * cx + qz * cy - qy * cz,
        y + qw * cy + qx * cz - qz * cx,
        z + qw * cz + qy * cx - qx * cy,
    )
