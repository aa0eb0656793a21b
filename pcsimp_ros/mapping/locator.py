"""Looks up all that tf says of one frame."""

from collections.abc import Callable
from contextlib import suppress

from pcsimp_ros.mapping.map_frame import MapFrame
from pcsimp_ros.mapping.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.mapping.sweeps import Motion
from pcsimp_ros.mapping.waiting import WaitingFrame
from pcsimp_ros.poses.buffer import PoseBuffer, Route
from pcsimp_ros.poses.link import NoPoseError, Query
from pcsimp_ros.poses.names import base_name, is_world_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


class Locator:
    """Turns a waiting frame into a posed one, or raises NoPoseError."""

    def __init__(
        self, poses: PoseBuffer, map_frame: MapFrame, on_note: Callable[[str], None]
    ) -> None:
        self._poses = poses
        self._map_frame = map_frame
        self._on_note = on_note
        self._has_warned_of_ranges = False

    def locate(
        self, waiting: WaitingFrame, motion: Motion, sensor_frame: str | None, settings: Settings
    ) -> PosedFrame:
        """Adds the sensor's pose, and where the poses come from, to a frame's motion."""
        frame = self._map_frame.name
        middle = len(motion.stamps) // 2
        query = waiting.query(motion.stamps[middle : middle + 1])
        sensor_poses: Transform | None = motion.poses
        if sensor_frame != waiting.sensor[1]:
            sensor_poses = self._sensor_pose(sensor_frame, query, settings)
        if sensor_poses is None or sensor_frame is None:
            return PosedFrame(waiting.cloud, waiting.sensor, motion, None, PoseKind.FINAL)

        route = self._poses.route(frame, sensor_frame)
        odometry_frame = next((step.end for step in route[:-1] if is_world_name(step.end)), None)
        correction = mount = None
        # The motion's own lookups have succeeded, so these fail only at the very edge of a pause.
        with suppress(NoPoseError):
            if odometry_frame:
                correction = self._poses.lookup(frame, odometry_frame, query)
            mount = self._poses.lookup(self._poses.base_of(sensor_frame), sensor_frame, query)
        is_in_slam_frame = bool(odometry_frame) or base_name(frame) == "map"
        return PosedFrame(
            waiting.cloud,
            waiting.sensor,
            motion,
            sensor_poses,
            self._kind(route, is_corrected=bool(odometry_frame), settings=settings),
            correction,
            _has_jumped(route, odometry_frame, waiting.previous_stamp, int(motion.stamps.max())),
            is_in_slam_frame,
            mount,
        )

    def _kind(self, route: Route, *, is_corrected: bool, settings: Settings) -> PoseKind:
        if not self._map_frame.has_odometry(route):
            is_said_to_be_still = bool(settings.map_frame) and settings.refine_poses != "on"
            return PoseKind.FINAL if is_said_to_be_still else PoseKind.NONE
        is_slams_own = base_name(self._map_frame.name) == "map" and not is_corrected
        return PoseKind.FINAL if is_slams_own else PoseKind.ODOMETRY

    def _sensor_pose(
        self, sensor: str | None, query: Query, settings: Settings
    ) -> Transform | None:
        """Returns the pose of a sensor whose cloud came in another frame, if it is known."""
        limits_range = bool(settings.min_range or settings.max_range)
        if sensor is None:
            if limits_range and not self._has_warned_of_ranges:
                self._has_warned_of_ranges = True
                self._on_note(
                    "min_range and max_range are not applied, since the clouds are in a world "
                    "frame and nothing gives the sensor's pose; publish it, or set sensor_frame"
                )
            return None
        try:
            return self._poses.lookup(self._map_frame.name, sensor, query)
        except NoPoseError as error:
            if limits_range or not (error.final or query.last_chance):
                raise
            return None


def _has_jumped(route: Route, odometry_frame: str | None, since: int, until: int) -> bool:
    """Returns whether a link between the sensor and its odometry's frame jumped in this time."""
    for step in route:
        if 0 < since < until and step.link.jumps_between(since, until):
            return True
        if step.end == odometry_frame:
            break
    return False
