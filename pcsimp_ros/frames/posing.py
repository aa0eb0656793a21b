"""Looks up all that the map needs to know of one frame from tf."""

from contextlib import suppress

import numpy as np

from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.posed_frame import Body, PosedFrame, PoseKind
from pcsimp_ros.frames.sweeps import Motion, Timing
from pcsimp_ros.frames.world import World
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import NoPoseError, Query, Source
from pcsimp_ros.poses.names import base_name
from pcsimp_ros.poses.rig import Chain, Rig
from pcsimp_ros.poses.transform import Transform


class Poser:
    """Serves all the sensors of one robot."""

    def __init__(self, poses: PoseBuffer, rig: Rig, world: World) -> None:
        self._poses = poses
        self._rig = rig
        self._world = world
        self._newest = 0
        self._restart = 0

    def time_jumped_back(self) -> None:
        """Forgets how far the frames had got."""
        self._newest = self._restart = 0

    def pose(self, frame: Frame, timing: Timing, query: Query) -> PosedFrame:
        """Returns the frame with its poses under this reading, or raises NoPoseError."""
        chain = self._world.chain_for(frame)
        motion = frame.motion(self._poses, chain.motion, timing, query)
        box_from_cloud = frame.box_from_cloud(self._poses, query)
        correction = self._correction(chain, query)
        sensor = self._rig.sensor_of(frame.frame_id)
        sensor_poses = self._sensor_poses(frame, sensor, chain, motion, query)
        kind, body = PoseKind.FINAL, Body()
        if sensor is not None and sensor_poses:
            own = self._rig.chain_to(chain.odometry_frame, sensor)
            kind, body = self._kind(own, frame), self._body(sensor, query)
            if own.odometry and kind is not PoseKind.FINAL:
                restart = own.odometry.last_restart(int(motion.stamps.max()), frame.interval)
                self._restart = max(self._restart, restart)
        if 0 < motion.stamps.min() < self._restart:
            raise NoPoseError("the odometry has started again since the frame", final=True)
        self._newest = max(self._newest, frame.stamp)
        return PosedFrame(
            frame,
            motion,
            sensor_poses,
            kind,
            chain.world,
            chain.odometry_frame,
            correction,
            self._restart,
            self._world.false_starts,
            body,
            box_from_cloud,
        )

    def _correction(self, chain: Chain, query: Query) -> Transform | None:
        """A sensor that lags another must not take back a correction that the map has followed."""
        if not chain.correction:
            return None
        newest = query._replace(stamps=np.maximum(query.stamps, self._newest))
        return self._poses.along(chain.correction, newest)

    def _sensor_poses(
        self, frame: Frame, sensor: str | None, chain: Chain, motion: Motion, query: Query
    ) -> Transform | None:
        """The cloud may have come in another frame than the sensor's."""
        if sensor == frame.frame_id:
            return motion.poses
        if sensor is None:
            return None
        try:
            poses = self._poses.lookup(
                chain.odometry_frame, sensor, query._replace(stamps=motion.stamps)
            )
        except NoPoseError as error:
            limits_range = frame.settings.min_range or frame.settings.max_range
            if limits_range or not (error.final or query.last_chance):
                raise
            return None
        return poses[np.arange(len(motion.poses)) % len(poses)]

    def _kind(self, chain: Chain, frame: Frame) -> PoseKind:
        if chain.odometry is None:
            is_said_to_be_still = self._rig.named_world and frame.settings.refine_poses != "on"
            return PoseKind.FINAL if is_said_to_be_still else PoseKind.NONE
        if chain.odometry.source is Source.FILE or base_name(chain.odometry_frame) == "map":
            return PoseKind.FINAL
        return PoseKind.PLANAR if frame.stamp < chain.odometry.planar_until else PoseKind.SPATIAL

    def _body(self, sensor: str, query: Query) -> Body:
        base = self._rig.base_of(sensor)
        # The sensor's own pose is known, so this fails only at the very edge of a pause.
        with suppress(NoPoseError):
            mount = self._poses.lookup(base, sensor, query._replace(last_chance=True))
            return Body(base, sensor, mount, self._rig.bolted_to(base))
        return Body(sensor, sensor)
