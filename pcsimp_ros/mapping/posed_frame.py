"""A frame whose poses are known, ready to enter the map."""

from dataclasses import dataclass
from enum import Enum

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.sweeps import Motion
from pcsimp_ros.mapping.waiting import Sensor
from pcsimp_ros.poses.transform import Transform


class PoseKind(Enum):
    """What the given poses are, and so how far they can be trusted."""

    FINAL = 0
    """They are SLAM's own, or the user has said that the sensor does not move."""
    ODOMETRY = 1
    """They come from odometry, which SLAM may correct from time to time."""
    NONE = 2
    """Nothing says whether the robot moves."""


@dataclass(frozen=True)
class PosedFrame:
    """All transforms are as tf gives them, before any refinement."""

    cloud: PointCloud
    sensor: Sensor
    motion: Motion
    sensor_poses: Transform | None
    """T_map_sensor at the motion's stamps, or at one of them. It is None if it is not known."""
    kind: PoseKind
    correction: Transform | None = None
    """T_map_odom, if the poses are odometry that SLAM corrects."""
    has_jumped: bool = False
    """Whether the odometry itself has jumped since the sensor's last frame."""
    is_in_slam_frame: bool = False
    """Whether the map's tf frame is one that SLAM or a localiser keeps true."""
    mount: Transform | None = None
    """T_base_sensor, where the base is the frame whose poses a corrected trajectory gives."""
    passes: Bools | None = None
    """Which points pass the filters, if any are on. The rays of the others still vote."""

    @property
    def middle(self) -> int:
        """The stamp of the sweep's middle, at which the sensor has `sensor_pose`."""
        return int(self.motion.stamps[len(self.motion.stamps) // 2])

    @property
    def sensor_pose(self) -> Transform:
        """The pose of the sensor, or else of the cloud's frame, in the middle of the sweep."""
        poses = self.sensor_poses or self.motion.poses
        return poses[len(poses) // 2]

    def local_points(self) -> Floats:
        """Returns the points in the sensor's own frame."""
        if self.sensor_poses is self.motion.poses:
            return self.cloud.xyz
        poses = self.motion.poses
        return (self.sensor_pose.inverse() @ poses[len(poses) // 2]).apply(self.cloud.xyz)
