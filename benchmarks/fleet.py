"""`pcsimp simplify` on a folder of small bags, beside the same bags done one by one."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import common
from benchmarks.node import kitti_frames
from pcsimp_ros.cli.main import run
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.process import prepare_process
from pcsimp_ros.settings import cores

BAGS = 200
QUARTERS = 4


def one_by_one(folder: Path, output: Path) -> float:
    """The summed work: each bag in one process that has already started, on one core."""
    every_core = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(every_core)})  # Compression has threads of its own.
    started = time.monotonic()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        for bag in folder.iterdir():
            assert run(["simplify", str(bag), "-o", str(output / bag.name), "--threads", "1"]) == 0
    seconds = time.monotonic() - started
    os.sched_setaffinity(0, every_core)
    return seconds


def together(folder: Path, output: Path) -> tuple[float, list[float]]:
    """The whole command's time, and the memory of all its processes in megabytes as it goes."""
    started, memory = time.monotonic(), []
    command = [sys.executable, "-m", "pcsimp_ros.cli.main", "simplify", folder, "-o", output]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [process, *process.children()]
                memory.append(sum(member.memory_info().rss for member in family) / 1e6)
                process.wait(0.2)
    assert process.returncode == 0
    return time.monotonic() - started, memory


def row(title: str, sample: Path, scratch: Path) -> list[object]:
    folder = scratch / "in"
    for number in range(BAGS):
        shutil.copytree(sample, folder / f"run_{number}")
    summed = one_by_one(folder, scratch / "alone")
    seconds, memory = together(folder, scratch / "out")
    again = together(folder, scratch / "out")[0]
    step = len(memory) // QUARTERS
    peaks = ", ".join(f"{max(memory[n * step : (n + 1) * step]):.0f}" for n in range(QUARTERS))
    shutil.rmtree(scratch)
    return [
        title,
        f"{summed:.1f}",
        f"{seconds:.1f}",
        seconds * cores() / summed,
        peaks,
        f"{again:.1f}",
    ]


def main() -> None:
    prepare_process()
    with tempfile.TemporaryDirectory() as name:
        topic, kitti = Topic.standard("/points", CLOUD), Path(name, "kitti")
        write_bag(kitti, [topic], (Message(topic, n, f) for n, f in enumerate(kitti_frames())))
        samples = {
            "6 KITTI frames": kitti,
            "the Neato bag": common.data("bags/neato_scan_and_cloud"),
        }
        rows = [row(title, sample, Path(name, "scratch")) for title, sample in samples.items()]
    headings = [
        "each bag",
        "summed work, s",
        "folder, s",
        "ratio",
        "peak MB by quarter",
        "again, s",
    ]
    common.table(
        f"{BAGS} bags. The ratio is to the summed work divided by the cores", headings, rows
    )
