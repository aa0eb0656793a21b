"""The topics on which the map is published. A new one is a row of `_makers` and its method."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.grid.occupancy import occupancy_grid
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.io.occupancy import UNKNOWN, Grid, grid_values
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.settings import Settings

MAP_TOPIC = "~/map"

Maker = Callable[[MapState, PointCloud, Settings], dict[str, Any]]


class MapTopics:
    """All are transient local. All but the map itself are made only for a subscriber."""

    def __init__(self, node: Node, undo: ExitStack) -> None:
        self._log = node.get_logger()
        self._markers = TreeMarkers()
        self._local_origin = np.zeros(3)
        self._local_origin_of: tuple[str, int] | None = None
        """The frame and the generation of the map for which that origin was chosen."""
        self._makers: dict[str, tuple[Any, Maker]] = {
            MAP_TOPIC: (PointCloud2, lambda _, cloud, __: message_values(cloud)),
            "~/map/local": (PointCloud2, self._local_map),
            "~/grid": (OccupancyGrid, _grid),
            "~/map_clusters": (MarkerArray, self._clusters),
        }
        self._publishers = {
            topic: qos.advertise(node, kind, topic, qos.profile(1, latched=True), undo)
            for topic, (kind, _) in self._makers.items()
        }
        self._versions = dict.fromkeys(self._makers, 0)

    def behind(self, version: int) -> list[str]:
        """Returns the topics that should have this version of the map, and do not."""
        return [
            topic
            for topic, publisher in self._publishers.items()
            if version != self._versions[topic]
            and (topic == MAP_TOPIC or publisher.get_subscription_count())
        ]

    def publish(self, state: MapState, snapshot: PointCloud, settings: Settings) -> None:
        """Brings those topics up to date."""
        cloud = state.lined_up(snapshot)
        for topic in self.behind(state.version):
            kind, make = self._makers[topic]
            self._versions[topic] = state.version
            self._publishers[topic].publish(fill(kind(), make(state, cloud, settings)))

    def _clusters(self, _: MapState, cloud: PointCloud, settings: Settings) -> dict[str, Any]:
        whole = settings.changed(points=None, ratio=1, max_gap=None)
        return self._markers.values(
            pipeline.reduce(cloud, whole).result.tree, cloud.header, settings
        )

    def _local_map(self, state: MapState, cloud: PointCloud, _: Settings) -> dict[str, Any]:
        """RViz draws only float32, which is too coarse far from the origin, as in UTM."""
        header = cloud.header._replace(frame_id=f"{cloud.header.frame_id}_local")
        this_map = header.frame_id, state.generation
        if self._local_origin_of != this_map and len(cloud):
            # RViz's camera starts at the origin, so that lies amid the points. It then stays put.
            self._local_origin = np.round(np.median(cloud.xyz, axis=0))
            self._local_origin_of = this_map
            self._log.info(f"the origin of {header.frame_id!r} is {self._local_origin.tolist()}")
        xyz = (cloud.xyz - self._local_origin if len(cloud) else cloud.xyz).astype(np.float32)
        others = cloud.others()
        return message_values(PointCloud.from_xyz(xyz, others, header=header))


def _grid(state: MapState, cloud: PointCloud, settings: Settings) -> dict[str, Any]:
    if not len(cloud):
        cells = np.full((1, 1), UNKNOWN, np.int8)
        return grid_values(Grid(cells, settings.grid_resolution, (0.0, 0.0), cloud.header))
    return grid_values(occupancy_grid(state.points, cloud.header, state.live_from_saved, settings))
