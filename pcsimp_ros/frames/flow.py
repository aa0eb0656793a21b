"""Holds frames until tf can place them and the other sensors have come. Time is passed in."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.frames.merger import Merger
from pcsimp_ros.mapping.map_frame import MapFrame
from pcsimp_ros.mapping.sweeps import Timing, knot_places, knot_stamps
from pcsimp_ros.mapping.waiting import WaitingFrame, WaitingFrames
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.settings import Settings


class Placed(NamedTuple):
    """A frame with all that the pipeline needs to prepare it."""

    cloud: PointCloud
    placement: pipeline.Placement
    topic: str
    arrival: float
    token: Any
    """Whatever the caller gave with the frame."""


@dataclass
class _Waiting(WaitingFrame):
    token: Any = None


def needs_poses(settings: Settings) -> bool:
    """Returns whether frames have to wait for tf under these settings."""
    return bool(settings.target_frame or settings.box_frame or settings.deskew == "on")


class FrameFlow:
    """Takes frames as they come, and gives them back in groups that are reduced as one."""

    def __init__(
        self, settings: Settings, topics: list[str], on_drop: Callable[[str, Any], None]
    ) -> None:
        """`on_drop` hears why a frame is left out, and its token."""
        self.settings = settings
        self.poses = PoseBuffer(settings.pose_frame)
        self.fixed_frame = MapFrame(self.poses, settings.map_frame, needs_poses=True)
        """The tf frame in which the sensor's motion is measured, for de-skewing."""
        self._token: Any = None
        self._waiting = WaitingFrames(lambda reason: on_drop(reason, self._token))
        self._merger: Merger[Placed] | None = Merger(topics) if settings.merge else None
        self._placed: list[Placed] = []

    @property
    def is_holding(self) -> bool:
        """Whether any frame is waiting."""
        return bool(len(self._waiting) or self._merger)

    def add(self, cloud: PointCloud, now: float, topic: str, token: Any = None) -> None:
        """Takes a frame. `now` is in seconds on any steady clock."""
        if not needs_poses(self.settings):
            self._placed.append(Placed(cloud, pipeline.NOT_PLACED, topic, now, token))
            return
        self.poses.sensor_topics.add(topic)
        if self.settings.deskew == "on" and not cloud.scan:
            cloud = _with_times(cloud)
        sensor = topic, frame_name(cloud.header.frame_id)
        self._waiting.add(_Waiting(cloud, sensor, now, self.poses.revision, 0, token=token))

    def advance(self, now: float = math.inf) -> Iterator[list[Placed]]:
        """Yields what is ready. With no time given, nothing more will come, and all is."""
        self._waiting.release(self._place, due=now - self.settings.pose_wait)
        placed, self._placed = self._placed, []
        if self._merger is None:
            yield from ([frame] for frame in placed)
            return
        for frame in placed:
            sensor = frame.topic, frame.cloud.header.frame_id
            yield from self._merger.add(sensor, frame, frame.cloud.header.stamp, now)
        yield from self._merger.advance(now)

    def _place(self, waiting: WaitingFrame) -> None:
        self._token = getattr(waiting, "token", None)
        cloud, (topic, own) = waiting.cloud, waiting.sensor
        target = frame_name(self.settings.target_frame) or own
        poses = places = None
        if self.settings.deskew == "on" and cloud.times is not None and len(cloud):
            self.fixed_frame.update(own, waiting.query())
            fixed, sweep = self.fixed_frame.name, waiting.query(knot_stamps(cloud, Timing.AS_GIVEN))
            at_stamp = self.poses.lookup(target, fixed, waiting.query())
            poses = at_stamp @ self.poses.lookup(fixed, own, sweep)
            places = knot_places(cloud, len(poses))
        elif target != own:
            poses = self.poses.lookup(target, own, waiting.query())
        to_boxes = waiting.box_from_cloud(self.poses, self.settings)
        placement = pipeline.Placement(to_boxes, poses, places)
        self._placed.append(Placed(cloud, placement, topic, waiting.arrival, self._token))


def _with_times(cloud: PointCloud) -> PointCloud:
    """Reads the times of the valid points, since a no-return may have any."""
    rows = np.flatnonzero(is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor))
    with suppress(UnusableTimesError):
        if (known := point_times(cloud.take(rows))) is not None:
            times = np.full(len(cloud), known[0])
            times[rows] = known
            return replace(cloud, times=times)
    return cloud
