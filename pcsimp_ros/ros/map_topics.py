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
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.grid.occupancy import grid_notes, occupancy_grid
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.io.occupancy import Levelling, grid_values, levelling_values
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.settings import Settings

MAP_TOPIC = "~/map"
TF = "tf2_msgs/msg/TFMessage"

Maker = Callable[[MapState, PointCloud, Settings], dict[str, Any]]


class MapTopics:
    """All are transient local, and are kept up to date even while they have no subscriber.

    DDS gives a new subscriber the last message before the node hears of it, and a program such as
    Nav2's map_saver takes the first that it gets.
    """

    def __init__(self, node: Node, undo: ExitStack) -> None:
        self._node = node
        self._log = node.get_logger()
        self._markers = TreeMarkers()
        self._local_origin = np.zeros(3)
        self._local_origin_of: tuple[str, int] | None = None
        """The frame and the generation of the map for which that origin was chosen."""
        self._levelling: Levelling | None = None
        self._levelling_of: tuple[str, int] | None = None
        self._grid_notes: list[str] = []
        self._static_tf: Any = None
        undo.callback(self._withdraw_levelling)
        self._makers: dict[str, tuple[Any, Maker]] = {
            MAP_TOPIC: (PointCloud2, lambda _, cloud, __: message_values(cloud)),
            "~/map/local": (PointCloud2, self._local_map),
            "~/grid": (OccupancyGrid, self._grid),
            "~/map_clusters": (MarkerArray, self._clusters),
        }
        self._publishers = {
            topic: qos.advertise(node, kind, topic, qos.profile(1, latched=True), undo)
            for topic, (kind, _) in self._makers.items()
        }
        self._versions = dict.fromkeys(self._makers, 0)

    def behind(self, version: int) -> list[str]:
        """Returns the topics that do not have this version of the map."""
        return [topic for topic, published in self._versions.items() if published != version]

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

    def _grid(self, state: MapState, cloud: PointCloud, settings: Settings) -> dict[str, Any]:
        this_map = cloud.header.frame_id, state.generation
        earlier = self._levelling if self._levelling_of == this_map else None
        motion, around = state.live_from_saved, state.position if state.contents else None
        grid = occupancy_grid(state.points, cloud.header, motion, settings, earlier, around)
        if grid.levelling and grid.levelling is not earlier:
            self._publish_levelling(grid.levelling, cloud.header.stamp)
        self._levelling, self._levelling_of = grid.levelling, this_map
        notes = grid_notes(grid, settings)
        for note in notes:
            if note not in self._grid_notes:
                self._log.info(note)
        self._grid_notes = notes
        return grid_values(grid)

    def _publish_levelling(self, levelling: Levelling, stamp: int) -> None:
        """The level frame is a leaf under the map's, so no frame of the robot gets a new parent."""
        try:
            kind = message_class(TF)
        except MissingPackageError:
            return  # The note in the log has the command that publishes it.
        if self._static_tf is None:
            self._static_tf = self._node.create_publisher(
                kind, "/tf_static", qos.profile(1, latched=True)
            )
        self._static_tf.publish(fill(kind(), levelling_values(levelling, stamp)))

    def _withdraw_levelling(self) -> None:
        if self._static_tf is not None:
            self._node.destroy_publisher(self._static_tf)
