"""The map under 2,000 simulated 64-beam frames parked and 2,000 driving, with 500,000 points."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree
from std_srvs.srv import Trigger

from benchmarks import common
from benchmarks.rig import paced, rig
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.messages import CLOUD, message_values, read_message
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.buffer import ODOMETRY, TF
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.settings import MOST_POINTS, Settings

PHASE = 2000
MAP_POINTS = Settings().map_budget
CORRECTED_AT = 2 * PHASE - 250
"""At this frame, SLAM's pose jumps by a metre and a half, and so the full map is corrected."""
JUMP = 1.5


def route(seconds: float) -> np.ndarray:
    """Parked, then 1 km down the street."""
    return simulator.driving(5)(max(seconds - PHASE / 10, 0))


def simulate(folder: Path, step: int) -> None:
    (folder / str(step)).write_bytes(
        encode(CLOUD, message_values(simulator.spinning_frame(route, step / 10)))
    )


def pose(step: int) -> bytes:
    return encode(ODOMETRY, simulator.odometry(route, step / 10))


def costs(frame: Callable[[int], bytes]) -> None:
    settings = Settings(map_frame=simulator.WORLD)
    mapper = Mapper(settings, on_drop=print, on_note=print)
    front_end = FrontEnd(settings, to_map=Output(mapper.add))
    seconds, sizes = [], []
    for step in range(2 * PHASE):
        front_end.poses.add_pose(Message(Topic("", ODOMETRY), 0, pose(step)).decode())
        cloud = read_message(Message(Topic("", CLOUD), 0, frame(step)).decode(), MOST_POINTS)
        started = time.perf_counter()
        front_end.add(Frame(cloud, "", step / 10, settings))
        front_end.advance(step / 10)
        seconds.append(time.perf_counter() - started)
        is_full = sizes[-1:] == [MAP_POINTS]
        sizes.append(MAP_POINTS if is_full else mapper.figures().points)
    full = sizes.index(MAP_POINTS)
    first, *_, last = (part.mean() * 1e3 for part in np.array_split(np.array(seconds[full:]), 10))
    print(
        f"\nParked: {sizes[0]:,} points after 1 frame, {sizes[9]:,} after 10, "
        f"{sizes[PHASE - 1]:,} after {PHASE:,}."
    )
    print(
        f"Full at frame {full}. Then the first tenth costs {first:.1f} ms a frame, the last "
        f"{last:.1f} ms: {last / first:.2f} times."
    )


def correction(step: int) -> bytes:
    translation = {"x": 0.0, "y": JUMP * (step >= CORRECTED_AT), "z": 0.0}
    link = {
        "header": Header(simulator.START + step * 10**8, "map").values(),
        "child_frame_id": simulator.WORLD,
        "transform": {"translation": translation, "rotation": {"w": 1.0}},
    }
    return encode(TF, {"transforms": [link]})


def live(frame: Callable[[int], bytes]) -> None:
    with rig(mode="both", pose_topic="odom", profile=True) as r:
        clouds, poses = r.publisher(CLOUD, "points"), r.publisher(ODOMETRY, "odom")
        transforms = r.publisher(TF, "/tf")
        time.sleep(1)
        rows, resident = [], []
        for step in paced(2 * PHASE, 10):
            poses.publish(pose(step))
            transforms.publish(correction(step))
            r.send(clouds, frame(step), simulator.START + step * 10**8)
            resident.append(common.memory(pid=r.process.pid))
            if (step + 1) % 500 == 0:
                rows.append(
                    [step + 1, *r.percentiles(list(r.sent)[-500:]), f"{max(resident[-500:]):.0f}"]
                )
        time.sleep(2)
        saved = r.node.create_client(Trigger, "/pcsimp/save_map")
        wait_for(saved.service_is_ready, "the service")
        wait_for(saved.call_async(Trigger.Request()).done, "the save")
        common.table("Live, at 10 Hz", ["until frame", "median ms", "p99 ms", "peak MB"], rows)
        slowest = max(r.latencies[stamp] for stamp in list(r.sent)[CORRECTED_AT:][:50])
        print(f"\nThe slowest of the 50 frames after the correction took {slowest:.0f} ms.")
        peak = common.memory("VmHWM", r.process.pid)
        print(
            f"\n{len(r.latencies):,} of {len(r.sent):,} answered, peak {peak:.0f} MB. The "
            f"node says: {r.status}"
        )
        print((r.folder / "node.log").read_text())
        tree = cKDTree(files.read(r.folder / "map.pcd").xyz - (0, JUMP, 0))
    for name, step in ("start", 0), ("middle", 3 * PHASE // 2), ("end", 2 * PHASE - 1):
        xyz = simulator.spinning_frame(route, step / 10).xyz
        gaps = tree.query(
            Transform.from_poses(route(step / 10)[None]).apply(xyz[np.isfinite(xyz[:, 0])])
        )[0]
        print(
            f"From a frame at the route's {name} to the map: mean {gaps.mean():.3f} m, "
            f"worst {gaps.max():.2f} m"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:  # 8 GB
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(simulate, Path(name)), range(2 * PHASE), chunksize=50))
        for measure in costs, live:
            measure(lambda step: Path(name, str(step)).read_bytes())
