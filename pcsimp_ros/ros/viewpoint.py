"""Gives RViz two tf frames with known names, whatever the robot's own are called.

`pcsimp_world` stands still, and is RViz's fixed frame. `pcsimp_focus` rides on the robot, or lies
amid a map that has none, and RViz's camera follows it.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from pcsimp_ros.cloud.rewriting import fits_float32
from pcsimp_ros.io.point_cloud2 import read_cloud
from pcsimp_ros.poses.buffer import TF, PoseBuffer
from pcsimp_ros.poses.link import LATEST, NoPoseError
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.rig import Rig
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.static_links import StaticLink, StaticLinks, in_namespace
from pcsimp_ros.settings import DEFAULT_SETTINGS

WORLD, FOCUS = "pcsimp_world", "pcsimp_focus"
PERIOD = 0.2
"""Seconds between looks at the frames."""
TF_DEPTH = 100


class ViewpointNode(Node):  # type: ignore[misc]
    """It learns the frames from the reduced `points`, the `map` and tf."""

    def __init__(self, undo: ExitStack) -> None:
        super().__init__("pcsimp_viewpoint")
        self._world_frame = in_namespace(self, WORLD)
        self._focus_frame = in_namespace(self, FOCUS)
        self._links = StaticLinks(self, undo)
        self._poses = PoseBuffer()
        self._rig = Rig(self._poses, DEFAULT_SETTINGS)
        self._points_frame = ""
        self._amid_map: StaticLink | None = None
        self._world: StaticLink | None = None
        self._points = self.create_subscription(
            PointCloud2, "points", self._on_points, qos_profile_sensor_data
        )
        self.create_subscription(PointCloud2, "map", self._on_map, qos.profile(1, latched=True))
        tf, latched = message_class(TF), qos.profile(TF_DEPTH, latched=True)
        self.create_subscription(tf, "/tf", partial(self._on_tf, static=False), TF_DEPTH)
        self.create_subscription(tf, "/tf_static", partial(self._on_tf, static=True), latched)
        self.create_timer(PERIOD, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _on_points(self, message: Any) -> None:
        """One frame is enough, and further ones might have to cross a poor link."""
        self._points_frame = frame_name(message.header.frame_id)
        self.destroy_subscription(self._points)
        self._tick()

    def _on_map(self, message: Any) -> None:
        frame = frame_name(message.header.frame_id)
        is_known = self._amid_map is not None and self._amid_map.parent == frame
        if message.width and not is_known:
            middle = np.median(read_cloud(message).xyz, axis=0)
            self._amid_map = StaticLink.at(frame, middle.tolist())

    def _on_tf(self, message: Any, *, static: bool) -> None:
        own = self._world_frame, self._focus_frame
        message.transforms = [link for link in message.transforms if link.child_frame_id not in own]
        self._poses.add_transforms(message, static=static)

    def _tick(self) -> None:
        world = self._find_world()
        if not world:
            return
        robot = self._find_robot(world)
        if self._world is None or self._world.parent != world:
            self._world = self._near(robot or world, world)
        focus = StaticLink(robot) if robot else self._amid_map or StaticLink(world)
        self._links.update({self._world_frame: self._world, self._focus_frame: focus})

    def _find_world(self) -> str:
        """Returns the world that tf has the points in, unless it cannot place the map there."""
        map_frame = self._amid_map.parent if self._amid_map else ""
        if not self._points_frame:
            return map_frame
        world = self._rig.best_chain(self._points_frame, 0).world
        return map_frame if map_frame and map_frame not in self._poses.routes_from(world) else world

    def _find_robot(self, world: str) -> str | None:
        """Returns a frame on the robot that tf links to the world, if there is one."""
        robot = self._rig.sensor_of(self._points_frame or world)
        if robot == world and robot != self._points_frame:
            return None
        return robot if robot in self._poses.routes_from(world) else None

    def _near(self, robot: str, world: str) -> StaticLink:
        """Returns the world's own origin, unless the robot is too far from it for float32."""
        try:
            position = self._poses.lookup(world, robot, LATEST).translation[0]
        except NoPoseError:
            return StaticLink(world)
        if fits_float32(position):
            return StaticLink(world)
        return StaticLink.at(world, np.round(position).tolist())
