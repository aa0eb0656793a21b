"""Decides from the evidence what a topic's per-point times mean.

A cloud may keep its time field after another node has de-skewed it, and times that count up from
zero do not say whether the stamp is at the sweep's start or its end. Under the right reading, frames
from different places agree best with each other.
"""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.poses.registration import FEWEST_POINTS, Surface, one_in_each_voxel, voxel_for
from pcsimp_ros.poses.transform import Transform

KNOTS = 17
"""Poses are looked up at this many times in a sweep, and blended between them."""
SLIGHTEST_SKEW = 0.03
TYPICAL_RANGE = 10.0
"""A sweep that bends a point at this range by less than that shows nothing, and needs no verdict."""
FRAMES_IN_A_TRIAL = 7
MOST_TRIALS = 8
CLEARLY_BETTER = 0.85
"""The times are taken as they stand, unless another reading cuts the misfit to this share."""
SAMPLE_POINTS = 20_000
MATCHED_POINTS = 3000


class Timing(Enum):
    """A reading of the per-point times, in the words that tell the user of it."""

    AS_GIVEN = "each point is placed at its own time"
    STAMP_AT_END = "each point is placed at its own time, with the stamp at the sweep's end"
    IGNORED = "the clouds are de-skewed already, so their times are ignored"


class Motion(NamedTuple):
    """T_map_cloud at evenly spaced stamps across a sweep, or at its one stamp."""

    stamps: Ints
    poses: Transform


def knot_stamps(cloud: PointCloud, timing: Timing) -> Ints:
    """Returns the stamps at which this reading needs the cloud's pose."""
    stamp, times = cloud.header.stamp, cloud.times
    if times is None or stamp == 0 or timing is Timing.IGNORED:
        return np.array([stamp])
    first, last = int(times.min()), int(times.max())
    start = stamp - (last - first) if timing is Timing.STAMP_AT_END else stamp + first
    return start + np.arange(KNOTS) * (last - first) // (KNOTS - 1)


def knot_places(cloud: PointCloud, knots: int) -> Floats | None:
    """Returns where each point's time lies among so many knots, or None if one pose serves all."""
    if cloud.times is None or knots == 1:
        return None
    after_start = (cloud.times - cloud.times.min()).astype(np.float32)
    places: Floats = after_start * np.float32((knots - 1) / max(float(after_start.max()), 1))
    return places


@dataclass
class Candidate:
    """A frame, and its motion under each reading for which the poses are known."""

    cloud: PointCloud
    motions: dict[Timing, Motion]

    @property
    def is_bent(self) -> bool:
        """Whether the sensor moved enough during the sweep for the reading to matter."""
        poses = self.motions[Timing.AS_GIVEN].poses
        return bool(poses[0].distance_to(poses[-1], TYPICAL_RANGE)[0] > SLIGHTEST_SKEW)

    def placed(self, timing: Timing, most_points: int) -> Floats:
        """Returns an even sample of the points, placed under this reading."""
        sample = self.cloud.take(np.arange(0, len(self.cloud), len(self.cloud) // most_points | 1))
        poses = self.motions[timing].poses
        return poses.apply(sample.xyz, knot_places(sample, len(poses)))


class TimingJudge:
    """Weighs the readings for one topic, on a few runs of frames in which the sensor moves."""

    def __init__(self) -> None:
        self.timing = Timing.AS_GIVEN
        self.trials = 0
        self._run: list[Candidate] = []
        self._misfits = dict.fromkeys(Timing, 0.0)

    @property
    def is_finished(self) -> bool:
        """Whether the verdict is final."""
        return self.trials >= MOST_TRIALS

    def add(self, candidate: Candidate) -> None:
        """Takes a frame as evidence, if it can be."""
        # Layers of one sensor see different things, and so only one of them is compared.
        is_comparable = not self._run or (
            candidate.cloud.header.frame_id == self._run[0].cloud.header.frame_id
        )
        if is_comparable and len(candidate.cloud) >= FEWEST_POINTS and candidate.is_bent:
            self._run.append(candidate)
        if len(self._run) >= FRAMES_IN_A_TRIAL:
            self.conclude_trial()

    def conclude_trial(self) -> None:
        """Compares the earliest frames of the run with its last."""
        run, self._run = self._run, []
        if len(run) < 2:
            return
        self.trials += 1
        # The first frame of a recording may have no poses from before its stamp.
        first, last = max(run[:-1][:2], key=lambda frame: len(frame.motions)), run[-1]
        voxel = voxel_for(first.cloud.xyz)
        misfits = {}
        for timing in first.motions.keys() & last.motions.keys():
            points = first.placed(timing, SAMPLE_POINTS)
            surface = Surface(points[one_in_each_voxel(points, voxel)], voxel, is_planar=False)
            misfits[timing] = surface.misfit(last.placed(timing, MATCHED_POINTS))
        for timing in Timing:
            self._misfits[timing] += misfits.get(timing, misfits[Timing.AS_GIVEN])
        best = min(Timing, key=lambda timing: self._misfits[timing])
        is_clear = self._misfits[best] < CLEARLY_BETTER * self._misfits[Timing.AS_GIVEN]
        self.timing = best if is_clear else Timing.AS_GIVEN
