"""Holds frames until tf can place them and the other sensors have come. Time is passed in."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.frames.deskewing import Deskewed, Deskewer, with_times
from pcsimp_ros.frames.merger import Merger
from pcsimp_ros.mapping.map_frame import MapFrame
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
    deskewed: Deskewed | None = None
    skew_problem: str = ""
    """Why it stays skewed, if it was to be de-skewed."""


@dataclass
class _Waiting(WaitingFrame):
    token: Any = None
    skew_problem: str = ""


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
        self.fixed_frame = MapFrame(self.poses, settings.map_frame, needs_poses=False)
        """The tf frame in which the sensor's motion is measured, for de-skewing."""
        self._deskewer = Deskewer(self.poses, self.fixed_frame)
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
        cloud, problem = with_times(cloud) if self.settings.deskew == "on" else (cloud, "")
        sensor, revision = (topic, frame_name(cloud.header.frame_id)), self.poses.revision
        self._waiting.add(
            _Waiting(cloud, sensor, now, revision, 0, token=token, skew_problem=problem)
        )

    def advance(self, now: float = math.inf) -> Iterator[list[Placed]]:
        """Yields what is ready. With no time given, nothing more will come, and all is."""
        self._waiting.release(self._place, due=now - self.settings.pose_wait)
        placed, self._placed = self._placed, []
        if self._merger is None:
            yield from ([frame] for frame in placed)
            return
        for frame in placed:
            sensor = frame.topic, frame.cloud.header.frame_id
            groups = self._merger.add(sensor, frame, frame.cloud.header.stamp, now)
            yield from map(_at_one_time, groups)
        yield from map(_at_one_time, self._merger.advance(now))

    def _place(self, waiting: WaitingFrame) -> None:
        assert isinstance(waiting, _Waiting)
        self._token, problem = waiting.token, waiting.skew_problem
        cloud, (topic, own) = waiting.cloud, waiting.sensor
        target = frame_name(self.settings.target_frame) or own
        to_boxes = waiting.box_from_cloud(self.poses, self.settings)
        poses = places = deskewed = None
        # Even a frame without times needs the odometry, if it is to be merged with a later one.
        if self.settings.deskew == "on" and (cloud.times is not None or self.settings.merge):
            deskewed = self._deskewer.locate(waiting, target)
            poses, places = deskewed.target_from_cloud, deskewed.places
            if not deskewed.has_odometry:
                problem = "no odometry has come; publish it on tf, or set pose_topic"
        elif target != own:
            poses = self.poses.lookup(target, own, waiting.query())
        placement = pipeline.Placement(to_boxes, poses, places)
        self._placed.append(
            Placed(cloud, placement, topic, waiting.arrival, self._token, deskewed, problem)
        )


def _at_one_time(group: list[Placed]) -> list[Placed]:
    """Has de-skewed frames placed as the target frame was at the newest of their stamps."""
    newest = max(group, key=lambda frame: frame.cloud.header.stamp).deskewed

    def caught_up(frame: Placed) -> Placed:
        own = frame.deskewed
        if not (newest and own) or own is newest or own.fixed_frame != newest.fixed_frame:
            return frame
        poses = newest.target_from_fixed @ own.target_from_fixed.inverse() @ own.target_from_cloud
        return frame._replace(placement=frame.placement._replace(target_from_cloud=poses))

    return [caught_up(frame) for frame in group]
