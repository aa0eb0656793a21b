"""Simulated drives with the troubles of real ones, and measures of their maps."""

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.io.messages import CLOUD, message_values
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.poses.trajectory import PATH
from pcsimp_ros.poses.transform import Transform
from support import messages, robots

ROUTE = simulator.driving(8)
DRIFTING = simulator.drifting(ROUTE)
BEAMS, COLUMNS = 32, 480


def sweep(seconds, route=ROUTE, **details):
    return simulator.spinning_frame(route, seconds, BEAMS, COLUMNS, **details)


def seen(frame, pose):
    xyz = frame.xyz[np.isfinite(frame.xyz[:, 0])]
    return Transform.from_poses(pose[None]).apply(xyz)


def odometry(route, seconds):
    ticks = robots.ticks(0, seconds + 0.2, 50)
    return [("/odom", ODOMETRY, robots.stamp(t), simulator.odometry(route, t)) for t in ticks]


def frames(clouds):
    return [("/points", CLOUD, cloud.header.stamp + 1, message_values(cloud)) for cloud in clouds]


def path(route, seconds, frame="map"):
    poses = [
        {"header": messages.header(robots.stamp(t), frame), "pose": simulator.pose_values(route(t))}
        for t in robots.ticks(0, seconds, 2)
    ]
    values = {"header": messages.header(robots.stamp(seconds), frame), "poses": poses}
    return "/path", PATH, robots.stamp(seconds + 0.1), values


def in_order(*lists):
    return sorted((entry for entries in lists for entry in entries), key=lambda entry: entry[2])


def off(xyz):
    """The share of points that lie on no surface, given the simulated range noise."""
    return (scene.distance_to_surfaces(xyz) > 0.08).mean()


def held(xyz, wanted):
    return (cKDTree(xyz).query(wanted)[0] < 0.3).mean()
