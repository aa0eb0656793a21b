"""The half of `pcsimp convert` that writes a file for each frame of a bag, and their poses."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import check_folder_name, open_bag
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.cli.posed_frames import posed_frames
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.frames.bag_poses import POSE_TYPES
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.poses.trajectory_file import write_trajectory
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

POSES = "poses.tum"
WITHOUT_POSE = "without_pose"
MOST_LISTED_NOTES = 5
MICROSECOND = 1000
"""Readers of TUM files hold times in float64, which tells apart stamps that differ by this."""


def convert_frames(options: argparse.Namespace, settings: Settings) -> None:
    """Writes the frames of one topic into a new folder."""
    check_folder_name(options.output)
    shared.refuse_flags(options, ["storage"], "is for writing a bag")
    if len(options.topic) > 1:
        raise SettingError("--format writes the frames of one --topic; run it once for each")
    suffix = f".{options.format}"
    files.check_writable(options.output / f"frame{suffix}", settings)
    with open_bag(options.input, shared.cut_from(options), POSE_TYPES) as bag:
        topic = bag.main_topic(next(iter(options.topic), None))
        others = [t.name for t in bag.lidar_topics(options.topic) if t.count and t is not topic]
        if others:
            say(f"note: this writes {topic.name}; for {' or '.join(others)}, give --topic")
        with staged(options.output, replace=options.force) as draft:
            folder = _FrameFolder(draft, suffix, settings)
            folder.write(progress(posed_frames(bag, topic, settings), topic.count, "frames"))
            if not folder.frames:
                why = next((why for _, why in bag.lost), "none has a valid point")
                raise InputError(f"no frame of {topic.name} can be written: {why}")
    _report(folder)
    show(f"{topic.name}: {folder.frames:,} frames and {len(folder.rows):,} poses: {options.output}")


class _FrameFolder:
    """A folder of frames, each named by its stamp, with one row of POSES for each."""

    def __init__(self, path: Path, suffix: str, settings: Settings) -> None:
        self._path = path
        self._suffix = suffix
        self._settings = settings
        self._later_stamps: dict[int, int] = {}
        """For each microsecond that is taken, a later one that may be free."""
        self.rows: dict[int, Transform] = {}
        self.without_pose: list[Path] = []
        self.empty = 0
        self.notes: dict[str, None] = {}

    @property
    def frames(self) -> int:
        return len(self.rows) + len(self.without_pose)

    def write(self, frames: Iterable[tuple[PointCloud, Transform | None]]) -> None:
        self._path.mkdir()
        for cloud, pose in frames:
            # In a file, the (0, 0, 0) that a sensor sends for no return would be a point.
            self._write_frame(valid_points(cloud), pose)
        if not self.rows:
            return
        stamps = sorted(self.rows)
        poses = Transform.joined([self.rows[stamp] for stamp in stamps])
        write_trajectory(self._path / POSES, np.array(stamps), poses)
        for path in self.without_pose:
            (self._path / WITHOUT_POSE).mkdir(exist_ok=True)
            path.rename(self._path / WITHOUT_POSE / path.name)

    def _write_frame(self, cloud: PointCloud, pose: Transform | None) -> None:
        if not len(cloud):
            self.empty += 1
            return
        stamp = self._distinct_stamp(max(cloud.header.stamp, 0))
        seconds = f"{stamp // SECOND:010d}.{stamp % SECOND:09d}"
        path = self._path / f"{seconds}{self._suffix}"
        for note in files.write_in_place(path, cloud, self._settings):
            if len(self.notes) < MOST_LISTED_NOTES:
                self.notes[note] = None
        if pose is None:
            self.without_pose.append(path)
        else:
            self.rows[stamp] = pose

    def _distinct_stamp(self, stamp: int) -> int:
        """Frames that share a stamp are given stamps a microsecond apart."""
        own = free = stamp // MICROSECOND
        while free in self._later_stamps:
            free = self._later_stamps[free]
        self._later_stamps[own] = self._later_stamps[free] = free + 1
        return stamp + (free - own) * MICROSECOND


def _report(folder: _FrameFolder) -> None:
    for note in folder.notes:
        say(f"note: {note}")
    if folder.empty:
        say(f"warning: {folder.empty:,} frames have no valid points, and were left out")
    if not folder.rows:
        say(f"note: there is no {POSES}, since no frame has a pose; see --frame and --pose-topic")
    elif folder.without_pose:
        say(
            f"warning: {len(folder.without_pose):,} frames have no pose, and are in {WITHOUT_POSE}/"
        )
