"""Gives a front end the poses of a trajectory file, as the frames reach them."""

import numpy as np

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.poses.link import LONGEST_INTERPOLATION
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.poses.trajectory import Trajectory


class PoseFile:
    """One row for each frame pairs by order. Otherwise the times say which poses a frame has."""

    def __init__(self, trajectory: Trajectory, frames: int, front_end: FrontEnd) -> None:
        self.is_paired = len(trajectory.poses) == frames
        if trajectory.stamps is None and not self.is_paired:
            raise InputError(
                f"the trajectory has {len(trajectory.poses):,} poses and no times, but there are "
                f"{frames:,} frames; give one pose for each frame, or a TUM file"
            )
        self._trajectory = trajectory
        self._poses = front_end.poses
        self._world = front_end.rig.named_world or USUAL_WORLD
        self._next = 0

    def play(self, frame: Frame, number: int | None) -> None:
        """Gives the poses that a frame needs. `number` counts the frames that the rows are for."""
        stamps = self._trajectory.stamps
        if self.is_paired and number is not None:
            self._give(number, self._time_within(frame, number))
        elif stamps is not None and not self.is_paired:
            end = int(np.searchsorted(stamps, frame.stamp + LONGEST_INTERPOLATION)) + 1
            for row in range(self._next, min(end, len(stamps))):
                self._give(row, int(stamps[row]))
            self._next = max(self._next, end)

    def _time_within(self, frame: Frame, row: int) -> int:
        """A row's own time may be that of the recording, and then tells the sweep's end."""
        stamps = self._trajectory.stamps
        if stamps is None or frame.sweep is None or abs(stamps[row] - frame.stamp) > SECOND:
            return frame.stamp
        lead = np.clip(
            stamps[row] - frame.stamp, min(frame.sweep.first, 0), max(frame.sweep.last, 0)
        )
        return frame.stamp + int(lead)

    def _give(self, row: int, stamp: int) -> None:
        pose = tuple(self._trajectory.poses[row].tolist())
        self._poses.add_file_pose(Header(stamp, self._world), pose)
