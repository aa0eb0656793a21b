"""`pcsimp map`: builds a bounded map from a bag, with the node's own mapper."""

import argparse
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.mapping.from_bag import feed
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.saving import load_map, map_precision
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import names_in

MOST_LISTED_PROBLEMS = 5
USAGE = "RECORDING -o MAP"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    shared.add_bag(parser)
    text = "Write the map to this file. Its extension gives the format."
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help=text)
    shared.add_force(parser)
    shared.add_topics(parser)
    parser.add_argument("--extend", type=Path, metavar="MAP", help="Start from this saved map.")
    names = shared.METHOD | names_in(Group.MAP, Group.FILES) | {"pose_wait", "max_message_points"}
    shared.add_settings(parser, names, {"map_points": "--points", "map_frame": "--frame"})


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    settings = shared.settings_from(options)
    inputs = [path for path in (options.input, options.extend) if path]
    check_output(options.output, inputs, force=options.force)
    files.check_writable(options.output)
    drops: list[str] = []
    mapper = Mapper(settings, on_drop=drops.append, on_note=say)
    if options.extend:
        for note in load_map(options.extend, mapper):
            say(f"note: {note}")
    with open_bag(options.input) as bag:
        unread = feed(bag, bag.lidar_topics(options.topic), mapper, progress)
    for (name, problem), count in unread.most_common(MOST_LISTED_PROBLEMS):
        say(f"warning: {count:,} messages of {name} were left out: {problem}")
    _check_outcome(mapper, drops, options.extend)

    cloud = mapper.state().snapshot(settings)
    precision = map_precision(settings)
    for note in files.write(options.output, cloud, precision=precision, replace=options.force):
        say(f"note: {note}")
    show(
        f"{mapper.placed:,} frames gave {len(cloud):,} points in {mapper.frame!r}: "
        f"{options.output}, {options.output.stat().st_size:,} bytes"
    )
    return 0


def _check_outcome(mapper: Mapper, drops: list[str], extended: Path | None) -> None:
    reason = drops[0] if drops else "none could be read"
    if not mapper.placed:
        raise InputError(f"no frame could be placed: {reason} (see --frame and --pose-topic)")
    if extended and mapper.generation:
        raise InputError(
            f"{extended} is not known to be in {mapper.frame!r}, the frame of these poses; "
            "if it is, give --frame, and otherwise build a new map"
        )
    if drops:
        say(f"warning: {len(drops):,} frames were left out; for the first, {reason}")
