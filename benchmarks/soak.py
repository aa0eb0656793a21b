"""Twenty minutes with the map and the receiver: KITTI frames at 10 Hz, a 1 kHz clock and tf."""

import os
import struct
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np

from benchmarks import common
from benchmarks.node import kitti_frames
from benchmarks.rig import Rig, paced, rig
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.errors import PcsimpError
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.poses.buffer import TF
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import node_process, wait_for
from pcsimp_ros.ros.messages import message_class

SECONDS = int(os.environ.get("PCSIMP_SOAK_SECONDS", "1200"))
SPEED = 1.0
"""Metres a second, so that the map keeps growing coarser."""
CATCHING_UP = 30
"""Seconds for the receiver to get the last map's tiles. Until then it shows some older ones."""


def drive(r: Rig) -> None:
    clock, tf = r.publisher("rosgraph_msgs/Clock", "/clock"), r.publisher(TF, "/tf", 100)
    for step in paced((SECONDS + 3) * 1000, 1000):
        clock.publish(b"\0\1\0\0" + struct.pack("<iI", *divmod(step * 10**6, 10**9)))
        if step % 10 == 0:
            move = {"translation": {"x": SPEED * step / 1000}, "rotation": {"w": 1.0}}
            header = Header(step * 10**6, "odom").values()
            tf.publish(
                encode(
                    TF,
                    {
                        "transforms": [
                            {"header": header, "child_frame_id": "lidar", "transform": move}
                        ]
                    },
                )
            )


class Viewer:
    """Subscribes to the receiver's topics, as RViz would, and counts what arrives."""

    def __init__(self, r: Rig) -> None:
        self.frames = 0
        self.map_points = 0
        cloud, latched = message_class(CLOUD), qos.profile(1, latched=True)
        r.node.create_subscription(cloud, "/pcsimp_receiver/map", self._on_map, latched)
        r.node.create_subscription(
            cloud, "/pcsimp_receiver/points", self._on_frame, qos.profile(100), raw=True
        )

    def _on_frame(self, _: bytes) -> None:
        self.frames += 1

    def _on_map(self, message: Any) -> None:
        self.map_points = message.width


def main() -> None:
    frames, rows, tenth = kitti_frames(), [], SECONDS
    with (
        rig(profile=True, mode="both", use_sim_time=True) as r,
        node_process({}, {}, sys.stderr, "receive") as receiver,
    ):
        viewer = Viewer(r)
        wait_for(lambda: r.node.count_subscribers("/pcsimp/points/compressed"), "the receiver")
        publisher, driver = r.publisher(CLOUD, "points"), threading.Thread(target=drive, args=(r,))
        driver.start()
        time.sleep(1.5)
        cpu, resident = r.cpu_seconds(), []
        for step in paced(SECONDS * 10, 10):
            r.send(publisher, frames[step % 6], (step + 15) * 10**8)
            resident.append([common.memory(pid=p.pid) for p in (r.process, receiver)])
            if (step + 1) % tenth == 0:
                cpu, before = r.cpu_seconds(), cpu
                latencies = r.percentiles(list(r.sent)[-tenth:])
                peaks = [f"{peak:.0f}" for peak in np.max(resident[-tenth:], axis=0)]
                load = f"{(cpu - before) * 10 / tenth:.0%}"
                lost = sum(int(n) for key, n in r.status.items() if key.startswith("dropped"))
                rows.append([f"{(step + 1) / 600:g}", lost, *latencies, load, *peaks])
        driver.join()
        time.sleep(2)
        map_points = int(r.status["map points"])
        with suppress(PcsimpError):
            wait_for(lambda: viewer.map_points == map_points, "the whole map", CATCHING_UP)
        headings = ["minute", "dropped", "median ms", "p99 ms", "CPU", "peak MB", "receiver's MB"]
        common.table("By tenths", headings, rows)
        print(f"\n{len(r.sent):,} frames sent, {len(r.latencies):,} answered.")
        print(f"The receiver gave {viewer.frames:,} frames, and a map of {viewer.map_points:,}.")
        print(f"The node says: {r.status}")
        counts = len(r.latencies), viewer.frames, int(r.status["map frames"])
        if any(count != len(r.sent) for count in counts):
            raise SystemExit("Frames were lost.")
