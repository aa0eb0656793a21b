"""Data, timing and tables that the benchmarks share."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import peers
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.io import files

KITTI = [f"frames/kitti_00/00000{n}.bin" for n in range(6)]
LIDAR_SET = [
    KITTI[0],
    "frames/hesai_xt32.pcd",
    "frames/velodyne_vlp16.pcd",
    "frames/nuscenes_lidar_top.pcd.bin",
    "frames/gicp_pair/source.ply",
    "frames/balm/full107.pcd",
    "frames/room_scan1.pcd",
]
MODELS = [
    f"models/{name}" for name in ("bun_zipper.ply", "horse.ply", "armadillo.obj", "fandisk.obj")
]


def data(name: str) -> Path:
    path = Path(os.environ.get("PCSIMP_DATA", ""), name)
    if not path.exists():
        sys.exit(f"{path} is missing: set PCSIMP_DATA to the data that benchmarks/DATA.md lists")
    return path


def output(name: str) -> Path:
    Path("out").mkdir(exist_ok=True)
    return Path("out", name)


@cache
def cloud(name: str) -> Floats:
    return files.read(data(name)).xyz


@cache
def reference(name: str) -> Reference:
    return Reference(cloud(name))


def errors(of: Reference, kept: Floats) -> Floats:
    return np.array(list(of.errors(kept).values()))


@cache
def voxel_errors(of: Reference, count: int) -> Floats:
    return errors(of, of.points[peers.voxel_grid(of.points, peers.voxel_size(of.points, count))])


def relative(of: Reference, kept: Floats) -> Floats:
    """Errors as multiples of those of a voxel grid with as many points."""
    return errors(of, kept) / voxel_errors(of, len(kept))


def geometric_mean(rows: Sequence[Floats]) -> Floats:
    return np.exp(np.log(rows).mean(axis=0))


def timings(calls: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds. The calls take turns, so that a slow spell of the machine hits them all."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.05)  # lets the last peer's OpenMP workers stop spinning
            started = time.perf_counter()
            call()
            samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(values) for name, values in samples.items()}


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        cells = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)


def memory(field: str = "VmRSS", pid: int | str = "self") -> float:
    """In MB. VmHWM is the peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6
