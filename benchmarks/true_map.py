"""The map against the world: traffic, de-skewing, poor poses and SLAM. It draws every map."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from dufomap import dufomap
from scipy.spatial import cKDTree

from benchmarks import common
from benchmarks.real_maps import (
    AS_GIVEN,
    CELL,
    HELD_WITHIN,
    NEAR,
    THREADS,
    by_odometry,
    carmen_bag,
    cells,
    emptied,
    held_and_removed,
    map_of,
    map_of_sequence,
    share_within,
    static_and_moving,
)
from benchmarks.sequences import Sequence
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import pictures
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.mapping.inputs.recording import Source, map_recording
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.registration import one_in_each_voxel
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

OFTEN = 3
ROUNDS = 5
DUFOMAP_GRID = 0.2, 0.2, 1
"""DUFOMap's resolution, and its d_s and d_p for range noise and for errors of the poses."""
STILL_SCENES = (
    "hall",
    "livox_courtyard",
    "livox_courtyard_again",
    "shack",
    "riverside",
    "kitti_street",
)
PLANAR_BAGS = {
    "TurtleBot 4": "turtlebot4_rplidar",
    "Hokuyo": "hokuyo_odom_tf.bag",
    "Neato": "neato_scan_and_cloud",
    "Hokuyo, relocalised": "hokuyo_relocalise.bag",
}


def draw(name: str, clouds: dict[str, Floats]) -> None:
    figure = pictures.side_by_side(clouds, name, share=pictures.WHOLE_VIEW)
    figure.savefig(common.output(f"true_{name.replace(' ', '_')}.png"), dpi=pictures.DPI)


def cleaned_by_us(
    sequence: Sequence, frames: list[PointCloud], clock: Callable[[], float] = time.perf_counter
) -> tuple[Floats, float]:
    """Returns the map, and the seconds from each frame's arrival until it is in the store."""
    settings = Settings(threads=THREADS)
    mapper = Mapper(settings, on_drop=id, on_note=id)
    front_end = FrontEnd(settings, to_map=Output(mapper.add))
    stamps, poses, _ = sequence.trajectory
    started = clock()
    for number, (frame, stamp, pose) in enumerate(zip(frames, stamps.tolist(), poses, strict=True)):
        front_end.poses.add_file_pose(Header(stamp, "map"), tuple(pose))
        front_end.add(
            Frame(PointCloud(frame.records, Header(stamp, "lidar")), "", number, settings)
        )
        front_end.advance(number)
    front_end.advance()
    mapper.figures()  # This waits for the last votes.
    seconds = clock() - started
    return mapper.state().snapshot(settings).xyz, seconds / len(frames)


def cleaned_by_dufomap(
    frames: list[tuple[PointCloud, Transform]], clock: Callable[[], float] = time.perf_counter
) -> tuple[Floats, float, float]:
    """Returns the map, and a frame's seconds with and without the labelling of its points."""
    peer = dufomap(*DUFOMAP_GRID, num_threads=THREADS)
    placed = [
        (pose.apply(frame.xyz).astype(np.float32), np.vstack([pose.matrices[0], [0, 0, 0, 1]]))
        for frame, pose in frames
    ]
    started = clock()
    for xyz, pose in placed:
        peer.run(xyz, pose, cloud_transform=False)
    integrating = clock() - started
    labels = [peer.segment(xyz, pose, cloud_transform=False) for xyz, pose in placed]
    whole = clock() - started
    kept = [xyz[is_moving == 0] for (xyz, _), is_moving in zip(placed, labels, strict=True)]
    return np.vstack(kept), whole / len(frames), integrating / len(frames)


def traffic() -> None:
    sequence = Sequence.named("kitti_traffic")
    frames = sequence.frames()
    static, moving = static_and_moving(sequence)
    clouds = [frame for frame, _ in frames]
    rounds = [(cleaned_by_us(sequence, clouds), cleaned_by_dufomap(frames)) for _ in range(ROUNDS)]
    rows = []
    for name, results in zip(
        ("pcsimp", "DUFOMap at 0.2 m"), zip(*rounds, strict=True), strict=True
    ):
        kept = results[0][0]
        held, removed = held_and_removed(static, moving, kept)
        milliseconds = 1000 * np.median([result[1] for result in results])
        rows.append([name, f"{len(kept):,}", f"{held:.2%}", f"{removed:.2%}", milliseconds])
    common.table("kitti_traffic", ["", "points", "held", "removed", "ms a frame"], rows)
    integrating = 1000 * np.median([theirs[2] for _, theirs in rounds])
    print(
        f"\nOf DUFOMap's time, {integrating:.1f} ms go on integrating, and the rest on labelling."
    )
    as_given = map_of_sequence(sequence, **AS_GIVEN)
    draw("kitti_traffic", {"As given": as_given, "pcsimp": rounds[0][0][0]})


def still_scenes() -> None:
    rows = []
    for name in STILL_SCENES:
        sequence = Sequence.named(name)
        placed = [pose.apply(frame.xyz) for frame, pose in sequence.frames()]
        sample = np.vstack(placed)[::20]
        witnesses = sum(
            np.isfinite(cKDTree(xyz).query(sample, distance_upper_bound=NEAR)[0]) for xyz in placed
        )
        kept = map_of_sequence(sequence)
        held = share_within(sample[witnesses >= OFTEN], kept, HELD_WITHIN)
        shares = held, share_within(sample, kept, HELD_WITHIN), emptied(np.vstack(placed), kept)
        rows.append([name, *(f"{share:.2%}" for share in shares)])
        draw(name, {"As given": map_of_sequence(sequence, **AS_GIVEN), "pcsimp": kept})
    common.table(
        "Held", ["", "of points seen by three frames", "of all points", "columns emptied"], rows
    )


def poor_odometry() -> None:
    rows = []
    for title, name in PLANAR_BAGS.items():
        path = common.data(f"bags/{name}")
        as_given, uncleaned, kept = by_odometry(path), map_of(path, keep_moving=True), map_of(path)
        counts = [cells(xyz[:, :2]) for xyz in (as_given, uncleaned, kept)]
        rows.append([title, *counts, counts[-1] / counts[0], f"{len(kept):,}"])
        draw(title, {"Odometry": as_given, "Refined": uncleaned, "Refined and cleaned": kept})
    headings = ["", "odometry", "refined", "and cleaned", "ratio", "points"]
    common.table("Occupied 5 cm cells", headings, rows)


def skew() -> None:
    sequence = Sequence.named("u_turn")
    maps = {
        f"deskew {mode}": map_of_sequence(sequence, deskew=mode, map_points=5_000_000, **AS_GIVEN)
        for mode in ("off", "auto")
    }
    rows = [[name, cells(xyz, 0.1), cells(xyz, 0.2)] for name, xyz in maps.items()]
    common.table("u_turn: occupied cells", ["", "10 cm", "20 cm"], rows)
    maps["Defaults"] = map_of_sequence(sequence)
    draw("u_turn", maps)


def slam() -> None:
    rows = []
    for name in "intel", "fr079":
        with tempfile.TemporaryDirectory() as folder:
            bag = Path(folder, "bag")
            walls = carmen_bag(name, bag)
            as_given, kept = map_of(bag, **AS_GIVEN), map_of(bag, trajectory_topic="/path")
        shares = share_within(kept, walls, NEAR), share_within(walls, kept, NEAR)
        rows.append([name, *map(cells, (as_given, walls, kept)), *(f"{s:.1%}" for s in shares)])
        slams = walls[one_in_each_voxel(walls, CELL)]
        draw(name, {"SLAM's own scans": slams, "pcsimp, following the Path": kept})
    headings = ["", "odometry", "SLAM's scans", "pcsimp", "ours near SLAM's", "SLAM's near ours"]
    common.table("Occupied 5 cm cells, and points within 10 cm", headings, rows)


def no_poses() -> None:
    sequence = Sequence.named("kitti_traffic")
    settings = Settings(threads=THREADS)
    mapper, state = map_recording(Source(sequence.folder / "frames"), settings, logs_poses=True)
    theirs = Transform.from_poses(sequence.trajectory.poses)
    route = (theirs[0].inverse() @ theirs).translation
    ours = mapper.used_poses()[1].translation
    length = np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
    worst = np.linalg.norm(ours - route, axis=1).max()
    print(f"\nWith no poses, the route is within {worst:.2f} m of KISS-ICP's, of {length:.1f} m.")
    draw("kitti_traffic with no poses", {"pcsimp": state.snapshot(settings).xyz})


def main() -> None:
    for part in traffic, still_scenes, poor_odometry, skew, slam, no_poses:
        part()
