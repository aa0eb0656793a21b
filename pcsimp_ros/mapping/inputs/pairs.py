"""Compares pairs of frames, to settle what an input leaves unsaid."""

from collections.abc import Sequence

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.mapping.cleaning.ray_pattern import Pattern
from pcsimp_ros.poses.registration import Surface, sample_of, voxel_for
from pcsimp_ros.poses.transform import Transform

MOST_PAIRS = 12


def first_of_pairs(frames: int, gap: int = 1) -> list[int]:
    """Returns the numbers of some frames all through a recording, each with another `gap` later."""
    spread = np.linspace(0, frames - 1 - gap, MOST_PAIRS).astype(int)
    return sorted(set(spread.tolist())) if frames > gap else []


def surface_of(xyz: Floats) -> Surface:
    """Returns the surface of a frame, whether it is in its sensor's frame or placed."""
    xyz = xyz[sample_of(len(xyz))]
    voxel = voxel_for(xyz - np.median(xyz, axis=0))
    return Surface(xyz, voxel, is_planar=Pattern.of(xyz).is_planar)


def mean_misfit(pairs: Sequence[tuple[Surface, Floats]], motions: Sequence[Transform]) -> float:
    """Returns how badly each second frame fits the first after its motion, on average."""
    misfits = [
        surface.misfit(motion.apply(xyz[sample_of(len(xyz))]))
        for (surface, xyz), motion in zip(pairs, motions, strict=True)
    ]
    return float(np.mean(misfits)) if misfits else 0.0
