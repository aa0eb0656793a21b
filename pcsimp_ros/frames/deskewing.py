"""Looks up how the sensor moved while it measured a frame."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.mapping.map_frame import MapFrame
from pcsimp_ros.mapping.sweeps import Timing, knot_places, motion_of
from pcsimp_ros.mapping.waiting import WaitingFrame
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import NoPoseError
from pcsimp_ros.poses.names import is_world_name
from pcsimp_ros.poses.transform import Transform

if TYPE_CHECKING:
    from pcsimp_ros.mapping.deskew import TimingJudge


class Deskewed(NamedTuple):
    """What places a frame's points in the target frame as that was at the frame's stamp."""

    target_from_cloud: Transform
    places: Floats | None
    fixed_frame: str
    target_from_fixed: Transform
    has_odometry: bool


class Deskewer:
    """Serves all the sensors of one flow of frames."""

    def __init__(self, poses: PoseBuffer, fixed_frame: MapFrame) -> None:
        self._poses = poses
        self._fixed_frame = fixed_frame
        self._judges: dict[str, TimingJudge] = {}

    def locate(self, waiting: WaitingFrame, target: str) -> Deskewed:
        """Returns the frame's poses, or raises NoPoseError."""
        cloud, (topic, own) = waiting.cloud, waiting.sensor
        self._fixed_frame.update(own, waiting.query())
        fixed = self._odometry_frame(own)
        at_stamp = self._poses.lookup(target, fixed, waiting.query())
        judge = self._judges.get(topic)
        motion = motion_of(waiting, judge.timing if judge else Timing.AS_GIVEN, self._poses, fixed)
        if cloud.scan and motion.is_bent and not (judge and judge.is_finished):
            self._judge_order_of_beams(waiting, fixed)
        has_odometry = not all(step.link.timeless for step in self._poses.route(fixed, own))
        places = knot_places(cloud, len(motion.poses))
        return Deskewed(at_stamp @ motion.poses, places, fixed, at_stamp, has_odometry)

    def _odometry_frame(self, own: str) -> str:
        """Returns the nearest world frame that moves. SLAM's corrections would bend a sweep."""
        has_moved = False
        for step in self._poses.route(self._fixed_frame.name, own):
            has_moved |= not step.link.timeless
            if has_moved and is_world_name(step.end):
                return step.end
        return self._fixed_frame.name

    def _judge_order_of_beams(self, waiting: WaitingFrame, fixed: str) -> None:
        """A scan's times follow from the order of its beams, which many drivers list backwards."""
        from pcsimp_ros.mapping.deskew import Candidate, TimingJudge  # These need SciPy.

        judge = self._judges.setdefault(waiting.sensor[0], TimingJudge(of_scans=True))
        returns = replace(waiting, cloud=valid_points(waiting.cloud))
        motions = {}
        for timing in Timing if len(returns.cloud) else ():
            with suppress(NoPoseError):
                motions[timing] = motion_of(returns, timing, self._poses, fixed)
        given = motions.get(Timing.AS_GIVEN)
        if given and judge.is_evidence(returns.cloud, given):
            judge.add(Candidate(returns.cloud, motions))


def with_times(cloud: PointCloud) -> tuple[PointCloud, str]:
    """Returns the cloud with its points' times, or else with the reason why it has none."""
    # Only the valid points' times are read, since a no-return may have any.
    rows = np.flatnonzero(is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor))
    if len(rows) < 2:
        return replace(cloud, times=None), ""
    if cloud.header.stamp == 0:
        return replace(cloud, times=None), "it is stamped 0"
    if cloud.scan:
        return cloud, "its scans have no time_increment" if cloud.times is None else ""
    try:
        known = point_times(cloud.take(rows))
    except UnusableTimesError as error:
        return cloud, str(error)
    if known is None:
        return cloud, "its points have no time field"
    times = np.full(len(cloud), known[0])
    times[rows] = known
    return replace(cloud, times=times), ""
