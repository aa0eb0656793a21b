"""Recordings of one drive down the simulated street, with the tf trees of ordinary robots.

An entry is a topic, a type, a record time and the message's values.
"""

from functools import cache

import numpy as np
from numpy.linalg import inv
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.poses.buffer import ODOMETRY, TF
from pcsimp_ros.poses.trajectory import PATH
from support import messages

SPEED = 4


def matrix(x=0.0, y=0.0, z=0.0, yaw=0.0):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", yaw).as_matrix()
    pose[:3, 3] = x, y, z
    return pose


MOUNT = matrix(0.4, 0, 1.8)


def moved(pose, xyz):
    return xyz @ pose[:3, :3].T + pose[:3, 3]


def ticks(start, end, rate=10):
    return np.arange(round(start * rate), round(end * rate) + 1) / rate


def stamp(seconds):
    return 0 if seconds is None else simulator.START + round(seconds * 1e9)


def sensor_pose(seconds):
    x, y, z, *turn = simulator.driving(SPEED)(seconds)
    return matrix(x, y, z, Rotation.from_quat(turn).as_rotvec()[2])


def base_pose(seconds):
    return sensor_pose(seconds) @ inv(MOUNT)


@cache
def view(seconds):
    xyz = simulator.spinning_frame(simulator.driving(SPEED), seconds, 16, 240).xyz
    return xyz[np.isfinite(xyz[:, 0])]


def parts(pose):
    turn = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    return dict(zip("xyz", pose[:3, 3].tolist(), strict=True)), dict(zip("xyzw", turn, strict=True))


def link(seconds, parent, child, pose, topic="/tf", stamped=...):
    translation, rotation = parts(pose)
    entry = {
        "header": messages.header(stamp(seconds if stamped is ... else stamped), parent),
        "child_frame_id": child,
        "transform": {"translation": translation, "rotation": rotation},
    }
    return topic, TF, stamp(seconds), {"transforms": [entry]}


def links(parent, child, pose_at, times):
    return [link(t, parent, child, pose_at(t)) for t in times]


def mount(child="lidar"):
    return [link(0, "base_link", child, MOUNT, "/tf_static")]


def odometry(times=None, frame="odom"):
    return links(frame, "base_link", base_pose, ticks(0, 3.2, 50) if times is None else times)


def odometry_topic(topic="/odom"):
    def entry(t):
        position, orientation = parts(base_pose(t))
        pose = {"pose": {"position": position, "orientation": orientation}}
        header = messages.header(stamp(t), "odom")
        return (
            topic,
            ODOMETRY,
            stamp(t),
            {"header": header, "child_frame_id": "base_link", "pose": pose},
        )

    return [entry(t) for t in ticks(0, 3.2, 50)]


def wheel(lag=0.0):
    return [
        link(t, "base_link", "wheel", matrix(0, 0.3, 0, 9 * t), stamped=t - lag)
        for t in ticks(0, 3.2, 20)
    ]


def cloud(seconds, xyz, frame="lidar", stamped=...):
    at = stamp(seconds if stamped is ... else stamped)
    return "/points", CLOUD, stamp(seconds + 0.01), messages.cloud(xyz, stamp=at, frame_id=frame)


def clouds(times=None):
    return [cloud(t, view(t)) for t in (ticks(0, 3) if times is None else times)]


def path(pose_at, seconds, frame="map"):
    def entry(t):
        position, orientation = parts(pose_at(t))
        pose = {"position": position, "orientation": orientation}
        return {"header": messages.header(stamp(t), frame), "pose": pose}

    values = {"header": messages.header(stamp(seconds), frame)}
    return (
        "/path",
        PATH,
        stamp(seconds + 0.05),
        values | {"poses": list(map(entry, ticks(0, seconds, 5)))},
    )


def gimbal():
    turn = links("base_link", "gimbal", lambda t: MOUNT @ matrix(yaw=2 * t), ticks(0, 3.2, 50))
    turned = [cloud(t, moved(matrix(yaw=-2 * t), view(t))) for t in ticks(0, 3)]
    return [link(0, "gimbal", "lidar", matrix(), "/tf_static"), *turn, *turned]


def _inverted(child):
    return links("lidar", child, lambda t: inv(sensor_pose(t)), ticks(0, 3))


def _sick():
    return links("map", "lidar", lambda _: matrix(), ticks(0, 3.2))


def _late_slam():
    shift = matrix(3, -2, 0, 0.4)
    own = links("odom", "base_link", lambda t: inv(shift) @ base_pose(t), ticks(0, 3.2, 50))
    return own + links("map", "odom", lambda _: shift, ticks(2, 3.2, 20))


def _wild_pose():
    def pose(t):
        return matrix(300) if t == 1.5 else base_pose(t)

    return links("odom", "base_link", pose, ticks(0, 3.2, 50))


def _layers():
    entries = [entry for n in range(48) for entry in mount(f"layer_{n}")]
    return entries + [
        cloud(t, view(t)[n::48], f"layer_{n}") for t in ticks(0, 3, 2) for n in range(48)
    ]


def _registered():
    entries = links("camera_init", "body", sensor_pose, ticks(0, 3))
    return entries + [cloud(t, moved(sensor_pose(t), view(t)), "camera_init") for t in ticks(0, 3)]


def _keyframes():
    times = [0, 0.3, 2.9]
    return mount() + odometry(times) + clouds(times)


def _without(start, end):
    return [t for t in ticks(0, 3.2, 50) if not start < t < end]


# The entries, the map's frame, and how many frames have no pose.
ROBOTS = {
    "plain": (lambda: mount() + odometry() + clouds(), "odom", 0),
    "odometry frame of any name": (
        lambda: mount() + odometry(frame="start") + clouds(),
        "start",
        0,
    ),
    "inverted link": (lambda: _inverted("odom_lidar") + clouds(), "odom_lidar", 0),
    "wheel, and odometry on a topic": (
        lambda: mount() + wheel() + odometry_topic() + clouds(),
        "odom",
        0,
    ),
    "gimbal, and odometry on a topic": (lambda: gimbal() + odometry_topic("/ekf/out"), "odom", 0),
    "gimbal, and late odometry": (lambda: gimbal() + odometry(ticks(1.5, 3.2, 50)), "odom", 15),
    "SICK's own link": (lambda: mount() + odometry() + _sick() + clouds(), "odom", 0),
    "SICK's own link, and an inverted one": (
        lambda: _sick() + _inverted("odom_lidar") + clouds(),
        "odom_lidar",
        0,
    ),
    "SICK's own link, and SLAM": (lambda: mount() + _late_slam() + _sick() + clouds(), "map", 0),
    "late SLAM": (lambda: mount() + _late_slam() + clouds(), "map", 0),
    "outage": (lambda: mount() + odometry(_without(1.2, 2)) + clouds(), "odom", 7),
    "wild pose": (lambda: mount() + _wild_pose() + clouds(), "odom", 0),
    "keyframes": (_keyframes, "odom", 0),
    "slow clock on a wheel": (
        lambda: mount() + odometry() + wheel() + wheel(2) + clouds(),
        "odom",
        0,
    ),
    "mount stamped 0": (
        lambda: (
            [link(t, "base_link", "lidar", MOUNT, stamped=None) for t in ticks(0, 3)]
            + odometry()
            + clouds()
        ),
        "odom",
        0,
    ),
    "clouds stamped 0": (
        lambda: (
            mount()
            + odometry([1, 2, 2.9])
            + [cloud(t + 0.45, view(t), stamped=None) for t in (1, 2, 2.9)]
        ),
        "odom",
        0,
    ),
    "48 frame ids": (lambda: odometry() + _layers(), "odom", 0),
    "clouds in the world frame": (_registered, "camera_init", 0),
}


def recording(name):
    return sorted(ROBOTS[name][0](), key=lambda entry: entry[2])


def assert_true(xyz, reach=25):
    """The map lies on the street's surfaces, and holds what the sensor saw at the end."""
    assert (scene.distance_to_surfaces(xyz) > 0.08).mean() < 0.002
    seen = view(2.9)[np.linalg.norm(view(2.9), axis=1) < reach]
    assert (cKDTree(xyz).query(moved(sensor_pose(2.9), seen))[0] < 0.5).mean() > 0.95
