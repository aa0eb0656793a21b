"""Decides from the evidence what a topic's per-point times mean.

A cloud may keep its time field after another node has de-skewed it. Times that count up from zero
do not say whether the stamp is at the sweep's start or its end. The drivers of scanners that spin
clockwise often list the beams backwards. Under the right reading, frames agree best.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.sweeps import FORESIGHT, Motion, Timing
from pcsimp_ros.poses.link import NoPoseError
from pcsimp_ros.poses.registration import FEWEST_POINTS, Surface, is_level, sample_of, voxel_for
from pcsimp_ros.poses.transform import CLEARLY_BETTER, STILL, Transform

CLOUD_TRIALS, SCAN_TRIALS = (8, 7), (60, 4)
"""How many trials are made, and of how many frames. A scan is cheap, and says little."""
STANDARD_ERRORS = 2
SLIGHTEST_GAIN = 0.02
"""Another reading must be clearly better, or steadily better by at least this much."""


class _Witness(NamedTuple):
    """A frame, and its poses under each reading for which they are known."""

    frame: Frame
    poses: dict[Timing, Transform]

    def placed(self, timing: Timing) -> Floats:
        return self.frame.placed(self.poses[timing], sample_of(len(self.frame.valid_rows)))


class TimingJudge:
    """Weighs the readings for one topic, on runs of frames in which the sensor moves."""

    def __init__(self, first: Frame) -> None:
        self._of_scans = first.cloud.scan is not None
        self._most_trials, self._run_length = SCAN_TRIALS if self._of_scans else CLOUD_TRIALS
        # Only a scan's times come from the order of its points.
        self._readings = list(Timing) if self._of_scans else list(Timing)[:3]
        if first.settings.deskew == "on":
            self._readings.remove(Timing.IGNORED)
        self._run: list[_Witness] = []
        self._misfits: list[list[float]] = []
        """A row for each trial, and a column for each reading."""
        self._verdicts = [(0, Timing.AS_GIVEN)]
        """Each trial's verdict, and the stamp of its last frame."""
        self._heard = 0
        self._doubts_since = math.inf

    @property
    def is_finished(self) -> bool:
        """Whether the verdict is final."""
        return len(self._misfits) >= self._most_trials

    def verdict(self, stamp: float) -> Timing:
        """Returns the best reading on the evidence up to this stamp, however fast frames came."""
        return next(timing for since, timing in reversed(self._verdicts) if since <= stamp)

    def holds(self, frame: Frame) -> bool:
        """Returns whether the map should wait for further evidence before it takes the frame."""
        is_in_doubt = frame.stamp > self._heard or frame.stamp >= self._doubts_since
        return is_in_doubt and not self.is_finished and self._heard < frame.stamp + FORESIGHT

    def hear(self, frame: Frame, motion_under: Callable[[Timing], Motion]) -> None:
        """Takes a frame. `motion_under` gives its poses under a reading, or raises NoPoseError."""
        given = motion_under(Timing.AS_GIVEN).poses
        self._heard = frame.stamp
        # Layers of one sensor see different things, and so only one of them is compared.
        is_same_layer = not self._run or frame.sensor == self._run[0].frame.sensor
        is_bent = given[0].distance_to(given[-1])[0] > STILL
        is_comparable = is_same_layer and (not self._of_scans or is_level(given))
        if self.is_finished or len(frame.valid_rows) < FEWEST_POINTS:
            return
        if is_bent and is_comparable:
            self._doubts_since = min(self._doubts_since, frame.stamp)
            poses = {Timing.AS_GIVEN: given}
            for timing in self._readings[1:]:
                with suppress(NoPoseError):
                    poses[timing] = motion_under(timing).poses
            self._run.append(_Witness(frame, poses))
        if len(self._run) >= self._run_length:
            self._hold_trial()

    def time_jumped_back(self) -> None:
        """Keeps the verdict, and forgets the stamps that it was reached at."""
        self._verdicts = [(0, self.verdict(math.inf))]
        self._run, self._heard = [], 0

    def conclude(self) -> None:
        """Judges on what there is, if the frames have ended before the first trial."""
        if len(self._run) > 1 and not self._misfits:
            self._hold_trial()

    def _hold_trial(self) -> None:
        """Compares the earliest frames of the run with its last."""
        run = self._run
        # The first frame of a recording may have no poses from before its stamp.
        first, last = max(run[:-1][:2], key=lambda witness: len(witness.poses)), run[-1]
        voxel = voxel_for(first.frame.placed(Transform.identity(), slice(None)))
        misfits = {}
        for timing in first.poses.keys() & last.poses.keys():
            surface = Surface(first.placed(timing), voxel, is_planar=self._of_scans)
            misfits[timing] = surface.misfit(last.placed(timing))
        self._misfits.append([misfits.get(t, misfits[Timing.AS_GIVEN]) for t in self._readings])
        self._verdicts.append((last.frame.stamp, self._best_reading()))
        self._run = run[2:] if self._of_scans and not self.is_finished else []

    def _best_reading(self) -> Timing:
        misfits = np.array(self._misfits)
        best = int(misfits.mean(axis=0).argmin())
        gains = misfits[:, 0] - misfits[:, best]
        is_large = misfits[:, best].mean() < CLEARLY_BETTER * misfits[:, 0].mean()
        doubt = STANDARD_ERRORS * gains.std() / math.sqrt(len(gains))
        is_steady = len(gains) > STANDARD_ERRORS and gains.mean() > max(doubt, SLIGHTEST_GAIN)
        return self._readings[best] if is_large or is_steady else Timing.AS_GIVEN
