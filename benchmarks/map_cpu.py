"""What mapping costs: a frame's time beside DUFOMap's, and the node's share of a core."""

import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import common, recordings
from benchmarks.real_maps import THREADS
from benchmarks.rig import rig
from benchmarks.sequences import Sequence
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.messages import CLOUD, SCAN, Entry, message_values
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.ros.player import Player

ROUNDS = 3
CLOCKS = {"CPU": time.process_time, "elapsed": time.perf_counter}
PLANAR_BAGS = {"TurtleBot 4": "turtlebot4_rplidar", "Hokuyo": "hokuyo_odom_tf.bag"}
DRIVE_FRAMES = 400
"""The store fills and makes room several times in these."""
SETTLING = 2
"""Seconds for the node to find its topics, and later to finish its frames and report them."""


def beside_dufomap() -> None:
    if not find_spec("dufomap"):
        print("\nDUFOMap is not installed. docs/benchmarks.md names a Python that has it.")
        return
    from benchmarks.true_map import cleaned_by_dufomap, cleaned_by_us

    sequence = Sequence.named("kitti_traffic")
    frames = sequence.frames()
    clouds = [frame for frame, _ in frames]
    rows = []
    for name, clock in CLOCKS.items():
        rounds = [
            (cleaned_by_us(sequence, clouds, clock)[1], *cleaned_by_dufomap(frames, clock)[1:])
            for _ in range(ROUNDS)
        ]
        ours, theirs, integrating = 1000 * np.median(rounds, axis=0)
        rows.append([name, ours, theirs, ours / theirs, ours / integrating])
    common.table(
        f"A frame of kitti_traffic, on {THREADS} threads",
        ["time", "pcsimp, ms", "DUFOMap at 0.2 m, ms", "ratio", "to its integrating alone"],
        rows,
    )


def drive() -> Iterator[Entry]:
    route = simulator.driving(5)
    for seconds in np.arange(DRIVE_FRAMES) / 10:
        frame = simulator.spinning_frame(route, seconds)
        yield "/odom", ODOMETRY, frame.header.stamp, simulator.odometry(route, seconds)
        yield "/points", CLOUD, frame.header.stamp, message_values(frame)


def live(path: Path) -> list[Any]:
    """Plays a bag at its own speed to a node in both mode. Its start-up is not counted."""
    with Bag(path) as bag, rig(mode="both", profile=True) as r:
        frames = sum(topic.count for topic in bag.topics if topic.type in (CLOUD, SCAN))
        player = Player(r.node, bag.topics, keep_all=False)
        messages = list(bag.messages(list(player.publishers)))
        seconds = (messages[-1].time - messages[0].time) / SECOND
        wait_for(player.has_listener, "the node")
        time.sleep(SETTLING)
        before = r.cpu_seconds()
        player.play(messages, 1)
        time.sleep(SETTLING)
        share = (r.cpu_seconds() - before) / seconds
        return [
            f"{frames / seconds:.1f}",
            frames,
            r.answered,
            r.status["map frames"],
            f"{share:.3f}",
        ]


def main() -> None:
    beside_dufomap()
    with tempfile.TemporaryDirectory() as folder:
        bags = {"simulated 64 beams": recordings.record(Path(folder, "drive"), drive())}
        bags |= {robot: common.data(f"bags/{name}") for robot, name in PLANAR_BAGS.items()}
        common.table(
            "The node in both mode, with a listener for its points",
            ["", "Hz", "frames", "answered", "mapped", "share of a core"],
            ([name, *live(bag)] for name, bag in bags.items()),
        )
