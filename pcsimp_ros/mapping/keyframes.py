"""The sensor's route. Each stored point belongs to one of its poses, and moves when that does."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.poses.link import STILL_ANGLE, STILL_DISTANCE
from pcsimp_ros.poses.transform import Transform

RESUMED = 0
"""This keyframe stands for a saved map's points. Their route is not known, so it has no pose."""
MOST_KEYFRAMES = 100_000
"""Past this many, each two neighbours become one."""
_RECORD = np.dtype([("pose", "f8", (3, 4)), ("first", "i8"), ("last", "i8"), ("travel", "f8")])
_FIRST_CAPACITY = 1024


class Keyframes:
    """A new keyframe starts whenever the sensor has moved at all."""

    def __init__(self) -> None:
        self._records = np.zeros(_FIRST_CAPACITY, _RECORD)
        self._records["pose"][RESUMED] = Transform.identity().matrices
        self._count = 1

    def __len__(self) -> int:
        return self._count

    @property
    def poses(self) -> Transform:
        """T_map_sensor of each keyframe."""
        return Transform.from_matrices(self._records["pose"][: self._count])

    @property
    def first_stamps(self) -> Ints:
        """When the sensor arrived at each keyframe."""
        return self._records["first"][: self._count]

    @property
    def last_stamps(self) -> Ints:
        """When the sensor was last at each keyframe."""
        return self._records["last"][: self._count]

    @property
    def travel(self) -> Floats:
        """How far the sensor had travelled at each keyframe. A radian counts as a metre."""
        return self._records["travel"][: self._count]

    def note(self, stamp: int, pose: Transform) -> int:
        """Records a frame's pose, and returns its keyframe."""
        last = self._count - 1
        motion = self.poses[last].inverse() @ pose
        distance, angle = float(np.linalg.norm(motion.translation)), float(motion.angles[0])
        if last != RESUMED and distance <= STILL_DISTANCE and angle <= STILL_ANGLE:
            self._records["last"][last] = stamp
            return last
        if self._count == len(self._records):
            self._records = np.concatenate([self._records, np.zeros_like(self._records)])
        travel = 0.0 if last == RESUMED else self.travel[last] + distance + angle
        self._records[self._count] = pose.matrices[0], stamp, stamp, travel
        self._count += 1
        return last + 1

    def move(self, motions: Transform) -> None:
        """Moves each keyframe by its own motion."""
        moved = (motions @ self.poses).straightened().matrices
        self._records["pose"][1 : self._count] = moved[1:]

    def halve(self) -> Ints:
        """Merges neighbouring keyframes, and returns the new number of each old one."""
        numbers = (np.arange(self._count) + 1) // 2
        self._records = self._records[np.append(RESUMED, np.arange(1, self._count, 2))]
        self._count = len(self._records)
        return numbers
