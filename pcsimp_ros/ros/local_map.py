"""Makes `~/map/local`, which is the map as RViz can draw it."""

import math

import numpy as np
from rclpy.node import Node

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.rewriting import FLOAT32_REACH, fits_float32
from pcsimp_ros.ros.static_links import StaticLink, StaticLinks, in_namespace

LOCAL_MAP_TOPIC = "~/map/local"
HEIGHT_PERCENTILES = 1, 99
"""RViz spreads its colours between a field's extremes, so strays are held to these."""
MOST_SAMPLED = 20_000
FARTHEST_FROM_ORIGIN = FLOAT32_REACH / 100
"""Metres. A map whose middle is farther than this from its local origin gets a new one."""


class LocalMap:
    """RViz draws only float32, so a map that is far out, as in UTM, gets a frame of its own."""

    def __init__(self, node: Node, links: StaticLinks, suffix: str) -> None:
        """That frame has the map frame's name and `suffix`, in the node's namespace."""
        self._node = node
        self._links = links
        self._suffix = suffix
        self._origin = np.full(3, math.inf)

    def of(self, cloud: PointCloud) -> PointCloud:
        """Returns the map in float32, with the field `height` to colour it by."""
        xyz, header = cloud.xyz, cloud.header
        sample = xyz[:: len(xyz) // MOST_SAMPLED + 1]
        bounds = np.percentile(sample[:, 2], HEIGHT_PERCENTILES) if len(xyz) else (0, 0)
        height = np.clip(xyz[:, 2], *bounds).astype(np.float32)
        if not fits_float32(xyz):
            frame = in_namespace(self._node, header.frame_id + self._suffix)
            self._keep_origin_near(np.median(sample, axis=0), frame)
            self._links.update({frame: StaticLink.at(header.frame_id, self._origin.tolist())})
            xyz = xyz - self._origin
            header = header._replace(frame_id=frame)
        fields = {**cloud.others(), "height": height}
        return PointCloud.from_xyz(xyz.astype(np.float32), fields, header=header)

    def _keep_origin_near(self, middle: Floats, frame: str) -> None:
        if math.dist(middle, self._origin) > FARTHEST_FROM_ORIGIN:
            self._origin = np.round(middle)
            self._node.get_logger().info(f"the origin of {frame!r} is {self._origin.tolist()}")
