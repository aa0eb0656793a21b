"""`pcsimp compare`: errors beside the peers' on one cloud."""

import argparse
import itertools
import json
from pathlib import Path

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import printable, show, show_table
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.comparison import VOXEL, Outcome, compare
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.extras import need
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.frame import read_frame
from pcsimp_ros.settings import Settings

MOST_COMPARED = 5_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="a bag or a point cloud file")
    parser.add_argument("--topic", metavar="T", help="of a bag (default: the one with most data)")
    text = "which of the topic's frames, from 0 (default: 0)"
    parser.add_argument("--index", type=int, default=0, metavar="N", help=text)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with pictures")
    shared.add_columns(parser)
    shared.add_force(parser)
    shared.add_settings(parser, ("count", "method", "hu", "zhang"))


def run(options: argparse.Namespace) -> int:
    settings = shared.settings_from(options)
    for path in filter(None, (options.json, options.html)):
        shared.check_output(path, [options.input], force=options.force)
    if options.json and options.json == options.html:
        raise SettingError("--json and --html name the same file; choose two names")
    report = need("pcsimp_ros.evaluation.report") if options.html else None
    title, xyz, record_size, from_sensor = _load(options, settings)
    if len(xyz) > MOST_COMPARED:
        raise InputError(f"{title} has over {MOST_COMPARED:,} points; compare a part of it")
    reference = Reference(xyz, skip_origin=from_sensor)
    if not reference.valid:
        raise InputError(f"{title} has no valid points; choose another input, --topic or --index")
    outcomes = compare(reference, settings.budget(reference.valid), settings, warm_up=True)

    title = printable(f"{title}: {len(xyz):,} points, {len(reference.points):,} valid and distinct")
    rows = table_rows(outcomes, record_size)
    show(title)
    show_table(rows)
    figures = {
        name: {
            "points": len(o.kept),
            "bytes": len(o.kept) * record_size,
            "seconds": o.seconds,
            **o.errors,
        }
        for name, o in outcomes.items()
    }
    texts = {options.json: json.dumps({"input": title, "methods": figures}, indent=2) + "\n"}
    if report:
        texts[options.html] = report.page(title, rows, reference, outcomes, settings)
    for path, text in texts.items():
        if path:
            with staged(path, replace=options.force) as draft:
                draft.write_text(text, encoding="utf-8")
            show(f"wrote {path}")
    return 0


def table_rows(outcomes: dict[str, Outcome], record_size: int) -> list[list[str]]:
    rows = [["method", "points", "kB", "ms", *MEASURES, "mean / voxel"]]
    yardstick = outcomes[VOXEL].errors["mean"]
    for name, o in outcomes.items():
        size = [
            f"{len(o.kept):,}",
            f"{len(o.kept) * record_size / 1e3:.1f}",
            f"{o.seconds * 1e3:.1f}",
        ]
        relative = f"{o.errors['mean'] / yardstick:.2f}" if yardstick else "-"
        rows.append([name, *size, *(f"{o.errors[m]:#.3g}" for m in MEASURES), relative])
    return rows


def _load(options: argparse.Namespace, settings: Settings) -> tuple[str, Floats, int, bool]:
    """A title, the coordinates, the bytes of a record and whether a sensor sent them."""
    if not is_bag(options.input):
        if options.topic or options.index:
            raise SettingError("--topic and --index are for bags; leave them out")
        table = files.read(options.input, options.columns)
        return options.input.name, table.xyz, table.records.itemsize, table.from_sensor

    from pcsimp_ros.cli.bags import open_bag

    with open_bag(options.input) as bag:
        topic = bag.main_topic(options.topic)
        title = f"{options.input.name}, {topic.name}, frame {options.index}"
        found = itertools.islice(bag.messages([topic]), max(options.index, 0), None)
        if options.index < 0 or (message := next(found, None)) is None:
            raise SettingError(f"--index must be from 0 to {topic.count - 1} for {topic.name}")
    try:
        frame = read_frame(message.decode(), settings.max_message_points)
    except InputError as error:
        raise InputError(f"cannot read {title}: {error}; choose another --index") from error
    return title, frame.xyz, frame.rows.shape[1], True
