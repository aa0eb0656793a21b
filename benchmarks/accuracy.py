"""Errors as multiples of the voxel grid's, at equal counts."""

import itertools
from collections.abc import Iterator
from typing import Any

from benchmarks import common
from benchmarks.common import LIDAR_SET, MODELS, geometric_mean, reference, relative, table
from pcsimp_ros.evaluation.comparison import sampler
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.settings import Settings

OTHER_FILES = [
    common.KITTI[5],
    "frames/pointcloud2_step26.cdr",
    "frames/car_cloud400.csv",
    "frames/table_scene_lms400_downsampled.pcd",
    "formats/office1.pcd",
    "formats/autzen_trim.laz",
]
OTHER_BAGS = [
    ("bags/ouster_os1_ros1_profile.mcap", "/os1_cloud_node/points"),
    ("bags/icp_clouds_mcap", "cloud_1"),
    ("bags/sick_lms1xx_static.bag", "/sick_lms_1xx/scan"),
    ("bags/turtlebot4_rplidar", "/scan"),
    ("bags/hokuyo_odom_tf.bag", "/scan"),
]


def measure(of: Reference, method: str, ratio: float) -> Any:
    count = Settings(ratio=ratio).budget(of.valid)
    return relative(of, of.points[sampler(method, of.points, count, Settings())()])


def others() -> Iterator[list[Any]]:
    for name in OTHER_FILES:
        yield [name, *measure(reference(name), "adaptive", 0.1)]
    for name, topic in OTHER_BAGS:
        with Bag(common.data(name)) as bag:
            messages = itertools.islice(bag.messages(bag.lidar_topics([topic])), 0, 400, 20)
            clouds = [message.read_cloud().xyz for message in messages]
        found = [measure(Reference(xyz, skip_origin=True), "adaptive", 0.1) for xyz in clouds]
        yield [name, *geometric_mean(found)]


def main() -> None:
    cases = [(LIDAR_SET, "LiDAR set", ratio) for ratio in (0.02, 0.1, 0.3)] + [
        (MODELS, "models", 0.1)
    ]
    rows = (
        [
            f"{title}, {ratio:.0%}, {method}",
            *geometric_mean([measure(reference(n), method, ratio) for n in names]),
        ]
        for names, title, ratio in cases
        for method in ("adaptive", "paper", "farthest point", "random")
    )
    table("Geometric means", ["", *MEASURES], rows)
    rows = ([name, *measure(reference(name), "adaptive", 0.1)] for name in LIDAR_SET + MODELS)
    table("adaptive at 10%", ["", *MEASURES], rows)
    table("Other sensors, default settings", ["", *MEASURES], others())
