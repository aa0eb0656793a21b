"""KISS-ICP on a tenth of each frame: against its route on the full frames, and the true route."""

import numpy as np
from kiss_icp.config import KISSConfig
from kiss_icp.kiss_icp import KissICP
from scipy.spatial.transform import Rotation

from benchmarks import common
from benchmarks.sequences import Sequence
from pcsimp_ros import simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import peers, simulator
from pcsimp_ros.io import files

HEADINGS = 6
FRAMES_A_VOXEL_SIZE = 4
"""The search for the grid's size is slow, so this many frames in a row share one size."""
SENSORS = {64: 8.0, 32: 5.0}
"""The beams of each simulated sensor, and its speed in metres a second."""
COLUMNS = 1024
STARTS = 0, 7, 19, 33
"""Seconds into the simulated drive."""
PERIODS = np.minimum(np.arange(70) / 100, 0.1)
"""The seconds of driving between frames. They rise from zero, as KISS-ICP starts from rest."""


def route(frames: list[Floats]) -> Floats:
    config = KISSConfig()
    config.data.deskew = False
    config.mapping.voxel_size = config.data.max_range / 100
    odometry = KissICP(config)
    positions = []
    for xyz in frames:
        odometry.register_frame(xyz, np.array([]))
        positions.append(odometry.last_pose[:3, 3])
    return np.array(positions)


def reduced_routes(frames: list[Floats], heading: float = 0) -> list[Floats]:
    """The routes on our points and on the grid's. Both choose from frames turned by `heading`."""
    turn = Rotation.from_euler("z", heading).as_matrix()
    sizes = [peers.voxel_size(xyz, len(xyz) // 10) for xyz in frames[::FRAMES_A_VOXEL_SIZE]]
    ours = [xyz[simplify(xyz @ turn).indices] for xyz in frames]
    grids = [
        xyz[peers.voxel_grid(xyz @ turn, sizes[number // FRAMES_A_VOXEL_SIZE])]
        for number, xyz in enumerate(frames)
    ]
    return [route(ours), route(grids)]


def distances(routes: list[Floats], reference: Floats) -> Floats:
    return np.linalg.norm(np.array(routes) - reference, axis=2).mean(axis=1)


def from_full_route(name: str) -> list[object]:
    """One run is partly luck, so it is repeated with the frames turned before they are reduced."""
    frames = [files.read(path).xyz.astype(np.float64) for path in Sequence.named(name).paths]
    whole = route(frames)
    headings = np.arange(HEADINGS) * np.pi / 2 / HEADINGS
    errors = [distances(reduced_routes(frames, heading), whole) for heading in headings]
    return [name, *(f"{error:.3f}" for error in (*errors[0], *np.mean(errors, axis=0)))]


def from_true_route(beams: int, speed: float) -> list[object]:
    drive = simulator.driving(speed)
    errors = []
    for start in STARTS:
        times = start + np.cumsum(PERIODS)
        sweeps = [simulator.spinning_frame(drive, time, beams, COLUMNS).xyz for time in times]
        frames = [xyz[np.isfinite(xyz[:, 0])].astype(np.float64) for xyz in sweeps]
        poses = np.array([drive(time) for time in times])
        truth = Rotation.from_quat(poses[0, 3:]).inv().apply(poses[:, :3] - poses[0, :3])
        errors.append(distances([*reduced_routes(frames), route(frames)], truth))
    return [f"{beams} beams", *(f"{error:.2f}" for error in np.mean(errors, axis=0))]


def main() -> None:
    common.table(
        "KISS-ICP's mean distance from its full-cloud route, m",
        ["", "pcsimp", "voxel grid", f"over {HEADINGS} headings: pcsimp", "voxel grid"],
        map(from_full_route, ("kitti_traffic", "u_turn")),
    )
    common.table(
        f"Its mean distance from the true route, m, over {len(STARTS)} simulated drives",
        ["", "pcsimp", "voxel grid", "full frames"],
        [from_true_route(beams, speed) for beams, speed in SENSORS.items()],
    )
