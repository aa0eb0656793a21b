"""A frame whose poses are known, ready to enter the map."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.sweeps import Motion
from pcsimp_ros.poses.transform import Transform


class PoseKind(Enum):
    """What the given poses are, and so how far they can be trusted."""

    FINAL = auto()
    """They are SLAM's own or a file's, or the user has said that the sensor does not move."""
    SPATIAL = auto()
    """They are odometry with six degrees of freedom."""
    PLANAR = auto()
    """They are odometry within a plane, which is what wheels give."""
    NONE = auto()
    """Nothing says whether the robot moves."""


@dataclass(frozen=True)
class Body:
    """Where the parts of the robot are on its base, as T_base_part by their tf frames."""

    base: str = ""
    sensor: str = ""
    mount: Transform = field(default_factory=Transform.identity)
    bolted: dict[str, Transform] = field(default_factory=dict)
    """The parts that do not move, and whose poses a trajectory may give."""


@dataclass(frozen=True)
class PosedFrame:
    """All transforms are as they were given. Poses are in the odometry's frame."""

    frame: Frame
    motion: Motion
    sensor_poses: Transform | None
    """The sensor's poses at the motion's stamps. It is None if they are not known."""
    kind: PoseKind
    world: str
    odometry_frame: str = ""
    correction: Transform | None = None
    """T_world_odom, if SLAM corrects the odometry."""
    restart: int = 0
    """The stamp at which the odometry last started again."""
    false_starts: int = 0
    body: Body = field(default_factory=Body)
    box_from_cloud: Transform | None = None

    def at_stamp(self, offsets: Transform) -> tuple[int, Transform]:
        """Returns the knot's time that is nearest to the frame's stamp, and the moved viewpoint."""
        knot = int(abs(self.motion.stamps - self.frame.stamp).argmin())
        poses = self.sensor_poses or self.motion.poses
        return int(self.motion.stamps[knot]), offsets[knot % len(offsets)] @ poses[
            knot % len(poses)
        ]

    @property
    def middle(self) -> int:
        """The stamp of the sweep's middle."""
        return int(self.motion.stamps[len(self.motion.stamps) // 2])

    @cached_property
    def viewpoint(self) -> Transform:
        """The pose of the sensor, or else of the cloud's frame, in the middle of the sweep."""
        return (self.sensor_poses or self.motion.poses).middle

    @cached_property
    def base_pose(self) -> Transform:
        """The pose of the robot's base at that time."""
        return self.viewpoint @ self.body.mount.inverse()
