"""Decides from the evidence what a topic's per-point times mean.

A cloud may keep its time field after another node has de-skewed it. Times that count up from zero
do not say whether the stamp is at the sweep's start or its end. The drivers of scanners that spin
clockwise often list the beams backwards. Under the right reading, frames agree best.
"""

import math
from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.sweeps import Motion, Timing, knot_places
from pcsimp_ros.poses.registration import (
    FEWEST_POINTS,
    Surface,
    is_level,
    one_in_each_voxel,
    voxel_for,
)

FRAMES_IN_A_TRIAL = 7
MOST_TRIALS = 8
SCANS_IN_A_TRIAL = 4
MOST_SCAN_TRIALS = 60
"""A scan is cheap to compare and says little, so scans get many more trials."""
CLEARLY_BETTER = 0.85
STANDARD_ERRORS = 2
SLIGHTEST_GAIN = 0.02
"""Another reading must cut the misfit to that share, or steadily by at least this much."""
SAMPLE_POINTS = 20_000
MATCHED_POINTS = 3000


@dataclass
class Candidate:
    """A frame, and its motion under each reading for which the poses are known."""

    cloud: PointCloud
    motions: dict[Timing, Motion]

    def placed(self, timing: Timing, most_points: int) -> Floats:
        """Returns an even sample of the points, placed under this reading."""
        sample = self.cloud.take(np.arange(0, len(self.cloud), len(self.cloud) // most_points | 1))
        poses = self.motions[timing].poses
        return poses.apply(sample.xyz, knot_places(sample, len(poses)))


class TimingJudge:
    """Weighs the readings for one topic, on runs of frames in which the sensor moves."""

    def __init__(self, *, of_scans: bool) -> None:
        self.timing = Timing.AS_GIVEN
        self._of_scans = of_scans
        self._run: list[Candidate] = []
        self._misfits: list[list[float]] = []
        """A row for each trial, and a column for each reading."""

    @property
    def trials(self) -> int:
        """How many comparisons have been made."""
        return len(self._misfits)

    @property
    def is_finished(self) -> bool:
        """Whether the verdict is final."""
        return self.trials >= (MOST_SCAN_TRIALS if self._of_scans else MOST_TRIALS)

    def is_evidence(self, cloud: PointCloud, motion: Motion) -> bool:
        """Returns whether a frame, with its motion as given, can tell the readings apart."""
        # Layers of one sensor see different things, and so only one of them is compared.
        is_same_layer = not self._run or cloud.header.frame_id == self._run[0].cloud.header.frame_id
        is_comparable = is_same_layer and (not self._of_scans or is_level(motion.poses))
        return is_comparable and len(cloud) >= FEWEST_POINTS and motion.is_bent

    def add(self, candidate: Candidate) -> None:
        """Takes a frame as evidence."""
        self._run.append(candidate)
        if len(self._run) >= (SCANS_IN_A_TRIAL if self._of_scans else FRAMES_IN_A_TRIAL):
            self.conclude_trial()

    def conclude_trial(self) -> None:
        """Compares the earliest frames of the run with its last."""
        run = self._run
        self._run = run[2:] if self._of_scans else []
        if len(run) < 2:
            return
        # The first frame of a recording may have no poses from before its stamp.
        first, last = max(run[:-1][:2], key=lambda frame: len(frame.motions)), run[-1]
        voxel = voxel_for(first.cloud.xyz)
        misfits = {}
        for timing in first.motions.keys() & last.motions.keys():
            points = first.placed(timing, SAMPLE_POINTS)
            points = points[one_in_each_voxel(points, voxel)]
            surface = Surface(points, voxel, is_planar=self._of_scans)
            misfits[timing] = surface.misfit(last.placed(timing, MATCHED_POINTS))
        self._misfits.append([misfits.get(timing, misfits[Timing.AS_GIVEN]) for timing in Timing])
        self.timing = self._verdict()

    def _verdict(self) -> Timing:
        misfits = np.array(self._misfits)
        best = int(misfits.mean(axis=0).argmin())
        gains = misfits[:, 0] - misfits[:, best]
        is_large = misfits[:, best].mean() < CLEARLY_BETTER * misfits[:, 0].mean()
        doubt = STANDARD_ERRORS * gains.std() / math.sqrt(len(gains))
        is_steady = len(gains) > STANDARD_ERRORS and gains.mean() > max(doubt, SLIGHTEST_GAIN)
        return list(Timing)[best] if is_large or is_steady else Timing.AS_GIVEN
