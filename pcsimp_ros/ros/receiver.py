"""The node on the operator's machine, which turns the compressed topics back into clouds."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.rewriting import narrowed
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.compressed import COMPRESSED, read_compressed
from pcsimp_ros.io.messages import message_values
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.link import publish
from pcsimp_ros.ros.local_map import LOCAL_MAP_TOPIC, LocalMap
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.ros.static_links import StaticLinks
from pcsimp_ros.settings import DEFAULT_SETTINGS
from pcsimp_ros.streaming import protocol
from pcsimp_ros.streaming.map_receiver import MapReceiver

FRAMES_TOPIC = "pcsimp/points/compressed"
MAP_TOPIC = "pcsimp/map/compressed"
FRAME_DEPTH = 50
MAP_DEPTH = 2000
PERIOD = 0.5
"""Seconds between publications of a map that is changing."""


class ReceiverNode(Node):  # type: ignore[misc]
    """It subscribes with best effort, so that a lost packet holds up nothing behind it."""

    def __init__(self, undo: ExitStack) -> None:
        super().__init__("pcsimp_receiver")
        self._health = Health(self.get_logger())
        self._map = MapReceiver()
        self._published_version = self._local_version = 0
        self._local = LocalMap(self, StaticLinks(self, undo), "_received")
        self._frames_in: Any = None
        self._frames_out = qos.advertise(
            self, PointCloud2, "~/points", qos.profile(FRAME_DEPTH), undo
        )
        self._map_out = qos.advertise(
            self, PointCloud2, "~/map", qos.profile(1, latched=True), undo
        )
        self._local_out = qos.advertise(
            self, PointCloud2, LOCAL_MAP_TOPIC, qos.profile(1, latched=True), undo
        )
        pieces = self._subscribe(MAP_TOPIC, self._on_piece, MAP_DEPTH)
        topic = f"{pieces.topic_name}/{protocol.REPORT_TOPIC}"
        self._reports = self.create_publisher(
            message_class(COMPRESSED), topic, qos_profile_sensor_data
        )
        self.create_timer(PERIOD, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.get_logger().info(f"listening on {pieces.topic_name}")

    def _subscribe(self, topic: str, receive: Callable[[Any], None], depth: int) -> Any:
        profile = qos.profile(depth)
        profile.reliability = ReliabilityPolicy.BEST_EFFORT
        return self.create_subscription(message_class(COMPRESSED), topic, receive, profile)

    def _on_frame(self, message: Any) -> None:
        with self._health.surviving("decoding a frame"):
            cloud = read_compressed(message, DEFAULT_SETTINGS.max_message_points)
            others = cloud.others()
            cloud = PointCloud.from_xyz(narrowed(cloud.xyz), others, header=cloud.header)
            self._frames_out.publish(fill(PointCloud2(), message_values(cloud)))

    def _on_piece(self, message: Any) -> None:
        with self._health.surviving("decoding a part of the map"):
            if message.format != protocol.MAP_FORMAT:
                raise InputError(f"its format is {message.format!r}; check the topic's name")
            if report := self._map.receive(bytes(message.compressed_data), Header.of(message)):
                publish(self._reports, Header(), report, 0, protocol.REPORT_FORMAT)

    def _tick(self) -> None:
        # Frames cross the link only while someone here wants them.
        is_wanted = self._frames_out.get_subscription_count() > 0
        if is_wanted and self._frames_in is None:
            self._frames_in = self._subscribe(FRAMES_TOPIC, self._on_frame, FRAME_DEPTH)
        elif not is_wanted and self._frames_in is not None:
            self.destroy_subscription(self._frames_in)
            self._frames_in = None
        joined = cache(self._map.cloud)  # The tiles are joined once, and only if that is needed.
        if self._map.version != self._published_version:
            self._published_version = self._map.version
            with self._health.surviving("publishing the map"):
                self._map_out.publish(fill(PointCloud2(), message_values(joined())))
        if self._map.version != self._local_version and self._local_out.get_subscription_count():
            self._local_version = self._map.version
            with self._health.surviving("publishing the map"):
                local = self._local.of(joined())
                self._local_out.publish(fill(PointCloud2(), message_values(local)))
