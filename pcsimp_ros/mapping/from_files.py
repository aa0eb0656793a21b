"""Gives a mapper a folder of frames, and the poses of a trajectory file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UNITS, time_field
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.trajectory import Trajectory

SENSOR_FRAME = "lidar"
TRAJECTORY_FRAME = "map"
USUAL_PERIOD = SECOND // 10
"""Frames that have no times are taken to come at 10 Hz."""
LOOK_AHEAD = 2 * SECOND
"""Poses are given to the mapper this long before the frames that need them."""
_CLOCK_START = 1000 * SECOND
"""This is added to the times of a trajectory that starts at 0, since that stamp means "latest"."""


class TrajectoryPlayer:
    """Passes a trajectory's poses to a mapper as the frames reach them."""

    def __init__(self, trajectory: Trajectory, stamps: Ints, mapper: Mapper) -> None:
        self._poses = trajectory.poses
        self._stamps = stamps
        self._mapper = mapper
        self._next = 0

    def play_until(self, stamp: int) -> None:
        """Gives the mapper every pose up to a little after this stamp."""
        end = min(int(np.searchsorted(self._stamps, stamp + LOOK_AHEAD)) + 1, len(self._stamps))
        frame = self._mapper.settings.map_frame or TRAJECTORY_FRAME
        for row in range(self._next, end):
            header = Header(int(self._stamps[row]), frame)
            self._mapper.poses.add_base_pose(header, tuple(self._poses[row].tolist()))
        self._next = max(self._next, end)


def feed_files(
    paths: list[Path],
    trajectory: Trajectory | None,
    mapper: Mapper,
    columns: tuple[str, ...] = (),
    progress: Callable[[Iterable[Path], int], Iterable[Path]] = lambda paths, _: paths,
) -> None:
    """Maps the frames, each of which is in the sensor's frame."""
    stamps = trajectory.stamps if trajectory else None
    if trajectory and stamps is None:
        check_one_pose_a_frame(trajectory, len(paths))
    if stamps is None:
        stamps = np.arange(len(paths)) * USUAL_PERIOD
    shift = _CLOCK_START if stamps[0] == 0 else 0
    player = TrajectoryPlayer(trajectory, stamps + shift, mapper) if trajectory else None
    for number, path in enumerate(progress(paths, len(paths))):
        cloud = files.read(path, columns)
        cloud = cloud.take(np.flatnonzero(cloud.xyz.any(axis=1)))  # (0, 0, 0) is no return.
        stamp = int(stamps[number]) if len(stamps) == len(paths) else _stamp_of(path, cloud, stamps)
        stamp += shift
        if player:
            player.play_until(stamp)
        mapper.add(replace(cloud, header=Header(stamp, SENSOR_FRAME)), stamp / SECOND)
        mapper.advance(stamp / SECOND)
    mapper.finish()


def check_one_pose_a_frame(trajectory: Trajectory, frames: int) -> None:
    """Refuses a trajectory without times that does not match the frames."""
    if len(trajectory.poses) != frames:
        raise InputError(
            f"the trajectory has {len(trajectory.poses):,} poses and no times, but there are "
            f"{frames:,} frames; give one pose for each frame, or a TUM file"
        )


def _stamp_of(path: Path, cloud: PointCloud, stamps: Ints) -> int:
    """Returns the first of the frame's possible times that lies within the trajectory."""
    for time in _possible_times(path, cloud):
        for unit in UNITS:
            if stamps[0] - LOOK_AHEAD <= time * unit <= stamps[-1] + LOOK_AHEAD:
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
