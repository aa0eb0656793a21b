"""The node's stages beside the usual chain: time, counts, and the odometry that they allow."""

import numpy as np
import open3d
from kiss_icp.config import KISSConfig
from kiss_icp.kiss_icp import KissICP
from scipy.spatial.transform import Rotation

from benchmarks import common
from benchmarks.sequences import Sequence
from pcsimp_ros import pipeline, simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import peers
from pcsimp_ros.io import files
from pcsimp_ros.settings import Settings

CROP, SELF = (-40, -40, -2, 40, 40, 3), (-2.5, -1.2, -2, 2, 1.2, 0.5)
GAPS = 0.2, 0.5
HEADINGS = 6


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


def route(frames: list[Floats]) -> Floats:
    config = KISSConfig()
    config.data.deskew, config.mapping.voxel_size = False, config.data.max_range / 100
    odometry, positions = KissICP(config), []
    for xyz in frames:
        odometry.register_frame(xyz, np.array([]))
        positions.append(odometry.last_pose[:3, 3])
    return np.array(positions)


def odometry_errors(name: str) -> list[object]:
    """One run is partly luck, so it is repeated with the frames turned before they are reduced."""
    frames = [files.read(path).xyz.astype(np.float64) for path in Sequence.named(name).paths]
    sizes = [peers.voxel_size(xyz, len(xyz) // 10) for xyz in frames[::4]]
    whole, errors = route(frames), []
    for heading in np.arange(HEADINGS) * np.pi / 2 / HEADINGS:
        turn = Rotation.from_euler("z", heading).as_matrix()
        ours = [xyz[simplify(xyz @ turn).indices] for xyz in frames]
        grids = [xyz[peers.voxel_grid(xyz @ turn, sizes[n // 4])] for n, xyz in enumerate(frames)]
        errors.append(
            [np.linalg.norm(route(kept) - whole, axis=1).mean() for kept in (ours, grids)]
        )
    return [name, *(f"{error:.3f}" for error in (*errors[0], *np.mean(errors, axis=0)))]


def main() -> None:
    time_of_chain()
    counts_for_a_gap()
    rows = map(odometry_errors, ("kitti_traffic", "u_turn"))
    headings = ["", "pcsimp", "voxel grid", f"over {HEADINGS} headings: pcsimp", "voxel grid"]
    common.table("KISS-ICP's mean distance from its full-cloud route, m", headings, rows)
