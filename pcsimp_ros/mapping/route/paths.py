"""Puts the anchors on a trajectory that SLAM has corrected."""

import numpy as np

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.frames.posed_frame import Body
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors, sparing_resumed
from pcsimp_ros.poses.link import LONGEST_INTERPOLATION
from pcsimp_ros.poses.motion import between, blend
from pcsimp_ros.poses.registration import sample_of
from pcsimp_ros.poses.trajectory import MOST_COMPARED, Trajectory, whose_poses
from pcsimp_ros.poses.transform import Transform

NEAR_A_FRAME = SECOND // 10


def corrections_along(
    trajectory: Trajectory, anchors: Anchors, body: Body, pose_frame: str
) -> Transform | None:
    """Returns the corrections that put the route on a trajectory, or None if it covers none.

    Between two of the trajectory's poses, the route keeps the shape that it has.
    """
    assert trajectory.stamps is not None
    times, places = np.unique(anchors.stays[RESUMED + 1 :], return_index=True)
    numbers = places // 2 + RESUMED + 1
    before, after, shares = between(times, trajectory.stamps)
    nearest = np.abs(times[np.stack([before, after])] - trajectory.stamps).min(axis=0)
    is_inside = (trajectory.stamps >= times[0]) & (trajectory.stamps <= times[-1])
    is_short = times[after] - times[before] <= LONGEST_INTERPOLATION
    before, after = numbers[before], numbers[after]
    rows = np.flatnonzero((nearest <= NEAR_A_FRAME) | (is_inside & (is_short | (before == after))))
    if not len(rows):
        return None

    def route_of(name: str, part: slice) -> Transform:
        own = rows[part]
        poses = anchors.base_poses if name in body.bolted else anchors.sensor_poses
        route = blend(poses[before[own]], poses[after[own]], shares[own])
        return route @ body.bolted[name] if name in body.bolted else route

    given = Transform.from_poses(trajectory.poses[rows])
    names = dict.fromkeys([body.base, *body.bolted, body.sensor])
    if pose_frame not in names:
        few = sample_of(len(rows), MOST_COMPARED)
        routes = {name: route_of(name, few) for name in names}
        pose_frame = whose_poses(given[few], routes, anchors.corrections[before[rows[0]]])
    known = given @ route_of(pose_frame, slice(None)).inverse()

    before, after, shares = between(trajectory.stamps[rows], anchors.stays[:, 0])
    poses = anchors.base_poses
    corrected = blend(known[before] @ poses, known[after] @ poses, shares)
    return sparing_resumed(corrected @ poses.inverse(), anchors)
