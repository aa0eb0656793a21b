"""Looks up what the pipeline needs to know of a frame that is to be reduced."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcsimp_ros import pipeline
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.sweeps import Timing
from pcsimp_ros.poses.buffer import PoseBuffer
from pcsimp_ros.poses.link import NoPoseError, Query
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.rig import Rig
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

NO_ODOMETRY = "no odometry has come; publish it on tf, or set pose_topic"


class Placed(NamedTuple):
    """A frame with all that the pipeline needs to prepare it."""

    frame: Frame
    placement: pipeline.Placement
    skew_problem: str = ""
    """Why it stays skewed, if it was to be de-skewed."""
    odometry_frame: str = ""
    target_from_odometry: Transform | None = None


def needs_poses(settings: Settings) -> bool:
    """Returns whether frames have to wait for tf under these settings."""
    return bool(settings.target_frame or settings.box_frame or settings.deskew == "on")


def place(frame: Frame, timing: Timing, query: Query, poses: PoseBuffer, rig: Rig) -> Placed:
    """Returns the frame with its transforms under this reading, or raises NoPoseError."""
    settings, own = frame.settings, frame.frame_id
    target = frame_name(settings.target_frame) or own
    placement = pipeline.Placement(frame.box_from_cloud(poses, query))
    base = rig.base_of(own)
    if base != own:
        placement = placement._replace(base_frame=base, base_from_cloud=_mount(frame, base, poses))

    # Even a frame without times needs the odometry, if it is to be merged with a later one.
    if settings.deskew != "on" or not (frame.sweep or settings.merge):
        moved = poses.lookup(target, own, query) if target != own else None
        problem = frame.skew_problem if settings.deskew == "on" else ""
        return Placed(frame, placement._replace(target_from_cloud=moved), problem)

    # SLAM's corrections would bend a sweep, so the motion is that in the odometry's frame.
    chain = rig.best_chain(own, frame.stamp)
    at_stamp = poses.lookup(target, chain.odometry_frame, query)
    motion = frame.motion(poses, chain.motion, timing, query)
    places = None
    if frame.sweep and len(motion.poses) > 1:
        places = np.zeros(len(frame.cloud), np.float32)
        places[frame.valid_rows] = frame.sweep.places
    placement = placement._replace(target_from_cloud=at_stamp @ motion.poses, places=places)
    is_still = all(step.link.timeless for step in chain.motion)
    problem = NO_ODOMETRY if is_still else frame.skew_problem
    return Placed(frame, placement, problem, chain.odometry_frame, at_stamp)


def _mount(frame: Frame, base: str, poses: PoseBuffer) -> Transform | None:
    """Only a level scan needs the mount. No frame waits for it, so the latest may have to do."""
    for stamp in frame.stamp, 0:
        with suppress(NoPoseError):
            return poses.lookup(base, frame.frame_id, frame.query(True, np.array([stamp])))
    return None


def at_one_time(group: list[Placed]) -> list[Placed]:
    """Has de-skewed frames placed as the target frame was at the newest of their stamps."""
    newest = max(group, key=lambda placed: placed.frame.stamp)

    def caught_up(placed: Placed) -> Placed:
        now, then = newest.target_from_odometry, placed.target_from_odometry
        poses = placed.placement.target_from_cloud
        is_comparable = placed is not newest and placed.odometry_frame == newest.odometry_frame
        if not (is_comparable and now and then and poses):
            return placed
        poses = now @ then.inverse() @ poses
        return placed._replace(placement=placed.placement._replace(target_from_cloud=poses))

    return [caught_up(placed) for placed in group]
