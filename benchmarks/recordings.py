"""Bags that the map benchmarks make for themselves."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import common
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.writer import write_values
from pcsimp_ros.io.messages import CLOUD, Entry, message_values
from pcsimp_ros.poses.buffer import ODOMETRY

T_CAMERA_LIDAR = np.array(
    [
        [4.276802e-04, -9.999673e-01, -8.084491e-03, -1.198459e-02],
        [-7.210623e-03, 8.081198e-03, -9.999413e-01, -5.403984e-02],
        [9.999738e-01, 4.859485e-04, -7.206943e-03, -2.921968e-01],
        [0, 0, 0, 1],
    ]
)
"""The calibration of KITTI's sequence 00."""


def record(path: Path, entries: Iterable[Entry]) -> Path:
    write_values(path, entries)
    return path


def kitti() -> Iterator[Entry]:
    cameras = np.loadtxt(common.data("frames/kitti_00/poses_00.txt"), max_rows=6).reshape(6, 3, 4)
    for step, (name, camera) in enumerate(zip(common.KITTI, cameras, strict=True)):
        pose = np.linalg.inv(T_CAMERA_LIDAR) @ np.vstack([camera, [0, 0, 0, 1]]) @ T_CAMERA_LIDAR
        values = np.append(pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat())
        header = Header(simulator.START + step * 10**8, "velodyne")
        odometry = simulator.odometry(lambda _, values=values: values, step / 10)
        odometry |= {"header": Header(header.stamp, "odom").values(), "child_frame_id": "velodyne"}
        yield "/odom", ODOMETRY, header.stamp, odometry
        frame = PointCloud(files.read(common.data(name)).records, header)
        yield "/points", CLOUD, header.stamp, message_values(frame)


def long_drive() -> Iterator[Entry]:
    """400 m, with a frame every two metres."""
    route = simulator.driving(10)
    for seconds in np.arange(200) / 5:
        frame = simulator.spinning_frame(route, seconds)
        yield "/odom", ODOMETRY, frame.header.stamp, simulator.odometry(route, seconds)
        yield "/points", CLOUD, frame.header.stamp, message_values(frame)
