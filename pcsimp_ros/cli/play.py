"""`pcsimp play`: publishes a bag without rosbag2."""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.io.frame import LIDAR_TYPES

DISCOVERY = 3.5
"""Seconds for subscribers to find us, and those who pass our data on. Fast DDS can take 3."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="BAG")
    shared.add_topics(parser)
    parser.add_argument("--rate", type=shared.positive, default=1.0, help="speed (default: 1)")
    parser.add_argument("--loop", action="store_true", help="start again at the end")
    text = "publish the recording's time on /clock (at 100 Hz, unless given)"
    parser.add_argument(
        "--clock", type=shared.positive, nargs="?", const=100.0, metavar="HZ", help=text
    )
    text = (
        "start when a cloud or scan topic has a subscriber, and keep every message for a slow one"
    )
    parser.add_argument("--wait", action="store_true", help=text)
    text = "the rest goes to ROS, as in -r /cloud:=/points"
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help=text)


def run(options: argparse.Namespace) -> int:
    with open_bag(options.input) as bag:
        lidar = bag.lidar_topics(options.topic)
        topics = [t for t in bag.topics if t.count and (t in lidar or t.type not in LIDAR_TYPES)]

        from pcsimp_ros.ros.player import Player, ros_node

        with ros_node("pcsimp_player", ["--ros-args", *options.ros_args]) as node:
            player = Player(node, topics, options.clock or 0, keep_all=options.wait)
            for name, why in player.skipped.items():
                say(f"warning: {name} is not played: {why}")
            show("playing " + ", ".join(p.topic_name for p in player.publishers.values()))
            with suppress(KeyboardInterrupt):  # the usual way to end a loop
                while options.wait and not player.has_listener():
                    time.sleep(0.05)
                time.sleep(DISCOVERY)
                player.play(bag.messages(player.publishers), options.rate)
                while options.loop and player.publishers:
                    time.sleep(0.1 / options.rate)
                    player.play(bag.messages(player.publishers), options.rate)
                player.finish()
    return 0
