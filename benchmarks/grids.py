"""The whole `simplify()` call as a multiple of the time of the faster compiled voxel grid."""

from functools import cache, partial

import numpy as np

from benchmarks import common
from pcsimp_ros import simplify
from pcsimp_ros.evaluation import peers

RATIOS = 0.1, 0.02, 0.3, 0.5
UNTUNED = ["frames/car_cloud400.csv", "frames/pointcloud2_step26.cdr", "formats/office1.pcd"]


@cache
def voxel_size(name: str, ratio: float) -> float:
    of = common.reference(name)
    return peers.voxel_size(of.points, min(round(ratio * of.valid), len(of.points) - 1))


def multiple(name: str, ratio: float, threads: int) -> float:
    """Each grid gets its own type of cloud, and its size, outside the timed call."""
    xyz, size = common.cloud(name), voxel_size(name, ratio)
    valid = xyz[np.isfinite(xyz).all(axis=1)].astype(np.float64)
    calls = peers.compiled_grids(valid, size, threads)
    assert len(calls) == 2, "install requirements/peers.txt"
    calls["ours"] = partial(simplify, xyz, ratio=ratio, threads=threads)
    seconds = common.timings(calls, 9)
    return seconds.pop("ours") / min(seconds.values())


def main() -> None:
    cases = [(ratio, threads) for ratio in RATIOS for threads in (1, 2)]
    found = {name: [multiple(name, *case) for case in cases] for name in common.LIDAR_SET}
    rows = [[name.removeprefix("frames/"), *values] for name, values in found.items()]
    rows.append(["geometric mean", *common.geometric_mean(list(found.values())).tolist()])
    rows += [[name, *(multiple(name, *case) for case in cases[:2])] for name in UNTUNED]
    common.table("By ratio and threads", ["", *(f"{r:.0%}, {t}" for r, t in cases)], rows)
