"""The time that a frame takes to enter the map, beside DUFOMap's."""

import time
from importlib.util import find_spec

import numpy as np

from benchmarks import common
from benchmarks.real_maps import THREADS
from benchmarks.sequences import Sequence

ROUNDS = 3
CLOCKS = {"CPU": time.process_time, "elapsed": time.perf_counter}


def main() -> None:
    if not find_spec("dufomap"):
        print("\nDUFOMap is not installed. Add VENV=.venv-bench PYTHON=python3.11, which has it.")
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
