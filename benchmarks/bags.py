"""Time and peak memory of `pcsimp simplify`, on bags of two lengths and on a large file."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import common
from benchmarks.node import kitti_frames
from benchmarks.scaling import tiled
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.messages import CLOUD

RUN = """
from benchmarks.common import memory
from pcsimp_ros.cli.main import main
assert main() == 0
print(memory("VmHWM"))
"""


def measure(title: str, source: Path, target: Path) -> list[Any]:
    started = time.monotonic()
    command = [sys.executable, "-c", RUN, "simplify", source, "-o", target, "--force"]
    printed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return [title, f"{time.monotonic() - started:.1f}", f"{float(printed.split()[-1]):.0f}"]


def main() -> None:
    frames, topic, rows = kitti_frames(), Topic.standard("/points", CLOUD), []
    with tempfile.TemporaryDirectory() as name:
        for count in 200, 2000:
            source = Path(name, f"in{count}")
            write_bag(
                source, [topic], (Message(topic, n * 10**8, frames[n % 6]) for n in range(count))
            )
            rows.append(measure(f"{count:,} KITTI frames, MCAP", source, Path(name, "out")))
        xyz = tiled(10_000_000)
        table = PointCloud(
            join(dict(zip(("x", "y", "z", "intensity"), (*xyz.T, xyz[:, 2]), strict=True)))
        )
        for suffix in ".pcd", ".ply", ".laz", ".csv":
            files.write(source := Path(name, f"in{suffix}"), table)
            rows.append(measure(f"10 million points, {suffix}", source, Path(name, f"out{suffix}")))
    common.table("pcsimp simplify", ["", "seconds", "peak MB"], rows)
