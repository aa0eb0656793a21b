"""The readings of a frame's per-point times, and the poses that each needs across the sweep."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.mapping.waiting import WaitingFrame
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.transform import Transform

KNOTS = 17
"""Poses are looked up at this many times in a sweep, and blended between them."""
SLIGHTEST_SKEW = 0.03
TYPICAL_RANGE = 10.0
"""A sweep that bends a point at this range by less than that is no evidence."""


class Timing(Enum):
    """A reading of the per-point times, in the words that tell the user of it."""

    AS_GIVEN = "each point is placed at its own time"
    STAMP_AT_END = "each point is placed at its own time, with the stamp at the sweep's end"
    IGNORED = "the frames are de-skewed already, so their times are ignored"
    BACKWARDS = "the beams are taken to be listed from the latest to the earliest"
    BACKWARDS_FROM_STAMP = "the beams are taken to be listed backwards in time from the stamp"

    @classmethod
    def possible_for(cls, cloud: PointCloud) -> list["Timing"]:
        """Only a scan's times come from the order of its points."""
        of_any_cloud = [cls.AS_GIVEN, cls.STAMP_AT_END, cls.IGNORED]
        return list(cls) if cloud.scan else of_any_cloud


class Motion(NamedTuple):
    """T_map_cloud at evenly spaced stamps across a sweep, or at its one stamp."""

    stamps: Ints
    poses: Transform

    @property
    def is_bent(self) -> bool:
        """Whether the sensor moved enough during the sweep for the reading to matter."""
        return bool(self.poses[0].distance_to(self.poses[-1], TYPICAL_RANGE)[0] > SLIGHTEST_SKEW)


def motion_of(waiting: WaitingFrame, timing: Timing, poses: PoseBuffer, fixed: str) -> Motion:
    """Returns the poses of the cloud's own frame in a fixed one, under one reading of its times."""
    query = waiting.query(knot_stamps(waiting.cloud, timing))
    return Motion(query.stamps, poses.lookup(fixed, waiting.sensor[1], query))


def knot_stamps(cloud: PointCloud, timing: Timing) -> Ints:
    """Returns the stamps at which this reading needs the cloud's pose."""
    stamp, times = cloud.header.stamp, cloud.times
    if times is None or stamp == 0 or timing is Timing.IGNORED:
        return np.array([stamp])
    first, last = int(times.min()), int(times.max())
    given = first + np.arange(KNOTS) * (last - first) // (KNOTS - 1)
    end = max(last, cloud.scan.duration if cloud.scan else last)
    offsets = {
        Timing.AS_GIVEN: given,
        Timing.STAMP_AT_END: given - end,
        Timing.BACKWARDS: end - given,
        Timing.BACKWARDS_FROM_STAMP: -given,
    }
    return stamp + offsets[timing]


def knot_places(cloud: PointCloud, knots: int) -> Floats | None:
    """Returns where each point's time lies among so many knots, or None if one pose serves all."""
    if cloud.times is None or knots == 1:
        return None
    after_start = (cloud.times - cloud.times.min()).astype(np.float32)
    places: Floats = after_start * np.float32((knots - 1) / max(float(after_start.max()), 1))
    return places
