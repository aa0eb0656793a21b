"""The topics on which the map is published. A new one is a row of `_makers` and its method."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.grid.occupancy import grid_notes, occupancy_grid
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.io.occupancy import Levelling, grid_values
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.local_map import LOCAL_MAP_TOPIC, LocalMap
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.ros.static_links import StaticLink, StaticLinks
from pcsimp_ros.settings import Settings

MAP_TOPIC = "~/map"

Maker = Callable[[MapState, PointCloud, Settings], dict[str, Any]]


class MapTopics:
    """All are transient local, and are kept up to date even while they have no subscriber.

    DDS gives a new subscriber the last message before the node hears of it, and a program such as
    Nav2's map_saver takes the first that it gets.
    """

    def __init__(self, node: Node, undo: ExitStack) -> None:
        self._log = node.get_logger()
        self._markers = TreeMarkers()
        self._links = StaticLinks(node, undo)
        self._local = LocalMap(node, self._links, "_local")
        self._levelling: Levelling | None = None
        self._levelling_of: tuple[str, int] | None = None
        self._grid_notes: list[str] = []
        self._makers: dict[str, tuple[Any, Maker]] = {
            MAP_TOPIC: (PointCloud2, lambda _, cloud, __: message_values(cloud)),
            LOCAL_MAP_TOPIC: (PointCloud2, self._local_map),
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

    def _local_map(self, _: MapState, cloud: PointCloud, __: Settings) -> dict[str, Any]:
        return message_values(self._local.of(cloud))

    def _grid(self, state: MapState, cloud: PointCloud, settings: Settings) -> dict[str, Any]:
        this_map = cloud.header.frame_id, state.generation
        earlier = self._levelling if self._levelling_of == this_map else None
        motion, around = state.live_from_saved, state.position if state.contents else None
        grid = occupancy_grid(state.points, cloud.header, motion, settings, earlier, around)
        if level := grid.levelling:
            link = StaticLink(level.map_frame, tuple(level.pose.values()))
            self._links.update({level.child_frame: link})
        self._levelling, self._levelling_of = grid.levelling, this_map
        notes = grid_notes(grid, settings)
        for note in notes:
            if note not in self._grid_notes:
                self._log.info(note)
        self._grid_notes = notes
        return grid_values(grid)
