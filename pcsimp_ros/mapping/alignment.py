"""Keeps track of how the map's own frame relates to the frame in which tf gives the poses.

The two start out the same. They part when registration corrects the odometry, and when SLAM makes
the poses jump, because the map must go on from where it has the robot until the jump is explained.
"""

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.mapping.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.poses.motion import scaled
from pcsimp_ros.poses.transform import Transform

TYPICAL_RANGE = 5.0
"""Poses are compared by where they put a point this far from the sensor."""
SLIGHT_JUMP = 0.15
"""Metres. A smaller correction is the localiser's noise, and no explanation is sought for it."""
LARGE_JUMP = 1.0
PAUSE_BETWEEN_EXPLANATIONS = 5 * SECOND
"""A jump between slight and large waits for this, since moving a full map takes a while."""
LONGEST_PREDICTION = 3.0
"""The last motion is continued for at most this many times its own duration."""
GUESSES = 16


class Alignment:
    """Holds `offset`, which takes a pose as tf gives it to the pose in the map's own frame."""

    def __init__(self) -> None:
        self.offset: Transform | None = None
        """This is None while the two frames are the same."""
        self._correction: Transform | None = None
        self._offset_before_jump: Transform | None = None
        self._has_jumped = False
        self._last_explained = 0
        self._history: list[tuple[int, Transform]] = []
        """The last two stamps, and the sensor's poses then in the map's own frame."""

    def aligned(self, poses: Transform) -> Transform:
        """Returns poses from tf in the map's own frame."""
        return self.offset @ poses if self.offset else poses

    def adjust(self, motion: Transform) -> None:
        """Moves this and all later frames within the map's own frame."""
        self.offset = (motion @ self.offset if self.offset else motion).straightened()

    def gap(self, frame: PosedFrame) -> float:
        """Returns how far the map's pose of the sensor is from the one that tf gives."""
        pose = frame.sensor_pose
        return float(pose.distance_to(self.aligned(pose), TYPICAL_RANGE)[0])

    def bridge_jumps(self, frame: PosedFrame, *, is_refined: bool) -> None:
        """Changes the offset so that the sensor goes on smoothly although its given pose jumped."""
        previous, self._correction = self._correction, frame.correction or self._correction
        pose = frame.sensor_pose
        if frame.has_jumped and self._history:
            self._offset_before_jump = self.offset
            expected = self._predicted(np.array([frame.middle]))
            if expected.distance_to(self.aligned(pose), TYPICAL_RANGE)[0] > LARGE_JUMP:
                self.offset = expected @ pose.inverse()
                self._has_jumped = True
        elif (
            previous
            and frame.correction
            and not np.array_equal(previous.matrices, frame.correction.matrices)
        ):
            undo = previous @ frame.correction.inverse()
            if is_refined or pose.distance_to(undo @ pose, TYPICAL_RANGE)[0] > SLIGHT_JUMP:
                self.offset = self.aligned(undo).straightened()
                self._has_jumped = True

    def guesses(self, stamp: int) -> Transform | None:
        """After a long pause, returns motions from the predicted pose to others on the same way.

        The first supposes that the robot stopped at once, and the last that it never did.
        """
        if len(self._history) < 2:
            return None
        (earlier_stamp, earlier), (last_stamp, last) = self._history
        duration = last_stamp - earlier_stamp
        if not 0 < LONGEST_PREDICTION * duration < stamp - last_stamp:
            return None
        shares = np.linspace(0, (stamp - last_stamp) / duration, GUESSES)
        poses = last @ scaled(earlier.inverse() @ last, shares)
        return poses @ self._predicted(np.array([stamp])).inverse()

    def unbridged(self) -> Transform:
        """Returns the motion that takes back the bridging of the latest jump, if it had any."""
        before = self._offset_before_jump or Transform.identity()
        return before @ self.aligned(Transform.identity()).inverse()

    def needs_explaining(self, frame: PosedFrame) -> bool:
        """Returns whether a jump has taken tf so far from the map that one of them must yield."""
        if not self._has_jumped:
            return False
        gap = self.gap(frame)
        self._has_jumped = gap > SLIGHT_JUMP
        has_paused = abs(frame.middle - self._last_explained) >= PAUSE_BETWEEN_EXPLANATIONS
        return gap > LARGE_JUMP or (self._has_jumped and has_paused)

    def settle(self, stamp: int, *, joins_frames: bool) -> None:
        """Notes that a jump is explained. With `joins_frames`, the map's frame is tf's again."""
        self._has_jumped = False
        self._last_explained = stamp
        if joins_frames and self.offset:
            self.follow(self.offset.inverse())
            self.offset = None

    def follow(self, motion: Transform) -> None:
        """Goes along with a motion of the latest part of the map."""
        self.adjust(motion)
        self._history = [(stamp, motion @ pose) for stamp, pose in self._history]

    def change_frame(self, carry: Transform) -> Transform:
        """Takes tf's poses in a new frame, and returns the motion that takes the map there."""
        motion = carry @ self.offset.inverse() if self.offset else carry
        self.follow(motion)
        self.offset = self._correction = None
        return motion

    def coast(self, frame: PosedFrame) -> Transform | None:
        """With no odometry, keeps the last velocity. Returns the offsets across the sweep."""
        if frame.kind is not PoseKind.NONE or self.offset is None or len(self._history) < 2:
            return self.offset
        offsets = self._predicted(frame.motion.stamps) @ frame.sensor_pose.inverse()
        self.offset = offsets[len(offsets) // 2]
        return offsets

    def note(self, stamp: int, sensor_pose: Transform) -> None:
        """Records where a frame was finally placed."""
        self._history = [*self._history[-1:], (stamp, sensor_pose.straightened())]

    def _predicted(self, stamps: Ints) -> Transform:
        (earlier_stamp, earlier), (last_stamp, last) = self._history[0], self._history[-1]
        duration = last_stamp - earlier_stamp
        # Frames without usable stamps are taken to come at a steady rate.
        shares = (stamps - last_stamp) / duration if duration > 0 else np.ones(len(stamps))
        shares = np.clip(shares, -LONGEST_PREDICTION, LONGEST_PREDICTION)
        return last @ scaled(earlier.inverse() @ last, shares)
