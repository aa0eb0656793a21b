"""`pcsimp compare`: our errors on one cloud, beside those of the usual methods."""

import argparse
import itertools
import json
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import printable, show, show_table
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.comparison import VOXEL, Outcome, compare
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.extras import need
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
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
    text = "Take this frame of the topic, counting from 0. The default is the first."
    parser.add_argument("--index", type=int, default=0, metavar="N", help=text)
    shared.add_input(parser)
    shared.add_settings(parser, shared.METHOD | names_in(Group.COUNT))


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    settings = shared.settings_from(options)
    for path in filter(None, (options.json, options.html)):
        check_output(path, [options.input], force=options.force)
    if options.json and options.json == options.html:
        raise SettingError("--json and --html name the same file; choose two names")
    report = need("pcsimp_ros.evaluation.report") if options.html else None
    title, cloud = _load(options, settings)
    if len(cloud) > MOST_COMPARED:
        raise InputError(f"{title} has over {MOST_COMPARED:,} points; compare a part of it")
    reference = Reference(cloud.xyz, skip_origin=cloud.is_from_sensor)
    if not reference.valid:
        raise InputError(f"{title} has no valid points; choose another input, --topic or --index")
    outcomes = compare(reference, settings.budget(reference.valid), settings, warm_up=True)

    distinct = len(reference.points)
    title = printable(f"{title}: {len(cloud):,} points, {distinct:,} valid and distinct")
    rows = _table(outcomes, cloud.records.itemsize)
    show(title)
    show_table(rows)
    if options.json:
        _write(options.json, _json(title, outcomes, cloud.records.itemsize), force=options.force)
    if report:
        page = report.page(title, rows, reference, outcomes, settings)
        _write(options.html, page, force=options.force)
    return 0


def _load(options: argparse.Namespace, settings: Settings) -> tuple[str, PointCloud]:
    """Returns the cloud to compare on, and a title for it."""
    if not is_bag(options.input):
        if options.topic or options.index:
            raise SettingError("--topic and --index are for bags; leave them out")
        return options.input.name, files.read(options.input, options.columns)

    from pcsimp_ros.cli.bags import open_bag  # This needs the bag libraries.

    with open_bag(options.input) as bag:
        topic = bag.main_topic(options.topic)
        message = next(itertools.islice(bag.messages([topic]), max(options.index, 0), None), None)
    if options.index < 0 or message is None:
        raise SettingError(f"--index must be from 0 to {topic.count - 1} for {topic.name}")
    title = f"{options.input.name}, {topic.name}, frame {options.index}"
    try:
        return title, message.read_cloud(settings.max_message_points)
    except InputError as error:
        raise InputError(f"cannot read {title}: {error}; choose another --index") from error


def _table(outcomes: dict[str, Outcome], record_size: int) -> list[list[str]]:
    rows = [["method", "points", "kB", "ms", *MEASURES, "mean / voxel"]]
    yardstick = outcomes[VOXEL].errors["mean"]
    for name, outcome in outcomes.items():
        count = len(outcome.kept)
        kilobytes = f"{count * record_size / THOUSAND:.1f}"
        milliseconds = f"{outcome.seconds * THOUSAND:.1f}"
        errors = [f"{outcome.errors[measure]:#.3g}" for measure in MEASURES]
        relative = f"{outcome.errors['mean'] / yardstick:.2f}" if yardstick else "-"
        rows.append([name, f"{count:,}", kilobytes, milliseconds, *errors, relative])
    return rows


def _json(title: str, outcomes: dict[str, Outcome], record_size: int) -> str:
    methods = {
        name: {
            "points": len(outcome.kept),
            "bytes": len(outcome.kept) * record_size,
            "seconds": outcome.seconds,
            **outcome.errors,
        }
        for name, outcome in outcomes.items()
    }
    return json.dumps({"input": title, "methods": methods}, indent=2) + "\n"


def _write(path: Path, text: str, *, force: bool) -> None:
    with staged(path, replace=force) as draft:
        draft.write_text(text, encoding="utf-8")
    show(f"wrote {path}")
