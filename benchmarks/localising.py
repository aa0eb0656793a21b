"""How well a robot finds itself on our map, against one of as many voxel centroids.

The maps are made of a recording's even frames. Some of its odd frames are then registered to them
with small_gicp, from a wrong start. The error is how far one ends from its place on the stack.
"""

from typing import Any

import numpy as np
import small_gicp
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pcsimp_ros
from benchmarks import common
from benchmarks.sequences import Sequence
from pcsimp_ros.arrays import Floats
from pcsimp_ros.codec import tiling
from pcsimp_ros.evaluation import peers

CHOSEN_ON = {"hall": 3000, "shack": 2000, "livox_courtyard": 4000, "kitti_street": 15_000}
OTHERS = {"livox_courtyard_again": 4000, "riverside": 30_000, "kitti_traffic": 10_000}
TRIED_FRAMES = 40
WRONG_STARTS = (0.5, 3), (1.0, 5)
"""Metres and degrees."""
REACHES = 2.0, 0.7
DENSE_VOXELS, FRAME_VOXELS = 100, 30
"""So many voxels of the dense stack, and of a frame, span the sensor's typical range."""

Trial = tuple[Any, Floats, Floats]
"""A frame, the pose that it starts from, and the right one."""


def centroids(xyz: Floats, side: float) -> Floats:
    groups, _, sizes = tiling.group(tiling.in_steps(xyz, side))
    return tiling.means(xyz.T, groups, sizes).T


def with_normals(xyz: Floats) -> tuple[Any, Any]:
    cloud = small_gicp.PointCloud(np.ascontiguousarray(xyz, np.float64))
    tree = small_gicp.KdTree(cloud)
    small_gicp.estimate_normals_covariances(cloud, tree, num_neighbors=10)
    return cloud, tree


def registered(
    target: tuple[Any, Any], frame: Any, pose: Floats, kind: str, reach: float
) -> Floats:
    limits = {"max_correspondence_distance": reach, "max_iterations": 25}
    found = small_gicp.align(target[0], frame, target[1], pose, registration_type=kind, **limits)
    return found.T_target_source


def error_on(xyz: Floats, trials: list[Trial]) -> float:
    """Returns the geometric mean of the median errors of GICP and of point-to-plane ICP."""
    target, medians = with_normals(xyz), []
    for kind in "GICP", "PLANE_ICP":
        errors = []
        for frame, pose, right in trials:
            for reach in REACHES:
                pose = registered(target, frame, pose, kind, reach)
            errors.append(np.linalg.norm(pose[:3, 3] - right[:3, 3]))
        medians.append(np.median(errors))
    return float(np.sqrt(np.prod(medians)))


def prepare(name: str, budget: int | None) -> tuple[Floats, Floats, list[Trial]]:
    """Returns our map of the even frames, the stack of them, and the trials."""
    frames = Sequence.named(name).frames()
    poses = [np.vstack([pose.matrices[0], np.eye(4)[3]]) for _, pose in frames]
    mapper = pcsimp_ros.Mapper(map_points=budget)
    for (frame, _), pose in zip(frames[::2], poses[::2], strict=True):
        mapper.add(frame.xyz, pose)
    stack = np.vstack([pose.apply(frame.xyz) for frame, pose in frames[::2]])
    typical = np.median([np.median(np.linalg.norm(frame.xyz, axis=1)) for frame, _ in frames])
    dense, rng, trials = (
        with_normals(centroids(stack, typical / DENSE_VOXELS)),
        np.random.default_rng(1),
        [],
    )
    for number in np.unique(np.linspace(1, len(frames) - 3, TRIED_FRAMES).astype(int) | 1):
        frame = with_normals(centroids(frames[number][0].xyz, typical / FRAME_VOXELS))[0]
        right = registered(dense, frame, poses[number], "GICP", 0.5)
        for metres, degrees in WRONG_STARTS:
            start, bearing = right.copy(), rng.uniform(0, 2 * np.pi)
            turn = Rotation.from_rotvec([0, 0, rng.choice([-degrees, degrees])], degrees=True)
            start[:3, :3] = turn.as_matrix() @ right[:3, :3]
            start[:2, 3] += metres * np.cos(bearing), metres * np.sin(bearing)
            trials.append((frame, start, right))
    return mapper.map().xyz, stack, trials


def ratios(name: str, budget: int) -> Floats:
    mapped, stack, trials = prepare(name, budget)
    figures = []
    for xyz in mapped, centroids(stack, peers.voxel_size(stack, budget)):
        gaps = cKDTree(xyz).query(stack[::10])[0]
        figures.append([error_on(xyz, trials), gaps.mean(), np.quantile(gaps, 0.99)])
    return np.divide(*figures)


def main() -> None:
    for title, budgets in ("Where the constants were chosen", CHOSEN_ON), ("Others", OTHERS):
        found = {f"{name}, {budget:,}": ratios(name, budget) for name, budget in budgets.items()}
        found["geometric mean"] = np.exp(np.log([*found.values()]).mean(axis=0))
        rows = [[name, *figures] for name, figures in found.items()]
        common.table(title, ["", "localising", "mean", "p99"], rows)
