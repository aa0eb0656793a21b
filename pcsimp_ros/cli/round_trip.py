"""Plays one topic of a bag through the real node, in another process, and collects the answers."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, PcsimpError
from pcsimp_ros.frames.bag_poses import pose_topics
from pcsimp_ros.io.bags.plain import plain_topics, with_plain_clouds
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.messages import CLOUD, CLOUD_TYPES, LIDAR_TYPES
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import keep_local, node_process, wait_for
from pcsimp_ros.ros.markers import MARKERS
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.player import Player, ros_node, spinning
from pcsimp_ros.settings import MOST_POINTS

DISCOVERY_TIME = 1.0
"""Seconds for the node to discover us too, after we have discovered it."""
ANSWER_TIME = 120
QUOTED_LOG = 300
"""If the node ends early, the error quotes this many characters of its log."""


class Sent(NamedTuple):
    """When a frame was sent, on the monotonic clock, and when it was recorded."""

    time: float
    recorded: int


class Received(NamedTuple):
    """When an answer came, on the monotonic clock, and its bytes."""

    time: float
    data: bytes


class RoundTrip:
    """What was sent to the node, and what it published."""

    def __init__(self, topic: Topic) -> None:
        self._recorded = topic
        self._plain = plain_topics([topic])
        self._topic = self._plain.get(topic, topic)
        """What is sent. As a plain cloud, it needs no further message package."""
        self.sent: list[Sent] = []
        self.points_in = 0
        self.sample: tuple[int, PointCloud] | None = None
        """An early frame of the usual size, and its place in `sent`."""
        self.clouds: list[Received] = []
        self.markers: list[Received] = []

    def run(self, bag: Bag, parameters: Mapping[str, Any], log: Path) -> None:
        """Plays the topic at its own speed, with the bag's poses."""
        with self._connected_player(bag, parameters, log) as player:
            recorded = bag.messages([self._recorded, *player.publishers])
            player.play(with_plain_clouds(bag, recorded, self._plain, MOST_POINTS), 1.0, self._note)
            wait_for(self._is_answered, "the node's answers", ANSWER_TIME)
            player.finish()

    def _is_answered(self) -> bool:
        return min(len(self.clouds), len(self.markers)) >= len(self.sent)

    @contextmanager
    def _connected_player(
        self, bag: Bag, parameters: Mapping[str, Any], log: Path
    ) -> Iterator[Player]:
        keep_local()
        remaps = {"points" if self._topic.type in CLOUD_TYPES else "scan": self._topic.name}
        poses = pose_topics(bag, parameters.get("pose_topic", ""))
        others = [topic for topic in bag.topics if topic.type not in LIDAR_TYPES]
        with (
            log.open("w") as log_file,
            ros_node("pcsimp_demo") as node,
            node_process(parameters, remaps, log_file) as process,
        ):
            _collect(node, CLOUD, "/pcsimp/points", self.clouds)
            _collect(node, MARKERS, "/pcsimp/clusters", self.markers)
            player = Player(node, [self._topic, *others])
            with spinning(node):
                wait_for(lambda: player.has_listener() or process.poll() is not None, "the node")
                if process.poll() is not None:
                    raise PcsimpError(f"the node ended: {log.read_text()[-QUOTED_LOG:]}")
                for topic, publisher in player.publishers.items():
                    if topic in poses or topic.name in ("/tf", "/tf_static"):
                        wait_for(publisher.get_subscription_count, f"the node on {topic.name}")
                time.sleep(DISCOVERY_TIME)
                yield player

    def _note(self, message: Message) -> None:
        if message.topic is not self._topic:
            return
        with suppress(InputError):  # The node does not answer a malformed frame.
            cloud = message.read_cloud()
            # A recording's first frame is often only a part of a sweep.
            if self.sample is None or len(cloud) > 2 * len(self.sample[1]):
                self.sample = len(self.sent), cloud
            self.points_in += len(cloud)
            self.sent.append(Sent(time.monotonic(), message.time))


def _collect(node: Any, msgtype: str, topic: str, inbox: list[Received]) -> None:
    def receive(data: bytes) -> None:
        inbox.append(Received(time.monotonic(), data))

    profile = qos.profile(1, keep_all=True)
    node.create_subscription(message_class(msgtype), topic, receive, profile, raw=True)
