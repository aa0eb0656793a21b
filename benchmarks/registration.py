"""Pose error of GICP on reduced clouds, against GICP on the full clouds."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import small_gicp
from scipy.spatial.transform import Rotation

from benchmarks.common import KITTI, reference, table
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation.comparison import VOXEL, sampler
from pcsimp_ros.settings import Settings

PAIRS = {
    "gicp pair": [("frames/gicp_pair/target.ply", "frames/gicp_pair/source.ply")],
    "KITTI": list(itertools.pairwise(KITTI)),
}
HEADINGS = 12
"""One registration is a matter of luck, so each pair is also reduced at this many headings."""


def register(target: Floats, source: Floats) -> Floats:
    clouds = [small_gicp.PointCloud(points) for points in (target, source)]
    trees = [small_gicp.KdTree(cloud) for cloud in clouds]
    for cloud, tree in zip(clouds, trees, strict=True):
        small_gicp.estimate_covariances(cloud, tree)
    return small_gicp.align(*clouds, trees[0], max_iterations=100).T_target_source


def reduced(points: Floats, method: str, ratio: float, heading: float) -> Floats:
    turned = Rotation.from_euler("z", heading).apply(points)
    return points[sampler(method, turned, round(ratio * len(points)), Settings())()]


def rows() -> Iterator[list[Any]]:
    for title, pairs in PAIRS.items():
        clouds = [[reference(name).points for name in pair] for pair in pairs]
        truths = [np.linalg.inv(register(*pair)) for pair in clouds]
        for ratio, method in itertools.product(
            (0.02, 0.1), ("adaptive", VOXEL, "farthest point", "random")
        ):
            offsets = np.array(
                [
                    truth @ register(*(reduced(points, method, ratio, heading) for points in pair))
                    for heading in np.arange(HEADINGS) * 0.13
                    for pair, truth in zip(clouds, truths, strict=True)
                ]
            )
            shifts = np.linalg.norm(offsets[:, :3, 3], axis=1) * 1e3
            turns = np.degrees(Rotation.from_matrix(offsets[:, :3, :3]).magnitude())
            as_recorded = slice(len(pairs))
            figures = [
                f"{s.mean():.1f} mm, {t.mean():.3f}°"
                for s, t in ((shifts[as_recorded], turns[as_recorded]), (shifts, turns))
            ]
            yield [f"{title}, {ratio:.0%}, {method}", *figures]


def main() -> None:
    table("Mean pose error", ["", "as recorded", f"over {HEADINGS} headings"], rows())
