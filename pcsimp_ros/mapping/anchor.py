"""Chooses the map's frame when the user has not."""

from pcsimp_ros.mapping.poses import NoPoseError, PoseBuffer

SETTLE = 1.0
"""Seconds that the tf tree gets to complete, since its top usually comes last."""
_FIXED = ("map", "world", "odom", "earth")


def is_fixed(poses: PoseBuffer, frame: str) -> bool:
    """Whether a frame belongs to the world: by its name, or because the robot moves within it."""
    return frame.rpartition("/")[2] in _FIXED or poses.carries_motion(frame)


def choose_frame(poses: PoseBuffer, sensor: str, stamp: int, *, settled: bool) -> tuple[str, bool]:
    """The frame, and whether it is known to stay put while the robot moves."""
    above = poses.ancestors(sensor, stamp)
    for frame, _ in above:
        if frame.rpartition("/")[2] == "map":
            return frame, True
    if not settled:
        raise NoPoseError("the tf tree is still forming")
    top, moving = above[-1]
    if moving or is_fixed(poses, top):
        return top, True
    if top == sensor:
        raise NoPoseError(
            f"nothing gives the pose of {sensor!r} ({poses.known()}); publish tf or set "
            f"pose_topic, or, if {sensor!r} does not move, make it the map's frame"
        )
    return top, False
