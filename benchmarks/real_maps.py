"""The maps of the real recordings, and their figures. The tests hold them to these too."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import recordings, sequences
from benchmarks.sequences import Sequence
from pcsimp_ros.arrays import Floats
from pcsimp_ros.mapping.inputs.recording import Source, map_recording
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

STATIC, MOVING = 1, 2
"""These are the classes of the points in kitti_traffic."""
HELD_WITHIN = 0.3
REMOVED_BEYOND = 0.2
NEAR = 0.1
CELL = 0.05
WELL_SEEN = 20
THREADS = 2
AS_GIVEN = {"keep_moving": True, "refine_poses": "off"}


def map_of(path: Path, trajectory: Path | None = None, **given: Any) -> Floats:
    settings = Settings(threads=THREADS, **given)
    return map_recording(Source(path, trajectory=trajectory), settings)[1].snapshot(settings).xyz


def map_of_sequence(sequence: Sequence, **given: Any) -> Floats:
    return map_of(sequence.folder / "frames", sequence.folder / "poses.tum", **given)


def share_within(points: Floats, kept: Floats, reach: float) -> float:
    return float(np.isfinite(cKDTree(kept).query(points, distance_upper_bound=reach)[0]).mean())


def cells(xyz: Floats, side: float = CELL) -> int:
    return len(np.unique(np.floor(xyz / side), axis=0))


def emptied(stack: Floats, kept: Floats) -> float:
    """Returns the share of the well seen columns of 1 m that the map has no point in."""
    seen, counts = np.unique(np.floor(stack[:, :2]) @ (1, 1j), return_counts=True)
    return float(1 - np.isin(seen[counts >= WELL_SEEN], np.floor(kept[:, :2]) @ (1, 1j)).mean())


def static_and_moving(sequence: Sequence) -> tuple[Floats, Floats]:
    """Returns the labelled points, but for moving ones that lie near anything else."""
    frames = sequence.frames()
    xyz = np.vstack([pose.apply(frame.xyz) for frame, pose in frames])
    classes = np.concatenate([frame.records["classification"] for frame, _ in frames])
    moving = xyz[classes == MOVING]
    is_clear = cKDTree(xyz[classes != MOVING]).query(moving)[0] > REMOVED_BEYOND
    return xyz[classes == STATIC], moving[is_clear]


def held_and_removed(static: Floats, moving: Floats, kept: Floats) -> tuple[float, float]:
    return share_within(static, kept, HELD_WITHIN), 1 - share_within(moving, kept, REMOVED_BEYOND)


def by_odometry(bag: Path) -> Floats:
    """At this resolution no point is merged, so this is all that the odometry places."""
    return map_of(bag, map_resolution=0.001, **AS_GIVEN)


def carmen_bag(name: str, bag: Path) -> Floats:
    """Records a CARMEN log with SLAM's Path, and returns the scans as SLAM placed them."""
    raw, corrected = sequences.carmen(name)
    recordings.record(bag, sequences.carmen_messages(raw, corrected))
    building = []
    for number, pose in corrected.items():
        ranges = raw[number].ranges
        angles = sequences.beam_angles(len(ranges))
        local = ranges[:, None] * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
        local = local[ranges < sequences.CARMEN_NO_RETURN]
        building.append(Transform.from_poses(pose[None]).apply(local))
    return np.vstack(building)
