"""Keeps track of where the map has the robot, against where its given poses have it.

A given pose is in the odometry's frame. `offsets` takes it into local coordinates, and changes when
a frame is registered or the odometry starts again. `slam` takes it on into the map.
"""

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.poses.motion import scaled
from pcsimp_ros.poses.transform import Transform

SHORTEST_BASELINE = SECOND // 20
"""The velocity is measured between frames at least this far apart."""
LONGEST_PREDICTION = 3.0
"""The last motion is continued for at most this many times its own duration."""
GUESSES = 16


class Tracker:
    """Follows one robot."""

    def __init__(self) -> None:
        self.offsets = Transform.identity()
        """T_local_odom. With no odometry, there is one for each knot of the latest sweep."""
        self.slam = Transform.identity()
        """T_map_local, which a new anchor starts with."""
        self.given = Transform.identity()
        """T_world_odom, as tf gave it when it was last heeded."""
        self._odometry_frame: str | None = None
        self._restart = 0
        self._history: list[tuple[int, Transform]] = []
        """The last two stamps, and the base's local poses then."""

    @property
    def map_from_odometry(self) -> Transform:
        """Takes a given pose into the map."""
        return self.slam @ self.offsets.middle

    def begin(self, frame: PosedFrame) -> None:
        """Goes on to a frame. With no odometry, the robot is taken to keep its velocity."""
        self.offsets = self.offsets.middle
        if frame.odometry_frame != self._odometry_frame:
            given = frame.correction or Transform.identity()
            if self._odometry_frame is None:
                self.slam, self._restart = given, frame.restart
            else:
                self.offsets = (self.offsets @ self.given.inverse() @ given).straightened()
            self._odometry_frame, self.given = frame.odometry_frame, given
        has_moved = len(self._history) > 1 and not self.offsets.is_identity
        if frame.kind is PoseKind.NONE and has_moved:
            self.offsets = self._predicted(frame.motion.stamps) @ frame.base_pose.inverse()

    def offsets_after_restart(self, frame: PosedFrame) -> Transform | None:
        """If the odometry has started again, returns the offsets that may go on from before.

        The first continues the last motion briefly. After a pause, the others lie along its way.
        """
        has_restarted = frame.restart not in (0, self._restart)
        self._restart = frame.restart or self._restart
        if not (has_restarted and self._history):
            return None
        poses = self._predicted(np.array([frame.middle]))
        (earlier_stamp, earlier), (last_stamp, last) = self._history[0], self._history[-1]
        duration, pause = last_stamp - earlier_stamp, frame.middle - last_stamp
        if 0 < LONGEST_PREDICTION * duration < pause:
            way = scaled(earlier.inverse() @ last, np.linspace(0, pause / duration, GUESSES))
            poses = Transform.joined([poses, last @ way])
        return poses @ frame.base_pose.inverse()

    def adjust(self, motion: Transform) -> None:
        """Moves this frame and all later ones by a motion in the map."""
        self.offsets = (self.slam.inverse() @ motion @ self.slam @ self.offsets).straightened()

    def agree_with(self, given: Transform) -> None:
        """Places this frame and all later ones where SLAM's correction puts them."""
        self.slam, self.given = given @ self.offsets.middle.inverse(), given

    def end(self, frame: PosedFrame) -> None:
        """Records where the frame was finally placed."""
        if not (self._history and 0 < abs(frame.middle - self._history[-1][0]) < SHORTEST_BASELINE):
            pose = (self.offsets.middle @ frame.base_pose).straightened()
            self._history = [*self._history[-1:], (frame.middle, pose)]

    def _predicted(self, stamps: Ints) -> Transform:
        (earlier_stamp, earlier), (last_stamp, last) = self._history[0], self._history[-1]
        duration = last_stamp - earlier_stamp
        # Frames without usable stamps are taken to come at a steady rate.
        shares = (stamps - last_stamp) / duration if duration > 0 else np.ones(len(stamps))
        shares = np.clip(shares, -LONGEST_PREDICTION, LONGEST_PREDICTION)
        return last @ scaled(earlier.inverse() @ last, shares)
