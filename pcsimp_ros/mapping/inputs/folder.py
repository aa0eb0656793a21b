"""Gives a front end a folder of frames, with poses from a trajectory, their viewpoints or none."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UNITS, time_field
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.io import files
from pcsimp_ros.mapping.inputs.layout import Layout, layout_of, viewpoint_of
from pcsimp_ros.mapping.inputs.pose_file import PoseFile
from pcsimp_ros.poses.link import LONGEST_INTERPOLATION
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.transform import Transform

SENSOR_FRAME = "lidar"
USUAL_PERIOD = SECOND // 10
"""Frames that have no times are taken to come at 10 Hz."""


def feed_folder(
    paths: list[Path],
    trajectory: Trajectory | None,
    front_end: FrontEnd,
    columns: tuple[str, ...],
    progress: Callable[[Iterable[Path], int], Iterable[Path]],
) -> None:
    """Gives the front end every frame."""
    settings, world = front_end.settings, front_end.rig.named_world or USUAL_WORLD

    def read(number: int) -> PointCloud:
        cloud = files.read(paths[number], columns)
        is_point = is_valid(cloud.xyz, skip_origin=True)
        return cloud if is_point.all() else cloud.take(np.flatnonzero(is_point))

    layout = Layout.FROM_SENSOR
    if trajectory is None and world != SENSOR_FRAME:
        layout = layout_of(read, len(paths), settings.refine_poses)
    pose_file = PoseFile(trajectory, len(paths), front_end) if trajectory else None
    stamps = trajectory.stamps if trajectory else None
    for number, path in enumerate(progress(paths, len(paths))):
        cloud = read(number)
        stamp = number * USUAL_PERIOD
        if stamps is not None:
            stamp = (
                int(stamps[number]) if len(stamps) == len(paths) else _stamp(path, cloud, stamps)
            )
        stamp = max(stamp, 1)  # A stamp of 0 would mean "the latest".
        if layout in (Layout.FROM_VIEWPOINT, Layout.PLACED_WITH_VIEWPOINT):
            pose = viewpoint_of(cloud)
            front_end.poses.add_file_pose(Header(stamp, world), tuple(pose[0].tolist()))
            cloud = _seen_from(pose, cloud) if layout is Layout.PLACED_WITH_VIEWPOINT else cloud
        header = Header(stamp, world if layout is Layout.PLACED else SENSOR_FRAME)
        frame = Frame(replace(cloud, header=header), "", stamp / SECOND, settings)
        if pose_file:
            pose_file.play(frame, number)
        front_end.add(frame)
        front_end.advance(frame.arrival)


def _seen_from(pose: Floats, cloud: PointCloud) -> PointCloud:
    xyz = Transform.from_poses(pose).inverse().apply(cloud.xyz)
    return PointCloud.from_xyz(xyz, cloud.others())


def _stamp(path: Path, cloud: PointCloud, stamps: Ints) -> int:
    """Returns the first of the frame's possible times that lies within the trajectory."""
    first, last = stamps[0] - LONGEST_INTERPOLATION, stamps[-1] + LONGEST_INTERPOLATION
    for time in _possible_times(path, cloud):
        for unit in UNITS:
            if first <= time * unit <= last:
                return round(time * unit)
    raise InputError(
        f"the trajectory does not have one pose for each frame, and {path} has no time within it; "
        "give one pose for each frame, or name each file by its time in seconds"
    )


def _possible_times(path: Path, cloud: PointCloud) -> Iterator[float]:
    field = time_field(cloud)
    if field and len(cloud) and field[1].min() > 1:
        yield float(field[1].min())
    # A plain counter, such as 000123, is no time.
    if re.fullmatch(r"\d+\.\d+|[1-9]\d{9,}", path.stem):
        yield float(path.stem)
