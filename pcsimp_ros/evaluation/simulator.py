"""Simulated sensors in the simulated street. They give the values of ROS messages."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation.scene import cast
from pcsimp_ros.io.frame import CLOUD, SCAN, Frame, Header
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.poses.transform import Transform

FRAME = "simulated_lidar"
WORLD = "simulated_world"
START = 1_700_000_000 * 10**9
Route = Callable[[float], Floats]
"""From seconds to the sensor's x, y, z and quaternion."""


def driving(speed: float, height: float = 1.8) -> Route:
    """Down the street, weaving a little."""

    def pose(seconds: float) -> Floats:
        x = 12 + speed * seconds
        yaw = math.atan(0.1 * math.cos(x / 15))
        y = 1.5 * math.sin(x / 15)
        return np.array([x, y, height, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])

    return pose


def nodding(seconds: float) -> Floats:
    """On a tripod, tilting 40 degrees up and down every four seconds."""
    pitch = math.radians(40) * math.sin(seconds * math.pi / 2)
    return np.array([12, 0, 1.2, 0, math.sin(pitch / 2), 0, math.cos(pitch / 2)])


def _header(seconds: float, frame_id: str) -> Header:
    return Header(START + round(seconds * 1e9), frame_id)


def spinning_frame(route: Route, seconds: float, beams: int = 64, columns: int = 1920) -> Frame:
    """Beams from 25 degrees down to 5 up, reaching 80 m with 2 cm of noise, at one instant."""
    rng = np.random.default_rng(round(seconds * 1000))
    azimuth = (np.arange(columns)[:, None] + rng.random()) * 2 * np.pi / columns
    elevation = np.radians(np.linspace(-25, 5, beams))
    level = np.cos(elevation)
    parts = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    directions = np.stack(np.broadcast_arrays(*parts), axis=2)
    pose = Transform.from_poses(route(seconds)[None])
    ranges, brightness = cast(pose.translation[0], directions @ pose.rotation[0].T, 80)
    ranges = np.where(np.isfinite(ranges), ranges + rng.normal(0, 0.02, ranges.shape), np.nan)
    records = np.empty(ranges.size, [(name, "<f4") for name in ("x", "y", "z", "intensity")])
    records["x"], records["y"], records["z"] = (directions * ranges[..., None]).reshape(-1, 3).T
    records["intensity"] = brightness.reshape(-1)
    return Frame.from_records(_header(seconds, FRAME), records)


def lms100_scan(route: Route, seconds: float) -> dict[str, Any]:
    """270 degrees in steps of 0.5 at 50 Hz, to 20 m, with 12 mm of noise. It turns beam by beam."""
    angles, period = np.radians(np.linspace(-135, 135, 541)), 0.02 / 720
    poses = Transform.from_poses(np.array([route(seconds + beam * period) for beam in range(541)]))
    level = np.stack([np.cos(angles), np.sin(angles), np.zeros(541)], axis=1)
    directions = (poses.rotation @ level[..., None]).reshape(541, 1, 3)
    ranges, brightness = cast(poses.translation[270], directions, 20)
    noise = np.random.default_rng(round(seconds * 1000)).normal(0, 0.012, 541)
    return {
        "header": _header(seconds, FRAME).values(),
        "angle_min": float(angles[0]),
        "angle_max": float(angles[-1]),
        "angle_increment": math.radians(0.5),
        "time_increment": period,
        "scan_time": 0.02,
        "range_min": 0.5,
        "range_max": 20.0,
        "ranges": np.where(np.isfinite(ranges[:, 0]), ranges[:, 0] + noise, 0).astype(np.float32),
        "intensities": brightness[:, 0].astype(np.float32),
    }


def odometry(route: Route, seconds: float) -> dict[str, Any]:
    values = route(seconds).tolist()
    pose = {
        "position": dict(zip("xyz", values[:3], strict=True)),
        "orientation": dict(zip("xyzw", values[3:], strict=True)),
    }
    header = _header(seconds, WORLD).values()
    return {"header": header, "child_frame_id": FRAME, "pose": {"pose": pose}}


def recording(sensor: str, duration: float) -> Iterator[tuple[str, str, int, dict[str, Any]]]:
    """Topic, type, time and values: `spinning` on a drive, or `lms100` on its nodding tripod."""
    route = driving(8) if sensor == "spinning" else nodding
    steps = round(duration * 50)
    for step in range(steps + 1):
        seconds, time = step / 50, _header(step / 50, "").stamp
        yield "/simulated/odom", ODOMETRY, time, odometry(route, seconds)
        if step < steps and sensor == "lms100":
            yield "/simulated/scan", SCAN, time, lms100_scan(route, seconds)
        elif step < steps and step % 5 == 0:
            cloud = spinning_frame(route, seconds).values() | {"is_dense": False}
            yield "/simulated/points", CLOUD, time, cloud
