"""Twenty minutes in `both` mode: KITTI frames at 10 Hz, a 1 kHz clock and 100 Hz tf."""

import os
import struct
import threading
import time

from benchmarks import common
from benchmarks.node import kitti_frames
from benchmarks.rig import Rig, paced, rig
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.poses.buffer import TF

SECONDS = int(os.environ.get("PCSIMP_SOAK_SECONDS", "1200"))
SPEED = 1.0
"""Metres a second, so that the map keeps growing coarser."""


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


def main() -> None:
    frames, rows, tenth = kitti_frames(), [], SECONDS
    with rig(profile=True, mode="both", use_sim_time=True) as r:
        publisher, driver = r.publisher(CLOUD, "points"), threading.Thread(target=drive, args=(r,))
        driver.start()
        time.sleep(1.5)
        cpu, resident = r.cpu_seconds(), []
        for step in paced(SECONDS * 10, 10):
            r.send(publisher, frames[step % 6], (step + 15) * 10**8)
            resident.append(common.memory(pid=r.process.pid))
            if (step + 1) % tenth == 0:
                cpu, before = r.cpu_seconds(), cpu
                figures = [*r.percentiles(list(r.sent)[-tenth:]), f"{max(resident[-tenth:]):.0f}"]
                rows.append(
                    [f"{(step + 1) / 600:g}", *figures, f"{(cpu - before) * 10 / tenth:.0%}"]
                )
        driver.join()
        time.sleep(2)
        common.table("By tenths", ["until minute", "median ms", "p99 ms", "peak MB", "CPU"], rows)
        print(
            f"\n{len(r.sent):,} frames sent, {len(r.latencies):,} answered. The node says: "
            f"{r.status}"
        )
