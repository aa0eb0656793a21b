"""Time and memory a point, from 100 thousand to 10 million points."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import common
from pcsimp_ros import simplify
from pcsimp_ros.arrays import Floats

SIZES = (100_000, 1_000_000, 10_000_000)


def tiled(count: int, dtype: str = "f4") -> Floats:
    """KITTI frames side by side, each cut to 100,000 points, so that only the size changes."""
    xyz = np.empty((count, 3), dtype)
    for tile, start in enumerate(range(0, count, 100_000)):
        frame = common.cloud(common.KITTI[tile % 6])
        rows = np.linspace(0, len(frame) - 1, 100_000).astype(int)
        xyz[start : start + 100_000] = frame[rows] + np.multiply((*divmod(tile, 10), 0), 160)
    return xyz


def peak(count: int, dtype: str) -> float:
    """Bytes a point beyond the input."""
    xyz = tiled(count, dtype)
    simplify(xyz[:1000])
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = common.memory()
    simplify(xyz, threads=2)
    return (common.memory("VmHWM") - before) * 1e6 / count


def main() -> None:
    clouds = {str(count): tiled(count) for count in SIZES}
    calls = {name: lambda xyz=xyz: simplify(xyz, threads=2) for name, xyz in clouds.items()}
    each = [s / count for s, count in zip(common.timings(calls, 9).values(), SIZES, strict=True)]
    rows = []
    for count, seconds in zip(SIZES, each, strict=True):
        rows.append([f"{count:,}", f"{seconds * 1e9:.0f}", seconds / each[0]])
        for dtype in "f4", "f8":
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                rows[-1].append(f"{fresh.submit(peak, count, dtype).result():.0f}")
    headings = ["points", "ns a point", "growth", "peak bytes a point, float32", "float64"]
    common.table("adaptive at 10%, 2 threads", headings, rows)
