"""Follows SLAM, which speaks through its correction on tf, or through a corrected trajectory."""

from collections.abc import Callable

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.mapping.route.anchors import Anchors, sparing_resumed
from pcsimp_ros.mapping.route.jumps import LARGE_JUMP, SLIGHT_JUMP, Glimpse, JumpJudge
from pcsimp_ros.mapping.route.paths import corrections_along
from pcsimp_ros.mapping.route.tracker import Tracker
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.transform import Transform

PAUSE_BETWEEN_MOVES = 2 * SECOND
"""Renewing a full map takes a while, so all but large jumps wait this long after the last move."""


class SlamFollower:
    """Its methods return the anchors' new corrections, or None if those stay as they are."""

    def __init__(self, anchors: Anchors, tracker: Tracker, on_note: Callable[[str], None]) -> None:
        self._anchors = anchors
        self._tracker = tracker
        self._on_note = on_note
        self.judge = JumpJudge(anchors)
        self.pending: Trajectory | None = None
        """The newest trajectory, until the whole of it has been followed."""
        self.path_frame: str | None = None
        """The frame that a trajectory has put the map in."""
        self._last_move = 0

    def is_path_due(self, frame: PosedFrame) -> bool:
        """Returns whether to follow the trajectory now. It must never undo a later jump."""
        if self.pending is None or self.pending.end > frame.frame.stamp:
            return False
        return self._has_paused(frame) or self._step(frame) > SLIGHT_JUMP

    def follow_path(self, latest: PosedFrame) -> Transform | None:
        """Puts the route up to this frame on the newest trajectory."""
        path, tracker = self.pending, self._tracker
        if path is None:
            return None
        if path.end <= latest.frame.stamp:
            self.pending = None
        pose_frame = frame_name(latest.frame.settings.pose_frame)
        corrections = corrections_along(path, self._anchors, latest.body, pose_frame)
        if corrections is None:
            return None
        self.path_frame, self._last_move = path.frame or latest.world, latest.middle
        if path.frame == latest.odometry_frame:
            self.path_frame = latest.world
            corrections = sparing_resumed(tracker.given @ corrections, self._anchors)
        tracker.slam = corrections[-1]
        return corrections

    def follow_tf(
        self, frame: PosedFrame, now: Glimpse, earlier: Glimpse | None, *, is_registered: bool
    ) -> Transform | None:
        """Heeds the correction that has come with a frame."""
        tracker, given, step = self._tracker, frame.correction, self._step(frame)
        if given is None or not step:
            return None
        gap = _distance(frame, given, tracker.map_from_odometry)
        if gap <= SLIGHT_JUMP and not is_registered:
            tracker.agree_with(given)
            return None
        is_left_to_path = self.path_frame and (self.path_frame != frame.world or step < SLIGHT_JUMP)
        if is_left_to_path or (is_registered and gap <= LARGE_JUMP):
            tracker.given = given
            return None
        if gap <= LARGE_JUMP and not self._has_paused(frame):
            return None
        jump = given @ tracker.map_from_odometry.inverse()
        cause, corrections = self.judge.explain(jump, tracker.slam, now, earlier)
        self._on_note(f"the pose jumped by {gap:.1f} m, which is taken as {cause.value}")
        self._last_move = frame.middle
        tracker.agree_with(given)
        return corrections

    def _has_paused(self, frame: PosedFrame) -> bool:
        return abs(frame.middle - self._last_move) >= PAUSE_BETWEEN_MOVES or frame.middle == 0

    def _step(self, frame: PosedFrame) -> float:
        given, heeded = frame.correction, self._tracker.given
        if given is None or (given.matrices == heeded.matrices).all():
            return 0.0
        return _distance(frame, given, heeded)


def _distance(frame: PosedFrame, one: Transform, other: Transform) -> float:
    """Returns how far apart two transforms from the odometry's frame put the frame's sensor."""
    return float((one @ frame.viewpoint).distance_to(other @ frame.viewpoint)[0])
