"""Sites: 18 km of road offline and live, an hour in one hall, and serving 50 million points."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from std_srvs.srv import Trigger

from benchmarks import common
from benchmarks.rig import paced, rig
from benchmarks.sequences import Sequence
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.io.bags.topics import encode
from pcsimp_ros.io.messages import CLOUD, message_values
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.sites.saving import SiteFile
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.settings import Settings

GAP = 0.2
ROADS, SERVED_POINTS = 20, 50_000_000
"""riverside's 895 m are laid out so many times, a kilometre apart, and then until that size."""
SHOWN_ROADS = 2, 10, ROADS
LIVE_RATE = 20
HALL_SECONDS, HALL_RATE = 3600, 2


def posed(name: str) -> list[tuple[PointCloud, Floats]]:
    sequence = Sequence.named(name)
    clouds = [PointCloud.from_xyz(frame.xyz.astype("f4")) for frame, _ in sequence.frames()]
    return list(zip(clouds, sequence.trajectory.poses, strict=True))


def road(
    frames: list[tuple[PointCloud, Floats]], number: int
) -> Iterator[tuple[PointCloud, Floats]]:
    for step, (cloud, pose) in enumerate(frames, start=number * len(frames)):
        header = Header(simulator.START + step * SECOND, simulator.FRAME)
        yield PointCloud(cloud.records, header), pose + np.eye(7)[1] * 1000 * number


class Offline:
    """The node's mapper and its site, without ROS."""

    def __init__(self, path: Path) -> None:
        self._settings = Settings(map_gap=GAP, map_frame="map")
        self._mapper = Mapper(self._settings, on_drop=print, on_note=print, beside=path)
        self._front_end = FrontEnd(self._settings, to_map=Output(self._mapper.add))
        self.site = SiteFile(path, self._settings)

    def add(self, cloud: PointCloud, pose: Floats) -> None:
        self._front_end.poses.add_file_pose(cloud.header._replace(frame_id="map"), tuple(pose))
        self._front_end.add(Frame(cloud, "", 0, self._settings))
        self._front_end.advance()

    def save(self) -> int:
        return self.site.save(self._mapper.state())


def long_road(path: Path) -> list[list[Any]]:
    frames, run, rows = posed("riverside"), Offline(path), []
    with closing(run.site):
        for number in count():
            started = time.perf_counter()
            for cloud, pose in road(frames, number):
                run.add(cloud, pose)
            mapped, points = time.perf_counter(), run.save()
            times = 1000 * (mapped - started) / len(frames), time.perf_counter() - mapped
            if number + 1 in SHOWN_ROADS:
                size, peak = size_of(path) / 1e6, common.memory("VmHWM")
                rows.append(
                    [
                        f"{0.895 * (number + 1):.1f}",
                        f"{points:,}",
                        f"{size:.0f}",
                        *times,
                        f"{peak:.0f}",
                    ]
                )
            if points >= SERVED_POINTS:
                break
    return rows


def one_hall(path: Path) -> None:
    """The real frames come round again and again, each time with new noise in ranges and poses."""
    frames, run, rng, rows = posed("hall"), Offline(path), np.random.default_rng(0), []
    with closing(run.site):
        for step in range(1, HALL_SECONDS * HALL_RATE + 1):
            cloud, pose = frames[step % len(frames)]
            xyz = cloud.xyz[rng.integers(8) :: 8]
            xyz = xyz * (
                1 + rng.normal(0, 0.01, (len(xyz), 1)) / np.linalg.norm(xyz, axis=1)[:, None]
            )
            turn = Rotation.from_quat(pose[3:]) * Rotation.from_rotvec(rng.normal(0, 0.0005, 3))
            header = Header(simulator.START + step * SECOND // HALL_RATE, simulator.FRAME)
            noisy = np.append(pose[:3] + rng.normal(0, 0.005, 3), turn.as_quat())
            run.add(PointCloud.from_xyz(xyz, header=header), noisy)
            if step % (600 * HALL_RATE) == 0:
                rows.append([step // (60 * HALL_RATE), f"{run.save():,}"])
    common.table("Round one hall", ["minutes", "points"], rows)


def live(path: Path) -> None:
    frames, rows = posed("riverside"), []
    given = {"map_file": str(path), "map_gap": GAP, "pose_topic": "odom", "autosave_period": 10.0}
    with rig(mode="map", profile=True, **given) as r:
        clouds, poses = r.publisher(CLOUD, "points"), r.publisher(ODOMETRY, "odom")
        time.sleep(1)
        for number in range(ROADS):
            before = r.cpu_seconds()
            for (cloud, pose), _ in zip(
                road(frames, number), paced(len(frames), LIVE_RATE), strict=True
            ):
                values = {"header": cloud.header._replace(frame_id="map").values()}
                values |= {
                    "child_frame_id": simulator.FRAME,
                    "pose": {"pose": simulator.pose_values(pose)},
                }
                poses.publish(encode(ODOMETRY, values))
                clouds.publish(encode(CLOUD, message_values(cloud)))
            cpu, peak = (
                (r.cpu_seconds() - before) / len(frames),
                common.memory("VmHWM", r.process.pid),
            )
            if number + 1 in SHOWN_ROADS:
                rows.append([f"{0.895 * (number + 1):.1f}", 1000 * cpu, f"{peak:.0f}"])
        client = r.node.create_client(Trigger, "/pcsimp/save_map")
        wait_for(client.service_is_ready, "the service")
        wait_for(client.call_async(Trigger.Request()).done, "the save", 120)
        time.sleep(2)
        common.table("Through the node", ["km", "CPU ms a frame", "peak MB"], rows)
        print(f"\n{r.status['map frames']} of {ROADS * len(frames)} frames entered the map.")


def serving(path: Path) -> None:
    arrivals: dict[str, float] = {}
    with rig(mode="serve", map_file=str(path)) as r:
        started, latched = time.monotonic(), qos.profile(1, latched=True)
        for topic, kind in ("map", CLOUD), ("grid", "nav_msgs/msg/OccupancyGrid"):

            def heard(_: bytes, topic: str = topic) -> None:
                arrivals.setdefault(topic, time.monotonic() - started)

            r.node.create_subscription(
                message_class(kind), f"/pcsimp/{topic}", heard, latched, raw=True
            )
        wait_for(lambda: len(arrivals) == 2, "the map and its grid", 60)
        time.sleep(3)
        peak = common.memory("VmHWM", r.process.pid)
        print(
            f"\nOf {Site.open(path).points:,} points, the map came after {arrivals['map']:.1f} s "
            f"and the grid after {arrivals['grid']:.1f} s, in {peak:.0f} MB."
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:  # 3 GB
        folder = Path(name)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows = pool.submit(long_road, folder / "road.site").result()
        headings = ["km", "points", "MB on disk", "ms a frame", "s to save 895 m", "peak MB"]
        common.table("A long road", headings, rows)
        serving(folder / "road.site")
        live(folder / "live.site")
        one_hall(folder / "hall.site")
