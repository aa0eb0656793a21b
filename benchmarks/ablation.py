"""What each departure from the published method earns, on the LiDAR set at 10%."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks import common
from pcsimp_ros.arrays import Floats
from pcsimp_ros.core import adaptive, designs, paper
from pcsimp_ros.core.cloud import order
from pcsimp_ros.evaluation.measures import MEASURES
from pcsimp_ros.settings import Settings


def without(**changes: Any) -> Any:
    return partial(adaptive.select, design=replace(designs.LIDAR, **changes))


VARIANTS = {
    "adaptive": (without(), {}),
    "no feature weights (`feature_ratio` 0)": (without(), {"feature_ratio": 0}),
    "no Z-score weight": (without(feature_weight=0), {}),
    "curvature at every point": (without(probes=1e9), {}),
    "exact neighbours": (without(window=0), {}),
    "strays may be features": (without(stray=math.inf), {}),
    "no gain from breadth": (without(breadth=0), {}),
    "no gain from thickness": (without(thickness=0), {}),
    "no gain from the tail": (without(tail=0), {}),
    "no limit on gaps": (without(gap=math.inf), {}),
    "no tail and no limit": (without(tail=0, gap=math.inf), {}),
    "no steps of 2-means": (without(steps=0), {}),
    "medoids, as at low ratios": (without(large_group=0), {}),
    "a third step of 2-means": (without(steps=3), {}),
    "no runs of points": (without(cells=1e9), {}),
    "true cuts from the top": (without(root_groups=1e9), {}),
    "budget by size, and rings (`paper`)": (paper.select, {"partition": "density"}),
}


def reduce(select: Any, changes: dict[str, Any], xyz: Floats) -> Floats:
    cloud, _ = order(xyz, 2)
    kept = select(cloud, round(0.1 * cloud.valid), Settings(threads=2, **changes)).kept
    return xyz[cloud.index[kept]]


def main() -> None:
    runs = {name: partial(reduce, *variant) for name, variant in VARIANTS.items()}
    kitti = common.cloud(common.KITTI[0])
    seconds = common.timings({name: partial(run, kitti) for name, run in runs.items()}, 15)
    rows = []
    for name, run in runs.items():
        found = [
            common.relative(common.reference(n), run(common.cloud(n))) for n in common.LIDAR_SET
        ]
        rows.append([name, *common.geometric_mean(found), seconds[name] / seconds["adaptive"]])
    common.table("Geometric means, and time on KITTI frame 0", ["", *MEASURES, "time"], rows)
