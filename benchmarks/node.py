"""Rates, latency and start-up through the real node, beside a node that only passes messages on."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from benchmarks import common
from benchmarks.rig import paced, rig
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.io.messages import CLOUD, SCAN, message_values
from pcsimp_ros.ros.launcher import node_process

SECONDS = 30
STARTS = 30
PASS_THROUGH = """
import rclpy
from sensor_msgs.msg import LaserScan, PointCloud2
rclpy.init()
node = rclpy.create_node("pass_through")
out = node.create_publisher(PointCloud2, "/pcsimp/points", 10)
node.create_subscription(PointCloud2, "points", out.publish, 10)
node.create_subscription(LaserScan, "scan", lambda m: out.publish(PointCloud2(header=m.header)), 10)
rclpy.spin(node)
"""


@contextmanager
def pass_through() -> Iterator[Any]:
    with subprocess.Popen(
        [sys.executable, "-c", PASS_THROUGH], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def kitti_frames() -> list[bytes]:
    tables = [files.read(common.data(name)) for name in common.KITTI]
    return [
        encode(CLOUD, message_values(PointCloud(t.records, Header(0, "lidar")))) for t in tables
    ]


def wide_frame(seconds: float) -> bytes:
    frame = simulator.spinning_frame(simulator.driving(8), seconds, beams=128, columns=2048)
    padded = PointCloud(frame.records, frame.header).with_columns(
        {f"pad{n}": np.zeros(len(frame), np.float64) for n in range(4)}
    )
    return encode(CLOUD, message_values(padded))


def stream(msgtype: str, messages: list[bytes], rate: int, launch: Any) -> list[Any]:
    with rig(launch, profile=True) as r:
        publisher = r.publisher(msgtype, "scan" if msgtype == SCAN else "points")
        time.sleep(1)
        cpu = r.cpu_seconds()
        for step in paced(SECONDS * rate, rate):
            r.send(publisher, messages[step % len(messages)], step)
        time.sleep(1)
        cpu = (r.cpu_seconds() - cpu) / SECONDS
        return [len(r.sent) - len(r.latencies), *r.percentiles(list(r.sent)), f"{cpu:.1%}"]


def first_frame(frame: bytes, head_start: float) -> float:
    """The sender is there well before the node, as on a robot whose node restarts."""
    started = 0.0

    def launch() -> Any:
        nonlocal started
        time.sleep(head_start)
        started = time.monotonic()
        return node_process({}, {}, subprocess.DEVNULL)

    with rig(launch) as r:
        publisher = r.publisher(CLOUD, "points")
        for step in paced(100, 10):
            if r.latencies:
                break
            r.send(publisher, frame, step)
        first = min(r.latencies)
        return r.sent[first] + r.latencies[first] / 1e3 - started


def start_up(frame: bytes) -> None:
    # Head starts cover the 3 s between the sender's announcements.
    seconds = [first_frame(frame, head_start) for head_start in np.linspace(1, 4, STARTS)]
    with rig(mode="both") as r:
        r.publisher(CLOUD, "points")
        time.sleep(1)
        cpu = r.cpu_seconds()
        time.sleep(10)
        idle = (r.cpu_seconds() - cpu) / 10
    print(
        f"\nFrom start to the first frame, in {STARTS} starts: median {np.median(seconds):.2f} s, "
        f"longest {max(seconds):.2f} s. Idle: {idle:.1%} of a core."
    )


def main() -> None:
    kitti = kitti_frames()
    scans = [encode(SCAN, simulator.lms100_scan(simulator.nodding, n / 50)) for n in range(100)]
    wide = [wide_frame(seconds) for seconds in range(5)]
    cases = {
        "simulated LMS100, 50 Hz": partial(stream, SCAN, scans, 50),
        "KITTI, 10 Hz": partial(stream, CLOUD, kitti, 10),
        "simulated 128 beams, 12.6 MB, 20 Hz": partial(stream, CLOUD, wide, 20),
    }
    rows = (
        [f"{case}: {name}", *run(launch)]
        for case, run in cases.items()
        for name, launch in (("pcsimp", None), ("pass-through", pass_through))
    )
    common.table(f"{SECONDS} s each", ["", "dropped", "median ms", "p99 ms", "CPU"], rows)
    start_up(kitti[0])
