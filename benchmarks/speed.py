"""The whole `simplify()` call on a KITTI frame at 10%, in turn with its peers."""

import cProfile
import pstats
from functools import partial
from typing import Any

import fpsample
import numpy as np
import open3d
import small_gicp
from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.common import KITTI, table, timings
from pcsimp_ros import simplify
from pcsimp_ros.evaluation import peers, simulator
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.messages import SCAN, read_message
from pcsimp_ros.pipeline import reduce
from pcsimp_ros.settings import Settings

FPS, OPEN3D = "bucket farthest point (fpsample)", "voxel grid (Open3D)"
STAGES = {
    "order": "order, validity and repeats",
    "find_features": "neighbours, curvature and Z-score",
    "by_gain": "budget: splitting groups",
}


def main() -> None:
    xyz, of = common.cloud(KITTI[0]), common.reference(KITTI[0])
    count = round(0.1 * len(xyz))
    size, packed = peers.voxel_size(of.points, count), np.ascontiguousarray(xyz)
    open3d_cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(of.points))
    gicp_cloud = small_gicp.PointCloud(of.points)
    # Each peer gets its own input type and, for the grids, the size, outside the timed call.
    methods: dict[str, tuple[Any, Any]] = {
        "adaptive, 2 threads": (partial(simplify, xyz, threads=2), lambda r: xyz[r.indices]),
        "adaptive, 1 thread": (partial(simplify, xyz, threads=1), lambda r: xyz[r.indices]),
        "paper, Zhang's partition": (
            partial(simplify, xyz, method="paper", partition="density", threads=2),
            lambda r: xyz[r.indices],
        ),
        OPEN3D: (partial(open3d_cloud.voxel_down_sample, size), lambda r: np.asarray(r.points)),
        "voxel grid (small_gicp)": (
            partial(small_gicp.voxelgrid_sampling, gicp_cloud, size, num_threads=2),
            lambda r: r.points()[:, :3],
        ),
        FPS: (partial(fpsample.bucket_fps_kdline_sampling, packed, count, 7), lambda r: xyz[r]),
        "random": (partial(peers.random_sample, xyz, count), lambda r: xyz[r]),
    }
    kept = {name: points(call()) for name, (call, points) in methods.items()}
    means = {
        name: of.errors(p)["mean"] / common.voxel_errors(of, count)[0] for name, p in kept.items()
    }
    seconds = timings({name: call for name, (call, _) in methods.items()}, 41)
    table(
        "KITTI frame 0 at 10%",
        [
            "",
            "points",
            "ms",
            "times faster than farthest point",
            "times Open3D's time",
            "mean error",
        ],
        (
            [
                name,
                len(kept[name]),
                f"{s * 1e3:.1f}",
                f"{seconds[FPS] / s:.1f}",
                f"{s / seconds[OPEN3D]:.1f}",
                float(means[name]),
            ]
            for name, s in seconds.items()
        ),
    )
    plot(seconds, means)
    profiles = [stages(xyz, threads) for threads in (1, 2)]
    rows = ([stage, *(f"{p[stage]:.1f}" for p in profiles)] for stage in profiles[0])
    table("Time by stage (ms)", ["", "1 thread", "2 threads"], rows)
    scan()


def stages(xyz: Any, threads: int, rounds: int = 50) -> dict[str, float]:
    with cProfile.Profile() as profile:
        for _ in range(rounds):
            simplify(xyz, threads=threads)
    totals: dict[str, float] = {}
    for (_, _, name), (_, _, _, total, _) in pstats.Stats(profile).stats.items():
        short = name.rstrip(">").rpartition(".")[2]
        totals[short] = max(totals.get(short, 0), total / rounds * 1e3)
    found = {stage: totals[name] for name, stage in STAGES.items()}
    return found | {"the rest": totals["simplify"] - sum(found.values())}


def scan() -> None:
    data = encode(SCAN, simulator.lms100_scan(simulator.nodding, 0.3))
    message, settings = Message(Topic("", SCAN), 0, data).decode(), Settings()

    def run() -> None:
        for _ in range(100):
            reduce(read_message(message, 541), settings)

    each = timings({"scan": run}, 11)["scan"] / 100
    print(
        f"\nA simulated 541-beam scan, read and reduced: {each * 1e3:.2f} ms, "
        f"{each / 0.02:.1%} of its period"
    )


def plot(seconds: dict[str, float], means: dict[str, float]) -> None:
    figure = Figure((7.5, 4), constrained_layout=True)
    panel = figure.subplots()
    for (name, s), marker in zip(seconds.items(), "oo^ssDv", strict=True):
        panel.plot(s * 1e3, means[name], marker, ms=9, label=name)
    panel.set(xscale="log", xlabel="time (ms)", ylabel="mean error / real-point voxel grid's")
    panel.set_title("KITTI frame 0 at 10%: lower left is better")
    panel.grid(alpha=0.3)
    panel.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    figure.savefig(common.output("error_against_time.png"), dpi=110)
