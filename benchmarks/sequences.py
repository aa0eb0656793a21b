"""The real sequences that the map is judged on, as frames, poses and messages."""

import bz2
import gzip
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import common
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation.simulator import START, pose_values
from pcsimp_ros.io import files
from pcsimp_ros.io.files.folders import cloud_files
from pcsimp_ros.io.messages import CLOUD, SCAN, Entry, message_values
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.poses.trajectory import PATH, Trajectory
from pcsimp_ros.poses.trajectory_file import read_trajectory
from pcsimp_ros.poses.transform import Transform

CARMEN_NO_RETURN = 80.0
SCANS_BETWEEN_PATHS = 100


class Sequence(NamedTuple):
    """A folder of frames and their trajectory."""

    folder: Path
    paths: list[Path]
    trajectory: Trajectory

    @classmethod
    def named(cls, name: str) -> "Sequence":
        """Opens a folder of the data."""
        folder = common.data(f"sequences/{name}")
        return cls(folder, cloud_files(folder / "frames"), read_trajectory(folder / "poses.tum"))

    def frames(self) -> list[tuple[PointCloud, Transform]]:
        """Returns each frame with its pose. There must be one pose for each."""
        poses = Transform.from_poses(self.trajectory.poses)
        return [(files.read(path), poses[number]) for number, path in enumerate(self.paths)]

    def messages(self) -> Iterator[Entry]:
        """Yields each frame as a driver would send it, after its pose as odometry."""
        stamps, poses, _ = self.trajectory
        stamps = START + stamps - stamps[0]
        for path, stamp, pose in zip(self.paths, stamps.tolist(), poses, strict=True):
            odometry = {"header": Header(stamp, "odom").values(), "child_frame_id": "lidar"}
            yield "/odom", ODOMETRY, stamp, odometry | {"pose": {"pose": pose_values(pose)}}
            table = files.read(path)
            xyz, columns = table.xyz.astype(np.float32), standard_attributes(table)
            frame = PointCloud.from_xyz(xyz, columns, header=Header(stamp, "lidar"))
            yield "/points", CLOUD, stamp, message_values(frame)


class CarmenScan(NamedTuple):
    """A FLASER line of a CARMEN log."""

    ranges: Floats
    pose: Floats
    seconds: float


def _carmen_scans(lines: Iterable[str]) -> Iterator[CarmenScan]:
    for words in (line.split() for line in lines if line.startswith("FLASER")):
        end = 2 + int(words[1])
        x, y, yaw = map(float, words[end : end + 3])
        pose = np.array([x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        yield CarmenScan(np.array(words[2:end], np.float32), pose, float(words[end + 6]))


def carmen(name: str) -> tuple[list[CarmenScan], dict[int, Floats]]:
    """Returns the raw scans in order of time, and SLAM's pose for those that it kept."""
    with bz2.open(common.data(f"sequences/carmen/{name}-raw.clf.bz2"), "rt") as lines:
        raw = sorted(_carmen_scans(lines), key=lambda scan: scan.seconds)
    # The two logs have different clocks, so scans are matched by their ranges.
    numbers = {scan.ranges.round(2).tobytes(): number for number, scan in enumerate(raw)}
    with gzip.open(common.data(f"sequences/carmen/{name}-corrected.log.gz"), "rt") as lines:
        keyed = ((scan.ranges.round(2).tobytes(), scan.pose) for scan in _carmen_scans(lines))
        return raw, {numbers[key]: pose for key, pose in keyed if key in numbers}


def beam_angles(count: int) -> Floats:
    """Returns the angles of a CARMEN scan's beams."""
    return np.radians(-90 + np.arange(count) * 180 / (count - count % 2))


def carmen_messages(raw: list[CarmenScan], corrected: dict[int, Floats]) -> Iterator[Entry]:
    """Yields the scans and the wheel odometry, and now and then SLAM's route so far."""
    route: list[dict[str, Any]] = []
    for number, scan in enumerate(raw):
        stamp = START + round((scan.seconds - raw[0].seconds) * SECOND)
        odometry = {"header": Header(stamp, "odom").values(), "child_frame_id": "laser"}
        yield "/odom", ODOMETRY, stamp, odometry | {"pose": {"pose": pose_values(scan.pose)}}
        angles = beam_angles(len(scan.ranges))
        values = {
            "header": Header(stamp, "laser").values(),
            "angle_min": angles[0],
            "angle_max": angles[-1],
            "angle_increment": angles[1] - angles[0],
            "range_max": CARMEN_NO_RETURN,
            "ranges": scan.ranges,
        }
        yield "/scan", SCAN, stamp, values
        header = Header(stamp, "map").values()
        if number in corrected:
            route.append({"header": header, "pose": pose_values(corrected[number])})
        if (len(raw) - 1 - number) % SCANS_BETWEEN_PATHS == 0:
            yield "/path", PATH, stamp, {"header": header, "poses": route.copy()}
