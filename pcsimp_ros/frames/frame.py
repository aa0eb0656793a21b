"""A frame as it came. What the outputs need of it is worked out once, when it is first needed."""

import math
import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError
from pcsimp_ros.cloud.rows import take_rows
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.frames.sweeps import Motion, Sweep, Timing
from pcsimp_ros.poses.buffer import PoseBuffer, Route
from pcsimp_ros.poses.link import Query
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

Sensor = tuple[str, str]
"""A topic and a frame id."""
MOST_SENSORS = 256
"""Past this many frame ids, what is known of the one heard longest ago is forgotten."""


class Frame:
    """`arrival` is in seconds on any steady clock. `token` is the caller's own."""

    def __init__(
        self, cloud: PointCloud, topic: str, arrival: float, settings: Settings, token: Any = None
    ) -> None:
        self._given = self.cloud = cloud
        if settings.time_offset and cloud.header.stamp:
            stamp = max(cloud.header.stamp + round(settings.time_offset * SECOND), 1)
            self.cloud = replace(cloud, header=cloud.header._replace(stamp=stamp))
        self.stamp = self.cloud.header.stamp
        self.topic = topic
        self.frame_id = frame_name(cloud.header.frame_id)
        self.sensor: Sensor = topic, self.frame_id
        self.arrival = arrival
        self.settings = settings
        self.token = token
        self.revision = 0
        """The revision of the pose buffer when it came."""
        self.interval = math.inf
        """Nanoseconds between its sensor's frames, apart from any one pause."""
        self.skew_problem = ""
        """Why `sweep` is None, once that has been asked for."""
        self._passes: Bools | None = None
        self._filtering = threading.Lock()

    @cached_property
    def valid_rows(self) -> Ints:
        """No-returns must go before a cloud is moved, or they would trace the robot's path."""
        return np.flatnonzero(is_valid(self.cloud.xyz, skip_origin=self.cloud.is_from_sensor))

    @cached_property
    def valid_xyz(self) -> Floats:
        """The coordinates of the valid points."""
        return take_rows(self.cloud.xyz, self.valid_rows)

    @cached_property
    def sweep(self) -> Sweep | None:
        """The times of the valid points, if they are known and are to be used."""
        if self.settings.deskew == "off" or len(self.valid_rows) < 2:
            return None
        try:
            return Sweep.of(self._given, self.valid_rows)
        except UnusableTimesError as error:
            self.skew_problem = str(error)
            return None

    def passes(self, box_from_cloud: Transform | None) -> Bools:
        """Returns which points are valid and pass the filters. Any thread may ask."""
        with self._filtering:
            if self._passes is None:
                self._passes = pipeline.passing(self.cloud, box_from_cloud, self.settings)
            return self._passes

    def query(self, is_last_chance: bool, stamps: Ints | None = None) -> Query:
        """Returns the question for its poses at these stamps, or at its own."""
        stamps = np.array([self.stamp]) if stamps is None else stamps
        return Query(stamps, self.revision, is_last_chance)

    def motion(self, poses: PoseBuffer, route: Route, timing: Timing, query: Query) -> Motion:
        """Returns its poses along a route under one reading of its times."""
        stamps = self.stamp + self.sweep.knots(timing) if self.sweep else query.stamps
        return Motion(stamps, poses.along(route, query._replace(stamps=stamps)))

    def placed(self, poses: Transform, places: Ints | slice) -> Floats:
        """Returns the valid points at these places, each moved by the pose at its own time."""
        xyz = self.valid_xyz
        if isinstance(places, slice):
            xyz = xyz[places]
        elif len(places) < len(xyz):
            xyz = take_rows(xyz, places)
        sweep = self.sweep if len(poses) > 1 else None
        return poses.apply(xyz, sweep.places[places] if sweep else None)

    def box_from_cloud(self, poses: PoseBuffer, query: Query) -> Transform | None:
        """Returns the transform into the frame of the filters' boxes, if they need one."""
        settings = self.settings
        frame = frame_name(settings.box_frame or settings.target_frame)
        if not (settings.crop_box or settings.self_box) or frame in ("", self.frame_id):
            return None
        return poses.lookup(frame, self.frame_id, query)
