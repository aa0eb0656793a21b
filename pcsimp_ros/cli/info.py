"""`pcsimp info`: what a bag or a file holds."""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.recordings import bags_or_files_in
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.io.sites import is_site
from pcsimp_ros.io.sites.index import Site, open_site
from pcsimp_ros.io.sizes import size_of

MOST_LISTED_PROBLEMS = 3
NOT_MEASURED = "The points are filled in from surfaces, and are not measurements."
USAGE = "IN"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    shared.add_input(parser)
    shared.add_cut(parser)
    batch.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    jobs = [Job.of(recording, work, options) for recording in bags_or_files_in(options.input)]
    return batch.run(options, work, jobs)


def work(options: argparse.Namespace) -> Result:
    """Describes one bag or file."""
    if is_bag(options.input):
        figures = _show_bag(options.input, shared.cut_from(options))
    elif is_site(options.input):
        shared.refuse_bag_flags(options)
        figures = {"points": _show_site(open_site(options.input))}
    else:
        shared.refuse_bag_flags(options)
        cloud = files.read(options.input, options.columns)
        _show_file(cloud)
        figures = {"points": len(cloud)}
    size = size_of(options.input)
    show(f"size: {size:,} bytes")
    return Result(figures | {"bytes": size})


def _describe_fields(cloud: PointCloud) -> str:
    return ", ".join(f"{name} {cloud.records.dtype[name].base.name}" for name in cloud.names)


def _share_invalid(valid: int, total: int) -> str:
    return f"{1 - valid / total if total else 0:.1%} invalid"


def _show_file(cloud: PointCloud) -> None:
    valid = valid_points(cloud)
    show(f"points: {len(cloud):,}, {_share_invalid(len(valid), len(cloud))}")
    show(f"fields: {_describe_fields(cloud)}")
    if cloud.header.frame_id:
        show(f"frame: {cloud.header.frame_id}")
    if not cloud.file.is_measured:
        show(NOT_MEASURED)
    for axis in AXES if len(valid) else ():
        values = valid.records[axis]
        show(f"{axis}: {values.min():.9g} to {values.max():.9g}")


def _show_site(site: Site) -> int:
    """Reads one tile at a time, and returns how many points those hold that are whole."""
    notes: list[str] = []
    points, bounds = 0, []
    for tile in progress(site.tiles.values(), len(site.tiles), "tiles"):
        for cloud in filter(len, site.read([tile], notes)):
            points += len(cloud)
            bounds += [cloud.xyz.min(axis=0), cloud.xyz.max(axis=0)]
    side, step, gap = site.tiling
    show(f"points: {points:,}, in {len(site.tiles):,} tiles of {side:g} m")
    show(f"fields: {', '.join([*AXES, *site.fields])}")
    show(f"frame: {site.frame}")
    show(f"map_gap: {gap:g} m, with coordinates in steps of {step:g} m")
    if not site.is_measured:
        show(NOT_MEASURED)
    for axis, values in zip(AXES, zip(*bounds, strict=True), strict=False):
        show(f"{axis}: {min(values):.9g} to {max(values):.9g}")
    for note in notes:
        say(f"warning: {note}")
    return points


@dataclass
class _Summary:
    """What the messages of one LiDAR topic hold."""

    frame_ids: set[str] = field(default_factory=set)
    layouts: set[str] = field(default_factory=set)
    sizes: Counter[int] = field(default_factory=Counter)
    valid: int = 0
    malformed: Counter[str] = field(default_factory=Counter)

    def add(self, cloud: PointCloud) -> None:
        self.frame_ids.add(cloud.header.frame_id)
        self.layouts.add(_describe_fields(cloud))
        self.sizes[len(cloud)] += 1
        self.valid += len(valid_points(cloud))

    @property
    def points(self) -> int:
        return sum(size * count for size, count in self.sizes.items())

    def show(self) -> None:
        if self.sizes:
            span = " to ".join(f"{size:,}" for size in sorted({min(self.sizes), max(self.sizes)}))
            show(f"    frame: {', '.join(sorted(self.frame_ids))}")
            show(f"    fields: {' or '.join(sorted(self.layouts))}")
            show(f"    points: {span} a message, {_share_invalid(self.valid, self.points)}")
        for problem, count in self.malformed.most_common(MOST_LISTED_PROBLEMS):
            show(f"    malformed: {count:,}, since {problem}")


def _show_bag(path: Path, cut: Cut) -> dict[str, int]:
    from pcsimp_ros.cli.bags import open_bag  # This needs the bag libraries.

    summaries: dict[object, _Summary] = defaultdict(_Summary)
    with open_bag(path, cut) as bag:
        lidar = [topic for topic in bag.topics if topic.is_lidar]
        twins = bag.twins_of(bag.lidar_topics()) if any(topic.count for topic in lidar) else {}
        for message in progress(bag.messages(lidar), sum(topic.count for topic in lidar)):
            summary = summaries[message.topic]
            try:
                summary.add(message.read_cloud())
            except InputError as error:
                summary.malformed[str(error)] += 1
    for topic in sorted(bag.topics, key=lambda topic: (topic not in lidar, topic.name)):
        show(f"{topic.name}: {topic.count:,} x {topic.type}")
        if topic.compression:
            show(f"    compression: {topic.compression}")
        if topic.count and topic in twins:
            show(f"    It repeats {twins[topic].name}, which is taken in its place.")
        summaries[topic].show()
    if not lidar:
        show("There is no PointCloud2 or LaserScan topic.")
    return {
        "topics": len(bag.topics),
        "messages": sum(topic.count for topic in bag.topics),
        "frames": sum(summary.sizes.total() for summary in summaries.values()),
        "malformed": sum(summary.malformed.total() for summary in summaries.values()),
        "points": sum(summary.points for summary in summaries.values()),
    }
