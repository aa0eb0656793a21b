"""The whole `simplify()` call as a multiple of the time of compiled voxel grids."""

from functools import cache, partial

import numpy as np

from benchmarks import common, pcl_grids
from pcsimp_ros import simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import peers

RATIOS = 0.1, 0.02, 0.3, 0.5
UNTUNED = ["frames/car_cloud400.csv", "frames/pointcloud2_step26.cdr", "formats/office1.pcd"]
SEQUENCES = "hall", "kitti_traffic", "riverside", "u_turn"
"""Their middle frames are further clouds on which no constant was chosen."""
PCL_RATIO, PCL_ROUNDS = 0.1, 21


@cache
def voxel_size(name: str, ratio: float) -> float:
    of = common.reference(name)
    return peers.voxel_size(of.points, min(round(ratio * of.valid), len(of.points) - 1))


def finite(name: str) -> Floats:
    xyz = common.cloud(name)
    return xyz[np.isfinite(xyz).all(axis=1)]


def middle_frame(sequence: str) -> str:
    folder = f"sequences/{sequence}/frames"
    frames = sorted(common.data(folder).iterdir())
    return f"{folder}/{frames[len(frames) // 2].name}"


def multiples_of_pcl(name: str) -> list[float]:
    """PCL gets its own types of cloud, and its size, outside the timed call. It has one thread."""
    ours = partial(simplify, common.cloud(name), ratio=PCL_RATIO, threads=1)
    grids = pcl_grids.calls(finite(name), voxel_size(name, PCL_RATIO))
    seconds = common.timings({"ours": ours, **grids}, PCL_ROUNDS)
    return [seconds["ours"] / seconds[form] for form in pcl_grids.FORMS]


def beside_pcl(title: str, names: list[str]) -> None:
    found = [multiples_of_pcl(name) for name in names]
    rows = [[name, *values] for name, values in zip(names, found, strict=True)]
    rows.append(["geometric mean", *common.geometric_mean(found).tolist()])
    common.table(f"{title} at {PCL_RATIO:.0%}, one thread", ["", *pcl_grids.FORMS], rows)


def multiple(name: str, ratio: float, threads: int) -> float:
    """Each grid gets its own type of cloud, and its size, outside the timed call."""
    xyz, size = common.cloud(name), voxel_size(name, ratio)
    calls = peers.compiled_grids(finite(name).astype(np.float64), size, threads)
    assert len(calls) == 2, "install requirements/peers.txt"
    calls["ours"] = partial(simplify, xyz, ratio=ratio, threads=threads)
    seconds = common.timings(calls, 9)
    return seconds.pop("ours") / min(seconds.values())


def main() -> None:
    beside_pcl("The LiDAR set", common.LIDAR_SET)
    beside_pcl("Other sensors", [*UNTUNED, *map(middle_frame, SEQUENCES)])
    cases = [(ratio, threads) for ratio in RATIOS for threads in (1, 2)]
    found = {name: [multiple(name, *case) for case in cases] for name in common.LIDAR_SET}
    rows = [[name.removeprefix("frames/"), *values] for name, values in found.items()]
    rows.append(["geometric mean", *common.geometric_mean(list(found.values())).tolist()])
    rows += [[name, *(multiple(name, *case) for case in cases[:2])] for name in UNTUNED]
    headings = ["", *(f"{r:.0%}, {t}" for r, t in cases)]
    common.table("The faster of Open3D and small_gicp, by ratio and threads", headings, rows)
