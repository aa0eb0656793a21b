"""`pcsimp play`: publishes a bag without rosbag2."""

import argparse
import time
from contextlib import suppress

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.io.bags.plain import plain_topics, with_plain_clouds
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.io.messages import LIDAR_TYPES
from pcsimp_ros.ros.messages import is_installed
from pcsimp_ros.settings import DEFAULT_SETTINGS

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
    with open_bag(options.input, shared.cut_from(options)) as bag:
        topics, plain = _topics_to_play(bag, options.topic)

        from pcsimp_ros.ros.player import Player, ros_node

        with ros_node("pcsimp_player", ["--ros-args", *options.ros_args]) as node:
            player = Player(node, topics, options.clock or 0, keep_all=options.wait)
            for name, why in player.skipped.items():
                say(f"warning: {name} is not played: {why}")
            show("playing " + ", ".join(p.topic_name for p in player.publishers.values()))

            def play_once() -> None:
                recorded = bag.messages([*player.publishers, *plain])
                limit = DEFAULT_SETTINGS.max_message_points
                player.play(with_plain_clouds(bag, recorded, plain, limit), options.rate)

            with suppress(KeyboardInterrupt):  # This is the usual way to end a loop.
                while options.wait and not player.has_listener():
                    time.sleep(POLL_PERIOD)
                time.sleep(DISCOVERY)
                play_once()
                while options.loop and player.publishers:
                    time.sleep(PAUSE_BETWEEN_LOOPS / options.rate)
                    play_once()
                player.finish()
    return 0


def _topics_to_play(bag: Bag, names: list[str]) -> tuple[list[Topic], dict[Topic, Topic]]:
    """Returns the topics to publish, and the plain topic of each one that has to be converted.

    Compressed clouds are published both as they are and as plain ones. A Livox topic can have only
    one type, which is its own where the driver's package is installed.
    """
    lidar = [topic for topic in bag.lidar_topics(names) if topic.count]
    twins = [
        twin
        for twin, own in bag.twins_of(lidar).items()
        if twin.count and not names and twin.name != own.plain_name
    ]
    others = [topic for topic in bag.topics if topic.count and topic.type not in LIDAR_TYPES]
    recorded = [topic for topic in lidar + twins if is_installed(topic.type)]
    taken = {topic.name for topic in recorded}
    plain = {own: new for own, new in plain_topics(lidar).items() if new.name not in taken}
    return list(dict.fromkeys([*recorded, *plain.values(), *others])), plain
