"""The share of a core that the node takes in both mode."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2

from benchmarks import common, recordings
from benchmarks.rig import rig
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.messages import CLOUD, SCAN, Entry, message_values
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.ros.player import Player

PLANAR_BAGS = {"TurtleBot 4": "turtlebot4_rplidar", "Hokuyo": "hokuyo_odom_tf.bag"}
DRIVE_FRAMES = 400
"""The store fills and makes room several times in these."""
WATCHED = {"/pcsimp/map": PointCloud2, "/pcsimp/grid": OccupancyGrid}
SETTLING = 2
"""Seconds for the node to find its topics, and later to finish its frames and report them."""


def drive() -> Iterator[Entry]:
    route = simulator.driving(5)
    for seconds in np.arange(DRIVE_FRAMES) / 10:
        frame = simulator.spinning_frame(route, seconds)
        yield "/odom", ODOMETRY, frame.header.stamp, simulator.odometry(route, seconds)
        yield "/points", CLOUD, frame.header.stamp, message_values(frame)


def live(path: Path, *, is_watched: bool = False) -> list[Any]:
    """Plays a bag at its own speed to a node in both mode. Only the playing is timed."""
    with Bag(path) as bag, rig(mode="both", profile=True) as r:
        frames = sum(topic.count for topic in bag.topics if topic.type in (CLOUD, SCAN))
        player = Player(r.node, bag.topics, keep_all=False)
        messages = list(bag.messages(list(player.publishers)))
        seconds = (messages[-1].time - messages[0].time) / SECOND
        for topic, kind in WATCHED.items() if is_watched else ():
            r.node.create_subscription(kind, topic, id, qos.profile(1), raw=True)
        wait_for(player.has_listener, "the node")
        time.sleep(SETTLING)
        before = r.cpu_seconds()
        player.play(messages, 1)
        share = (r.cpu_seconds() - before) / seconds
        time.sleep(SETTLING)
        return [
            f"{frames / seconds:.1f}",
            frames,
            r.answered,
            r.status["map frames"],
            f"{share:.3f}",
        ]


def rows(street: Path) -> Iterator[list[Any]]:
    yield ["simulated 64 beams", *live(street)]
    yield ["the same, with listeners for its map and grid", *live(street, is_watched=True)]
    for robot, name in PLANAR_BAGS.items():
        yield [robot, *live(common.data(f"bags/{name}"))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        common.table(
            "The node in both mode, with a listener for its points",
            ["", "Hz", "frames", "answered", "mapped", "share of a core"],
            rows(recordings.record(Path(folder, "street"), drive())),
        )
