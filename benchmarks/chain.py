"""The node's stages beside the usual chain: their time, and the points that a gap needs."""

import open3d

from benchmarks import common
from pcsimp_ros import pipeline, simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import peers
from pcsimp_ros.io import files
from pcsimp_ros.settings import Settings

CROP, SELF = (-40, -40, -2, 40, 40, 3), (-2.5, -1.2, -2, 2, 1.2, 0.5)
GAPS = 0.2, 0.5


def time_of_chain() -> None:
    cloud = files.read(common.data(common.KITTI[0]))
    settings = Settings(crop_box=CROP, self_box=SELF, remove_outliers=True)
    theirs = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud.xyz))
    crop, own = (open3d.geometry.AxisAlignedBoundingBox(b[:3], b[3:]) for b in (CROP, SELF))

    def with_open3d() -> None:
        kept, _ = theirs.crop(crop).crop(own, invert=True).remove_statistical_outlier(3, 2.0)
        kept.voxel_down_sample(0.35)

    def ours() -> None:
        pipeline.reduce(pipeline.prepare(cloud, pipeline.NOT_PLACED, settings).cloud, settings)

    seconds = common.timings({"pcsimp": ours, "Open3D": with_open3d}, 9)
    common.table(
        "Crop, self box, outliers and reduction",
        ["", "ms"],
        [[n, 1e3 * s] for n, s in seconds.items()],
    )


def counts_for_a_gap() -> None:
    def share(xyz: Floats, gap: float) -> float:
        return len(simplify(xyz, max_gap=gap).indices) / len(peers.voxel_grid(xyz, gap / 3**0.5))

    rows = [
        [name, *(share(common.reference(name).points, gap) for gap in GAPS)]
        for name in common.LIDAR_SET
    ]
    rows.append(["geometric mean", *common.geometric_mean([row[1:] for row in rows]).tolist()])
    common.table(
        "Points, as a share of the voxel grid's with the same guarantee",
        ["", *map(str, GAPS)],
        rows,
    )


def main() -> None:
    time_of_chain()
    counts_for_a_gap()
