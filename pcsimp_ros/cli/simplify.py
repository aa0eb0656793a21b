"""`pcsimp simplify`: file to file, or bag to bag."""

import argparse
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.pipeline import cluster_columns
from pcsimp_ros.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="a bag or a point cloud file")
    text = "a rosbag2 folder for a bag; for a file, the extension gives the format"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=text)
    shared.add_columns(parser)
    shared.add_force(parser)
    shared.add_topics(parser)
    text = "how the bag is stored (default: mcap); Humble plays sqlite3 without a plugin"
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), help=text)
    text = "write each topic's cluster markers to the bag too"
    parser.add_argument("--markers", action="store_true", help=text)
    shared.add_settings(parser, (*shared.REDUCTION, "file"))


def run(options: argparse.Namespace) -> int:
    settings = shared.settings_from(options)
    shared.check_output(options.output, [options.input], force=options.force)
    if is_bag(options.input):
        from pcsimp_ros.cli.simplify_bag import simplify_bag  # needs the bag libraries

        simplify_bag(options, settings)
    else:
        _simplify_file(options, settings)
    return 0


def _simplify_file(options: argparse.Namespace, settings: Settings) -> None:
    table = files.read(options.input, options.columns)
    if options.topic or options.storage or options.markers:
        raise SettingError("--topic, --storage and --markers are for bags; leave them out")
    files.check_writable(options.output)
    result = simplify_with(table.xyz, settings, skip_origin=table.from_sensor)
    if not result.valid:
        raise InputError(f"{options.input} has no valid points; check how it was exported")
    kept = table.take(result.indices)
    if settings.cluster_fields:
        kept = kept.with_columns(cluster_columns(result))
    for note in files.write(
        options.output, kept, precision=settings.precision, replace=options.force
    ):
        say(f"note: {note}")
    total = len(table.records)
    invalid = f" ({total - result.valid:,} invalid)" if result.valid < total else ""
    show(f"kept {len(result.indices):,} of {total:,} points{invalid} in {options.output}")
