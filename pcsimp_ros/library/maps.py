"""Builds maps: of a whole recording, or frame by frame from points and poses."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.frames.sweeps import Motion
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.library.cloud import Cloud
from pcsimp_ros.library.files import checked_cloud
from pcsimp_ros.library.progress import with_progress
from pcsimp_ros.library.warning import warn_of
from pcsimp_ros.mapping import mapper
from pcsimp_ros.mapping.inputs.folder import SENSOR_FRAME, USUAL_PERIOD
from pcsimp_ros.mapping.inputs.recording import Listener, Source, map_recording
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.poses.trajectory_file import is_rigid
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import MAP_SETTINGS, names_in, settings_for

AnyPath = str | PathLike[str]
_OF_RECORDINGS = MAP_SETTINGS - names_in(Group.FILES)
_OF_POINTS = _OF_RECORDINGS - {
    *("pose_topic", "pose_frame", "pose_wait", "sensor_frame", "box_frame", "trajectory_topic"),
    *("deskew", "time_offset", "max_message_points"),
}


def build_map(
    path: AnyPath,
    *,
    topics: Sequence[str] = (),
    start: float = 0,
    duration: float | None = None,
    trajectory: AnyPath | None = None,
    extend: AnyPath | None = None,
    align: bool = False,
    columns: Sequence[str] = (),
    progress: bool = False,
    **settings: Any,
) -> Cloud:
    """Returns the map of a bag, or of a folder with a file for each frame, as `pcsimp map` does.

    `trajectory` is a TUM or KITTI file, and `extend` a saved map to start from. The settings are
    those of the map and of the filters. A recording that gives no map raises an InputError. What
    is left out, and frames that disagree, are named in a PcsimpWarning.
    """
    if isinstance(topics, str) or isinstance(columns, str):
        raise SettingError("topics and columns must be lists of names, and not one text")
    chosen = settings_for("build_map", settings, _OF_RECORDINGS)
    if align and not (extend and chosen.map_gap):
        raise SettingError("align moves a recording onto a site; give extend and map_gap")
    poses, saved = (None if each is None else Path(each) for each in (trajectory, extend))
    source = Source(Path(path), topics, Cut(start, duration), poses, saved, tuple(columns), align)
    warnings: list[str] = []
    listener = Listener(
        lambda _: None, warnings.append, lambda items, n: with_progress(items, n, "msg", progress)
    )
    built, state = map_recording(source, chosen, listener)
    warn_of([*warnings, *filter(None, [built.figures().problem()])])
    return Cloud.of(state.snapshot(chosen))


class Mapper:
    """A map that takes frames with their poses. It cleans and thins them as the node does.

    The poses are used as they are given, unless `refine_poses` is "on".
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = settings_for("Mapper", settings, _OF_POINTS)
        self._drops: list[str] = []
        self._mapper = mapper.Mapper(
            self._settings, on_drop=self._drops.append, on_note=lambda _: None
        )

    def __repr__(self) -> str:
        return f"<Mapper of {self._mapper.placed:,} frames>"

    def add(self, xyz: Any, pose: Any, fields: Mapping[str, Any] | None = None) -> None:
        """Adds (N, 3) points, or a Cloud, in the sensor's frame.

        `pose` is the sensor's pose in the world, as a 4 by 4 matrix. Of the fields, the map keeps
        the intensity and the colour. A frame that adds nothing gives a PcsimpWarning.
        """
        given = xyz if isinstance(xyz, Cloud) else Cloud(xyz)
        poses = Transform.from_matrices(_checked_pose(pose)).straightened()
        header = Header((self._mapper.placed + 1) * USUAL_PERIOD, SENSOR_FRAME)
        cloud = checked_cloud(given.xyz, given.fields if fields is None else fields, header)
        cloud = cloud.take(np.flatnonzero(is_valid(cloud.xyz, skip_origin=True)))
        if len(cloud):
            frame = Frame(cloud, "", 0, self._settings)
            motion = Motion(np.array([header.stamp]), poses)
            world = self._mapper.frame or USUAL_WORLD
            self._mapper.add(PosedFrame(frame, motion, poses, PoseKind.FINAL, world))
        else:
            self._drops.append("it has no valid points")
        reasons = [f"the frame was left out of the map: {reason}" for reason in self._drops]
        self._drops.clear()
        warn_of(reasons)

    def map(self) -> Cloud:
        """Returns the map as it is now. More frames may be added afterwards."""
        cloud = Cloud.of(self._mapper.state().snapshot(self._settings))
        return Cloud(cloud.xyz, cloud.fields, cloud.frame)


def _checked_pose(pose: Any) -> Floats:
    try:
        matrix = np.array(pose, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the pose must be a 4 by 4 matrix of numbers ({error})") from error
    if matrix.shape != (4, 4):
        raise InputError(f"the pose must be a 4 by 4 matrix, but its shape is {matrix.shape}")
    if not (np.allclose(matrix[3], (0, 0, 0, 1)) and is_rigid(matrix[None, :3])[0]):
        raise InputError(
            "the pose must be a rotation with the position in its last column, above 0, 0, 0, 1"
        )
    return matrix[None, :3]
