"""`pcsimp play`: publishes a bag without rosbag2."""

import argparse
import time
from contextlib import suppress

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.io.messages import LIDAR_TYPES

DISCOVERY = 3.5
"""Seconds for subscribers to find us, and those who pass our data on. Fast DDS can take 3."""
CLOCK_RATE = 100.0
POLL_PERIOD = 0.05
PAUSE_BETWEEN_LOOPS = 0.1
USAGE = "BAG"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    shared.add_bag(parser)
    shared.add_topics(parser)
    text = "Play this many times as fast as the bag was recorded. The default is 1."
    parser.add_argument("--rate", type=shared.positive, default=1.0, help=text)
    parser.add_argument("--loop", action="store_true", help="Start again at the end.")
    text = f"Publish the recording's time on /clock, at {CLOCK_RATE:g} Hz unless a rate is given."
    parser.add_argument(
        "--clock", type=shared.positive, nargs="?", const=CLOCK_RATE, metavar="HZ", help=text
    )
    text = "Start once a cloud or scan topic has a subscriber, and wait for one that is slow."
    parser.add_argument("--wait", action="store_true", help=text)
    text = "Pass the remaining arguments to ROS, as in -r /cloud:=/points."
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help=text)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    with open_bag(options.input) as bag:
        lidar = bag.lidar_topics(options.topic)
        topics = [t for t in bag.topics if t.count and (t in lidar or t.type not in LIDAR_TYPES)]

        from pcsimp_ros.ros.player import Player, ros_node

        with ros_node("pcsimp_player", ["--ros-args", *options.ros_args]) as node:
            player = Player(node, topics, options.clock or 0, keep_all=options.wait)
            for name, why in player.skipped.items():
                say(f"warning: {name} is not played: {why}")
            show("playing " + ", ".join(p.topic_name for p in player.publishers.values()))
            with suppress(KeyboardInterrupt):  # This is the usual way to end a loop.
                while options.wait and not player.has_listener():
                    time.sleep(POLL_PERIOD)
                time.sleep(DISCOVERY)
                player.play(bag.messages(player.publishers), options.rate)
                while options.loop and player.publishers:
                    time.sleep(PAUSE_BETWEEN_LOOPS / options.rate)
                    player.play(bag.messages(player.publishers), options.rate)
                player.finish()
    return 0
