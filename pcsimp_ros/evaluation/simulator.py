"""Simulated sensors in the simulated street. They give clouds and the values of ROS messages."""

import cmath
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.evaluation.scene import Solid, car, cast, person
from pcsimp_ros.io.messages import CLOUD, SCAN, Entry, message_values
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.poses.transform import Transform

FRAME = "simulated_lidar"
WORLD = "simulated_world"
START = 1_700_000_000 * SECOND
START_X = 12
Route = Callable[[float], Floats]
"""Gives the sensor's x, y, z and quaternion at a time in seconds."""

WEAVE_AMPLITUDE = 1.5
WEAVE_LENGTH = 15
"""The car's sideways position is the amplitude times the sine of x over this length."""
DEMO_SPEED = 8
DRIFT_TURN = math.radians(1)
DRIFT_STRETCH = 1.02
"""Drifting odometry turns by that much a second, and makes every way this much longer."""
TRIPOD_HEIGHT = 1.2
NOD_ANGLE = math.radians(40)
NOD_PERIOD = 4

SPINNING_ELEVATIONS = -25, 5
SPINNING_REACH = 80
SPINNING_NOISE = 0.02
SPINNING_RATE = 10
ROLLING_SECTORS = 24
"""A rolling sweep is cast from this many poses."""

LMS100_BEAMS = 541
LMS100_HALF_FIELD = 135
LMS100_STEP = 0.5
LMS100_RANGES = 0.5, 20.0
LMS100_NOISE = 0.012
LMS100_RATE = 50
"""Odometry is recorded at this rate too."""


def driving(speed: float, height: float = 1.8) -> Route:
    """Returns the route of a car that drives down the street, weaving a little."""

    def pose(seconds: float) -> Floats:
        x = START_X + speed * seconds
        y = WEAVE_AMPLITUDE * math.sin(x / WEAVE_LENGTH)
        yaw = math.atan(WEAVE_AMPLITUDE / WEAVE_LENGTH * math.cos(x / WEAVE_LENGTH))
        return np.array([x, y, height, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])

    return pose


def drifting(route: Route) -> Route:
    """Returns a level route as odometry reports it, which veers off and overstates the way."""

    def pose(seconds: float) -> Floats:
        x, y, z, _, _, half_sine, half_cosine = route(seconds)
        error = DRIFT_TURN * seconds
        way = complex(x - START_X, y) * DRIFT_STRETCH * cmath.exp(1j * error / 2)
        half_yaw = math.atan2(half_sine, half_cosine) + error / 2
        return np.array(
            [START_X + way.real, way.imag, z, 0, 0, math.sin(half_yaw), math.cos(half_yaw)]
        )

    return pose


def traffic_at(seconds: float) -> list[Solid]:
    """Returns an oncoming car, a car that overtakes, and a person who crosses the street."""
    return [
        *car(START_X + 45 - 9 * seconds, y=-2.6),
        *car(START_X - 8 + 13 * seconds, y=2.9),
        person(START_X + 38, y=-3 + 1.4 * seconds),
    ]


def nodding(seconds: float) -> Floats:
    """Returns the pose of a scanner that tilts up and down on a tripod."""
    pitch = NOD_ANGLE * math.sin(2 * math.pi * seconds / NOD_PERIOD)
    return np.array([START_X, 0, TRIPOD_HEIGHT, 0, math.sin(pitch / 2), 0, math.cos(pitch / 2)])


def _header(seconds: float, frame_id: str) -> Header:
    return Header(START + round(seconds * SECOND), frame_id)


def _random_at(seconds: float) -> np.random.Generator:
    """Returns a generator that is seeded with the millisecond, so that a frame can be repeated."""
    return np.random.default_rng(round(seconds * 1000))


def spinning_frame(
    route: Route,
    seconds: float,
    beams: int = 64,
    columns: int = 1920,
    *,
    traffic: Iterable[Solid] = (),
    is_rolling: bool = False,
) -> PointCloud:
    """Returns a sweep of a spinning LiDAR. A rolling one takes its time, and has the field `t`."""
    rng = _random_at(seconds)
    azimuth = (np.arange(columns)[:, None] + rng.random()) * 2 * np.pi / columns
    elevation = np.radians(np.linspace(*SPINNING_ELEVATIONS, beams))
    level = np.cos(elevation)
    components = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    directions = np.stack(np.broadcast_arrays(*components), axis=2)

    sectors, solids = ROLLING_SECTORS if is_rolling else 1, list(traffic)
    ranges, brightness, delays = np.zeros((3, columns, beams))
    for number, sector in enumerate(np.array_split(np.arange(columns), sectors)):
        delays[sector] = delay = number / sectors / SPINNING_RATE
        pose = Transform.from_poses(route(seconds + delay)[None])
        rays = directions[sector] @ pose.rotation[0].T
        ranges[sector], brightness[sector] = cast(pose.translation[0], rays, SPINNING_REACH, solids)

    noise = rng.normal(0, SPINNING_NOISE, ranges.shape)
    ranges = np.where(np.isfinite(ranges), ranges + noise, np.nan)
    xyz = (directions * ranges[..., None]).reshape(-1, 3).astype(np.float32)
    fields: Columns = {"intensity": brightness.reshape(-1).astype(np.float32)}
    if is_rolling:
        fields["t"] = (delays.reshape(-1) * SECOND).astype(np.uint32)
    return PointCloud.from_xyz(xyz, fields, header=_header(seconds, FRAME))


def lms100_scan(route: Route, seconds: float) -> dict[str, Any]:
    """Returns the values of a SICK LMS100's LaserScan. The scanner turns from beam to beam."""
    angles = np.radians(np.linspace(-LMS100_HALF_FIELD, LMS100_HALF_FIELD, LMS100_BEAMS))
    beam_period = LMS100_STEP / 360 / LMS100_RATE
    times = seconds + beam_period * np.arange(LMS100_BEAMS)
    poses = Transform.from_poses(np.array([route(time) for time in times]))
    level = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=1)
    directions = (poses.rotation @ level[..., None]).reshape(-1, 1, 3)
    ranges, brightness = cast(poses.translation[LMS100_BEAMS // 2], directions, LMS100_RANGES[1])
    noise = _random_at(seconds).normal(0, LMS100_NOISE, LMS100_BEAMS)
    return {
        "header": _header(seconds, FRAME).values(),
        "angle_min": float(angles[0]),
        "angle_max": float(angles[-1]),
        "angle_increment": math.radians(LMS100_STEP),
        "time_increment": beam_period,
        "scan_time": 1 / LMS100_RATE,
        "range_min": LMS100_RANGES[0],
        "range_max": LMS100_RANGES[1],
        "ranges": np.where(np.isfinite(ranges[:, 0]), ranges[:, 0] + noise, 0).astype(np.float32),
        "intensities": brightness[:, 0].astype(np.float32),
    }


def pose_values(pose: Floats) -> dict[str, Any]:
    """Returns the values of a Pose message, given a position and a quaternion."""
    values = pose.tolist()
    return {
        "position": dict(zip("xyz", values[:3], strict=True)),
        "orientation": dict(zip("xyzw", values[3:], strict=True)),
    }


def odometry(route: Route, seconds: float) -> dict[str, Any]:
    """Returns the values of an Odometry message with the sensor's pose on this route."""
    header = _header(seconds, WORLD).values()
    pose = {"pose": pose_values(route(seconds))}
    return {"header": header, "child_frame_id": FRAME, "pose": pose}


def recording(sensor: str, duration: float, *, is_ideal: bool = True) -> Iterator[Entry]:
    """Yields the messages of the `spinning` LiDAR on a drive, or of the `lms100` on its tripod.

    Unless the drive is ideal, it has traffic, rolling sweeps and odometry that drifts.
    """
    route = driving(DEMO_SPEED) if sensor == "spinning" else nodding
    reported = route if is_ideal or sensor != "spinning" else drifting(route)
    steps = round(duration * LMS100_RATE)
    for step in range(steps + 1):
        seconds = step / LMS100_RATE
        time = _header(seconds, "").stamp
        yield "/simulated/odom", ODOMETRY, time, odometry(reported, seconds)
        if step < steps and sensor == "lms100":
            yield "/simulated/scan", SCAN, time, lms100_scan(route, seconds)
        elif step < steps and step % (LMS100_RATE // SPINNING_RATE) == 0:
            traffic = () if is_ideal else traffic_at(seconds)
            frame = spinning_frame(route, seconds, traffic=traffic, is_rolling=not is_ideal)
            yield "/simulated/points", CLOUD, time, message_values(frame) | {"is_dense": False}
