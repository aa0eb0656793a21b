"""The route. Each stored point belongs to one of its anchors, and moves when that is corrected.

Points and poses are held in local coordinates: those of the odometry, as registration has refined
it. They never change. Each anchor has a correction, T_map_local, and SLAM rewrites only those.
"""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.frames.frame import Sensor
from pcsimp_ros.poses.transform import Transform

RESUMED = 0
"""This anchor stands for a saved map's points. Their route is not known, so it has no pose."""
NOTABLE = 0.25
"""Metres. What was derived from the map is renewed once corrections have moved it this far."""
LONG_ROUTE = 50_000
"""Past this many anchors, ever more frames share one, so that memory stays nearly level."""
_POSE = "f8", (3, 4)
_RECORD = np.dtype([("base", *_POSE), ("sensor", *_POSE), ("first", "i8"), ("last", "i8")])


class Anchors:
    """A new anchor starts whenever the robot, or the sensor that started the last, has moved."""

    def __init__(self) -> None:
        self._records = np.zeros(1, _RECORD)
        self._corrections = Transform.identity().matrices
        self._records["base"] = self._records["sensor"] = self._corrections
        self._count = 1
        self._is_corrected = False
        self._last_notable = self._corrections[:0]
        self._sensor: Sensor | None = None
        self._frames = 0
        """How many frames the last anchor has."""

    def __len__(self) -> int:
        return self._count

    @property
    def corrections(self) -> Transform:
        """T_map_local of each anchor."""
        return Transform.from_matrices(self.matrices)

    @property
    def matrices(self) -> Floats:
        """The corrections as an array, whose rows no later call changes."""
        return self._corrections[: self._count]

    @property
    def base_poses(self) -> Transform:
        """T_local_base of each anchor."""
        return Transform.from_matrices(self._records["base"][: self._count])

    @property
    def sensor_poses(self) -> Transform:
        """T_local_sensor of the sensor that started each anchor."""
        return Transform.from_matrices(self._records["sensor"][: self._count])

    @property
    def stays(self) -> Ints:
        """When the robot arrived at each anchor, and when it was last there."""
        records = self._records[: self._count]
        return np.stack([records["first"], records["last"]], axis=1)

    def to_map(self, xyz: Floats, anchors: Ints | int) -> Floats:
        """Returns where points of these anchors, or all of one, lie in the map."""
        if not self._is_corrected:
            return xyz
        if isinstance(anchors, int):
            return self.corrections[anchors].apply(xyz)
        return corrected(self.corrections, xyz, anchors)

    def note(
        self, stamp: int, sensor: Sensor, pose: Transform, base: Transform, correction: Transform
    ) -> int:
        """Records the local poses of a frame's sensor and base, and returns the frame's anchor."""
        last = self._count - 1
        self._frames += 1
        if self._sensor and self._frames <= (self._count // LONG_ROUTE) ** 2:
            return last
        then, now = (self.sensor_poses, pose) if sensor == self._sensor else (self.base_poses, base)
        if self._sensor and (self.corrections[last] @ then[last]).is_near(correction @ now):
            self._records["last"][last] = stamp
            return last
        if self._count == len(self._records):
            self._records = np.concatenate([self._records, self._records])
            self._corrections = np.concatenate([self._corrections, self._corrections])
        self._records[self._count] = base.matrices[0], pose.matrices[0], stamp, stamp
        self._corrections[self._count] = correction.matrices[0]
        self._is_corrected |= not correction.is_identity
        self._count += 1
        self._sensor, self._frames = sensor, 0
        return last + 1

    def close(self) -> None:
        """Makes the next frame start an anchor, wherever it is."""
        self._sensor = None

    def correct(self, corrections: Transform) -> Transform | None:
        """Replaces every correction. Once they add up to notable motions, returns those."""
        before = np.concatenate([self._last_notable, self.matrices[len(self._last_notable) :]])
        self._corrections = self._corrections.copy()
        self._corrections[: self._count] = corrections.straightened().matrices
        self._is_corrected = True
        earlier, poses = Transform.from_matrices(before), self.sensor_poses
        is_notable = (earlier @ poses).distance_to(corrections @ poses).max() > NOTABLE
        self._last_notable = self.matrices if is_notable else before
        return corrections @ earlier.inverse() if is_notable else None


def sparing_resumed(corrections: Transform, anchors: Anchors) -> Transform:
    """Returns new corrections with the saved map's as it is, since that is in the right place."""
    return Transform.joined([anchors.corrections[RESUMED], corrections[RESUMED + 1 :]])


def corrected(corrections: Transform, xyz: Floats, anchors: Ints) -> Floats:
    """Returns local points, each moved by the correction of its anchor."""
    first = int(anchors.min(initial=len(corrections) - 1))
    return corrections[first : int(anchors.max(initial=first)) + 1].apply(xyz, anchors - first)
