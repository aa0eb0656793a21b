"""Maps against voxel maps, against Draco, and live against offline."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from std_srvs.srv import Trigger

from benchmarks import common, recordings
from benchmarks.real_maps import map_of
from benchmarks.rig import rig
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.evaluation import peers, pictures, simulator
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.inputs.bag import BagFeeder
from pcsimp_ros.mapping.inputs.recording import SILENT
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.ros.player import Player
from pcsimp_ros.settings import Settings

AS_POSED = {"keep_moving": True, "refine_poses": "off"}
"""Thinning is measured against the posed input, so nothing else may change the points."""


class Witness:
    """A bag's map, and every posed point before the parking filter, thinned to a fine grid."""

    def __init__(self, path: Path, budget: int, grid: float) -> None:
        settings = Settings(map_points=budget, **AS_POSED)
        self._mapper = Mapper(settings, on_drop=id, on_note=id)
        self._grid, self.posed = CellSet(grid, 0, 30_000_000), []
        front_end = FrontEnd(settings, to_map=Output(self._add))
        with Bag(path) as bag:
            BagFeeder(bag, bag.lidar_topics(), front_end, self._mapper).run(SILENT.progress)
        front_end.advance()

    def _add(self, posed: PosedFrame) -> None:
        self._mapper.add(posed)
        correction = posed.correction or Transform.identity()
        xyz = posed.frame.placed(correction @ posed.motion.poses, slice(None))
        numbers, first = np.unique(self._grid.visit(xyz, claim=True), return_index=True)
        self.posed.append(xyz[first[numbers >= sum(map(len, self.posed))]])

    def points(self, budget: int) -> Floats:
        return self._mapper.state().snapshot(self._mapper.settings.changed(map_points=budget)).xyz


def live(path: Path, budget: int) -> Floats:
    with Bag(path) as bag:
        (topic,) = bag.lidar_topics()
        with rig(mode="map", map_points=budget, lossless=True) as r:
            topic.name = "/points" if topic.type == CLOUD else "/scan"
            player = Player(r.node, bag.topics)
            wait_for(player.has_listener, "the node")
            time.sleep(1.5)
            player.play(bag.messages(player.publishers), 4)
            done = "map frames", "dropped: no pose"
            wait_for(lambda: sum(int(r.status[n]) for n in done) == topic.count, "the map", 120)
            client = r.node.create_client(Trigger, "/pcsimp/save_map")
            wait_for(client.service_is_ready, "the service")
            wait_for(client.call_async(Trigger.Request()).done, "the save")
            return files.read(r.folder / "map.pcd").xyz


def sizes(mapper: Witness, of: Reference, folder: Path) -> Iterator[list[Any]]:
    """Coordinates only, each through a real file."""

    def saved(title: str, xyz: Floats, suffix: str, precision: float | None) -> list[Any]:
        path = folder / f"map{suffix}"
        table = PointCloud(join(dict(zip("xyz", xyz.astype(np.float32).T, strict=True))))
        files.write(path, table, Settings(precision=precision), replace=True)
        back = np.unique(files.read(path).xyz, axis=0)
        errors = of.errors(back)
        figures = [f"{errors[m] * 1e3:.0f}" for m in ("mean", "plane", "feature", "worst")]
        return [title, f"{len(back):,}", f"{path.stat().st_size / 1e3:,.0f}", *figures]

    for budget in 50_000, 150_000:
        ours = mapper.points(budget)
        grid = of.points[peers.voxel_grid(of.points, peers.voxel_size(of.points, budget))]
        yield saved("pcsimp, PCD", ours, ".pcd", None)
        yield saved("pcsimp, LAZ at 1 cm", ours, ".laz", 0.01)
        for precision in 0.01, 0.04:
            yield saved(f"pcsimp, Draco at {precision * 100:g} cm", ours, ".drc", precision)
            yield saved(f"voxel grid, Draco at {precision * 100:g} cm", grid, ".drc", precision)
    for precision in 0.05, 0.1, 0.2:
        snapped = np.unique(np.round((of.points - of.points.min(axis=0)) / precision), axis=0)
        title = f"Draco alone at {precision * 100:g} cm, repeats merged"
        yield saved(title, snapped * precision + of.points.min(axis=0), ".drc", precision)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        cases = {
            # the bag, the budget and the fine grid
            "TurtleBot 4": (common.data("bags/turtlebot4_rplidar"), 5000, 0.01),
            "Hokuyo": (common.data("bags/hokuyo_odom_tf.bag"), 10_000, 0.01),
            "KITTI": (recordings.record(folder / "kitti", recordings.kitti()), 50_000, 0.02),
            "simulated nodding LMS100": (
                recordings.record(folder / "nod", simulator.recording("lms100", 8)),
                20_000,
                0.01,
            ),
            "simulated drive": (
                recordings.record(folder / "drive", recordings.long_drive()),
                200_000,
                0.05,
            ),
        }
        for title, (path, budget, grid) in cases.items():
            mapper = Witness(path, budget, grid)
            of, ours, theirs = (
                Reference(np.vstack(mapper.posed)),
                mapper.points(budget),
                live(path, budget),
            )
            picture = pictures.side_by_side(
                {"as posed": ours, "live, with defaults": theirs}, title
            )
            picture.savefig(common.output(f"map_{title.replace(' ', '_')}.png"), dpi=110)
            same = "yes" if np.array_equal(map_of(path, map_points=budget), theirs) else "no"
            rows.append(
                [
                    title,
                    f"{len(ours):,}",
                    f"{len(of.points):,} at {grid * 100:g} cm",
                    *common.relative(of, ours),
                    same,
                ]
            )
            if title == "KITTI":
                headings = ["", "points", "kB", "mean mm", "plane mm", "feature mm", "worst mm"]
                common.table(
                    "The KITTI map: bytes against error", headings, sizes(mapper, of, folder)
                )
        common.table(
            "Over a voxel map's errors",
            ["", "points", "reference", *MEASURES, "live = offline"],
            rows,
        )
