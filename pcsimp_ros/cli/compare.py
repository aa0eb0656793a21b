"""`pcsimp compare`: our errors on a cloud or on a whole bag, beside those of the usual methods."""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli import reports
from pcsimp_ros.cli.console import printable, progress, say, show, show_table
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation import peers
from pcsimp_ros.evaluation.comparison import VOXEL
from pcsimp_ros.evaluation.measures import MEASURES
from pcsimp_ros.evaluation.tally import Figures, Tally
from pcsimp_ros.extras import need
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import Settings, names_in

MOST_COMPARED = 5_000_000
THOUSAND = 1000
USAGE = "IN"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Write a page with the table and with pictures."
    parser.add_argument("--html", type=Path, metavar="FILE", help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the figures as JSON.")
    shared.add_force(parser)
    shared.add_one_topic(parser)
    shared.add_cut(parser)
    frames = parser.add_mutually_exclusive_group()
    text = "Take this frame of the topic, counting from 0. The default is the first."
    frames.add_argument("--index", type=int, default=0, metavar="N", help=text)
    text = "Take every frame of the topic."
    frames.add_argument("--all", dest="every", action="store_const", const=1, help=text)
    text = "Take every Nth frame of the topic."
    frames.add_argument("--every", type=shared.count, metavar="N", help=text)
    shared.add_input(parser, "Read this bag or point cloud file.")
    shared.add_settings(parser, shared.METHOD | names_in(Group.COUNT))


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    settings = shared.settings_from(options)
    reports.check_paths(options, [options.input])
    report = need("pcsimp_ros.evaluation.report") if options.html else None
    tally = Tally(settings)
    title = options.input.name
    for title, number, cloud in _clouds(options, settings):
        if len(cloud) > MOST_COMPARED:
            raise InputError(f"{title} has over {MOST_COMPARED:,} points; compare a part of it")
        tally.add(number, cloud)
    if tally.worst is None:
        raise InputError(f"{title} has no valid points; choose another input, --topic or --index")

    if options.every:
        title += ": 1 frame" if len(tally.frames) == 1 else f": {len(tally.frames):,} frames"
    else:
        title += (
            f": {len(cloud):,} points, {len(tally.worst.reference.points):,} valid and distinct"
        )
    title = printable(title)
    rows = _table(tally.methods())
    notes = _notes(is_whole_bag=bool(options.every))
    show(title)
    show_table(rows)
    for note in notes:
        show(note)
    if options.json:
        frames = {"frames": tally.frames} if options.every else {}
        values = {"input": title, "methods": tally.methods(), **frames}
        reports.save(options.json, reports.as_json(values))
        show(f"wrote {options.json}")
    if report:
        figures = report.figures_of(tally, in_metres=is_bag(options.input))
        reports.save(options.html, report.document(title, rows, notes, figures))
        show(f"wrote {options.html}")
    return 0


def _clouds(
    options: argparse.Namespace, settings: Settings
) -> Iterator[tuple[str, int, PointCloud]]:
    """Yields each cloud to compare on, after the title of them all and its own number."""
    if not is_bag(options.input):
        if options.topic or options.index or options.every:
            raise SettingError("--topic, --index, --all and --every are for bags; leave them out")
        shared.refuse_bag_flags(options)
        yield options.input.name, 0, files.read(options.input, options.columns)
        return

    from pcsimp_ros.cli.bags import open_bag  # This needs the bag libraries.

    with open_bag(options.input, shared.cut_from(options)) as bag:
        topic = bag.main_topic(options.topic)
        if not 0 <= options.index < topic.count:
            raise SettingError(f"--index must be from 0 to {topic.count - 1} for {topic.name}")
        title = f"{options.input.name}, {topic.name}"
        chosen = range(0, topic.count, options.every or 1)
        if not options.every:
            title += f", frame {options.index}"
            chosen = range(options.index, options.index + 1)
        messages = islice(enumerate(bag.messages([topic])), chosen.start, chosen.stop, chosen.step)
        for number, message in progress(messages, len(chosen)):
            try:
                yield title, number, message.read_cloud(settings.max_message_points)
            except InputError as error:
                if not options.every:
                    raise InputError(
                        f"cannot read {title}: {error}; choose another --index"
                    ) from error
                say(f"warning: frame {number} was left out: {error}")


def _table(methods: dict[str, Figures]) -> list[list[str]]:
    rows = [["method", "points", "kB", "ms", *MEASURES, "mean / voxel"]]
    yardstick = methods[VOXEL]["mean"]
    for name, figures in methods.items():
        sizes = [f"{figures['points']:,.0f}", f"{figures['bytes'] / THOUSAND:.1f}"]
        milliseconds = f"{figures['seconds'] * THOUSAND:.1f}" if figures["seconds"] else ""
        errors = [f"{figures[measure]:#.3g}" for measure in MEASURES]
        relative = f"{figures['mean'] / yardstick:.2f}" if yardstick else "-"
        rows.append([name, *sizes, milliseconds, *errors, relative])
    return rows


def _notes(*, is_whole_bag: bool) -> list[str]:
    if libraries := " and ".join(peers.compiled_libraries()):
        notes = [f"The voxel grid's time is the best of {libraries}."]
    else:
        notes = ["To time the voxel grid, install a compiled one: small_gicp or open3d."]
    if is_whole_bag:
        notes.append("The figures are means over the frames, but worst is the largest of any.")
    return notes
