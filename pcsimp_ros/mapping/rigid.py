"""Rigid transforms, one or many at once. `T_a_b` takes points in frame b to frame a."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats


@dataclass(frozen=True)
class Rigid:
    rotation: Floats
    """(n, 3, 3)"""
    translation: Floats
    """(n, 3)"""

    @classmethod
    def identity(cls) -> "Rigid":
        return cls(np.eye(3)[None], np.zeros((1, 3)))

    @classmethod
    def from_poses(cls, poses: Floats) -> "Rigid":
        """From (n, 7): x, y, z and a quaternion x, y, z, w of any length."""
        x, y, z, w = poses[:, 3:].T / np.sqrt(np.square(poses[:, 3:]).sum(axis=1) / 2)
        rotation = np.array(
            [
                [1 - y * y - z * z, x * y - z * w, x * z + y * w],
                [x * y + z * w, 1 - x * x - z * z, y * z - x * w],
                [x * z - y * w, y * z + x * w, 1 - x * x - y * y],
            ]
        )
        return cls(rotation.transpose(2, 0, 1), poses[:, :3])

    def __matmul__(self, other: "Rigid") -> "Rigid":
        return Rigid(self.rotation @ other.rotation, self.apply(other.translation))

    def inverse(self) -> "Rigid":
        back = self.rotation.transpose(0, 2, 1)
        return Rigid(back, -(back @ self.translation[..., None])[..., 0])

    def apply(self, points: Floats) -> Floats:
        """Moves (n, 3) points, each by its own transform or all by the only one, in float64."""
        x, y, z = points.T.astype(np.float64, order="C")
        r, t = self.rotation, self.translation
        moved = [r[:, a, 0] * x + r[:, a, 1] * y + r[:, a, 2] * z + t[:, a] for a in range(3)]
        return np.stack(moved, axis=1)


def interpolate(times: Floats, poses: Floats, wanted: Floats) -> Floats:
    """Poses at the wanted times, which lie within the two or more ascending `times`."""
    after = np.clip(np.searchsorted(times, wanted), 1, len(times) - 1)
    share = ((wanted - times[after - 1]) / (times[after] - times[after - 1]))[:, None]
    a, b = poses[after - 1], poses[after]
    cosine = (a[:, 3:] * b[:, 3:]).sum(axis=1, keepdims=True)
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-6)
    towards = np.where(cosine < 0, -b[:, 3:], b[:, 3:])
    # At a sample these weights are exactly 0 and 1, whichever neighbour has arrived by then.
    before, beyond = np.sin(np.stack([1 - share, share]) * angle) / np.sin(angle)
    turn = before * a[:, 3:] + beyond * towards
    return np.hstack([(1 - share) * a[:, :3] + share * b[:, :3], turn])
