"""The readings of a frame's per-point times, and the poses that each needs across the sweep."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times
from pcsimp_ros.poses.transform import Transform

KNOTS = 17
"""Poses are looked up at this many times in a sweep, and blended between them."""
FORESIGHT = 3 * SECOND
"""The map reads a frame's times by the evidence up to this long after it."""


class Timing(Enum):
    """A reading of the per-point times, in the words that tell the user of it."""

    AS_GIVEN = "each point is placed at its own time"
    STAMP_AT_END = "each point is placed at its own time, with the stamp at the sweep's end"
    IGNORED = "the frames are de-skewed already, so their times are ignored"
    BACKWARDS = "the beams are taken to be listed from the latest to the earliest"
    BACKWARDS_FROM_STAMP = "the beams are taken to be listed backwards in time from the stamp"


class Sweep(NamedTuple):
    """When a frame's valid points were measured, in nanoseconds after its stamp."""

    first: int
    last: int
    end: int
    """A scan's last beams may have no return, so it may end after its last point."""
    places: Floats
    """Where each point's time lies among the knots."""

    @classmethod
    def of(cls, cloud: PointCloud, rows: Ints) -> "Sweep":
        """Reads the times of two or more valid rows, or raises UnusableTimesError."""
        if cloud.header.stamp == 0:
            raise UnusableTimesError("it is stamped 0")
        if cloud.scan and cloud.times is None:
            raise UnusableTimesError("its scans have no time_increment")
        times = point_times(cloud, rows) if cloud.times is None else cloud.times.take(rows)
        if times is None:
            raise UnusableTimesError("its points have no time field")
        first, last = int(times.min()), int(times.max())
        places = (times - first).astype(np.float32) * np.float32((KNOTS - 1) / max(last - first, 1))
        return cls(first, last, max(last, cloud.scan.duration if cloud.scan else last), places)

    def knots(self, timing: Timing) -> Ints:
        """Returns the times at which this reading needs the cloud's pose."""
        given = self.first + np.arange(KNOTS) * (self.last - self.first) // (KNOTS - 1)
        return {
            Timing.AS_GIVEN: given,
            Timing.STAMP_AT_END: given - self.end,
            Timing.IGNORED: np.zeros(1, np.int64),
            Timing.BACKWARDS: self.end - given,
            Timing.BACKWARDS_FROM_STAMP: -given,
        }[timing]


class Motion(NamedTuple):
    """T_odom_cloud at the knots of a sweep, or at its one stamp."""

    stamps: Ints
    poses: Transform
