"""`pcsimp info`: what a bag or a file holds."""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import progress, show
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.frame import LIDAR_TYPES, Frame, read_frame
from pcsimp_ros.settings import MOST_POINTS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="a bag or a point cloud file")
    shared.add_columns(parser)


def run(options: argparse.Namespace) -> int:
    if is_bag(options.input):
        _show_bag(options.input)
    else:
        _show_file(options.input, options.columns)
    return 0


def _show_file(path: Path, columns: tuple[str, ...]) -> None:
    table = files.read(path, columns)
    xyz = table.xyz
    valid = xyz[is_valid(xyz, skip_origin=table.from_sensor)]
    show(f"points: {len(xyz):,}, {1 - len(valid) / len(xyz) if len(xyz) else 0:.1%} invalid")
    show("fields: " + ", ".join(f"{n} {table.records.dtype[n].base.name}" for n in table.names))
    if table.frame_id:
        show(f"frame: {table.frame_id}")
    for axis, values in zip("xyz", valid.T, strict=True):
        if len(values):
            show(f"{axis}: {values.min():.9g} to {values.max():.9g}")


@dataclass
class _Summary:
    frames: set[str] = field(default_factory=set)
    layouts: set[str] = field(default_factory=set)
    sizes: Counter[int] = field(default_factory=Counter)
    valid: int = 0
    malformed: Counter[str] = field(default_factory=Counter)

    def add(self, frame: Frame) -> None:
        self.frames.add(frame.header.frame_id)
        columns = {f.name: frame.column(f.name.lower()) for f in frame.fields}
        self.layouts.add(
            ", ".join(f"{n} {'unknown' if c is None else c.dtype.name}" for n, c in columns.items())
        )
        self.sizes[len(frame.rows)] += 1
        self.valid += int(np.count_nonzero(is_valid(frame.xyz, skip_origin=True)))

    def show(self) -> None:
        if self.sizes:
            total = sum(size * count for size, count in self.sizes.items())
            span = " to ".join(f"{size:,}" for size in sorted({min(self.sizes), max(self.sizes)}))
            show(f"    frame: {', '.join(sorted(self.frames))}")
            show(f"    fields: {' or '.join(sorted(self.layouts))}")
            show(
                f"    points: {span} a message, "
                f"{1 - self.valid / total if total else 0:.1%} invalid"
            )
        for problem, count in self.malformed.most_common(3):
            show(f"    malformed: {count:,}, since {problem}")


def _show_bag(path: Path) -> None:
    from pcsimp_ros.cli.bags import open_bag

    summaries: dict[object, _Summary] = defaultdict(_Summary)
    with open_bag(path) as bag:
        lidar = [topic for topic in bag.topics if topic.type in LIDAR_TYPES]
        for message in progress(bag.messages(lidar), sum(topic.count for topic in lidar)):
            try:
                summaries[message.topic].add(read_frame(message.decode(), MOST_POINTS))
            except InputError as error:
                summaries[message.topic].malformed[str(error)] += 1
    for topic in sorted(bag.topics, key=lambda t: (t not in lidar, t.name)):
        show(f"{topic.name}: {topic.count:,} x {topic.type}")
        summaries[topic].show()
    if not lidar:
        show("There is no PointCloud2 or LaserScan topic.")
