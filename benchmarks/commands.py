"""The CPU time of `pcsimp check` and `pcsimp map`, as multiples of `pcsimp simplify`'s."""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import common, recordings
from benchmarks.sequences import Sequence
from pcsimp_ros.settings import Settings

SEQUENCES = "kitti_traffic", "kitti_street", "hall", "riverside", "livox_courtyard"
PLANAR_BAGS = "turtlebot4_rplidar", "hokuyo_odom_tf.bag"
ROUNDS = 3
FEATURE_RATIO = Settings().feature_ratio
OTHER_FEATURE_RATIO = 0.2
"""A reference that was made with this has other points, as one from an older version has."""
TOLERANCE = 10
"""A check ends at its first failure, so this lets every frame pass."""


def cpu_seconds(arguments: list[Any]) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    command = [sys.executable, "-m", "pcsimp_ros.cli.main", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return used() - before


def ratios(bag: Path, folder: Path) -> list[float]:
    """The commands take turns, so that a slow spell of the machine hits them all."""
    same, other = folder / "same", folder / "other"
    cpu_seconds(["simplify", bag, "-o", other, "--force", "--feature-ratio", OTHER_FEATURE_RATIO])
    check = ["check", bag, "--tolerance", TOLERANCE, "--feature-ratio", FEATURE_RATIO, "--against"]
    commands = [
        ["simplify", bag, "-o", same, "--force"],
        [*check, other],
        [*check, same],
        ["map", bag, "-o", folder / "map.pcd", "--force"],
    ]
    rounds = [[cpu_seconds(command) for command in commands] for _ in range(ROUNDS)]
    simplify, *others = map(statistics.median, zip(*rounds, strict=True))
    return [simplify, *(seconds / simplify for seconds in others)]


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        bags = [recordings.record(folder / n, Sequence.named(n).messages()) for n in SEQUENCES]
        bags += [common.data(f"bags/{name}") for name in PLANAR_BAGS]
        common.table(
            "CPU time with start-up, as a multiple of simplify's",
            ["", "simplify, s", "check --tolerance", "the same, if no point differs", "map"],
            ([bag.name, *ratios(bag, folder)] for bag in bags),
        )
