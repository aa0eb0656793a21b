"""`pcsimp convert`: writes every point of a file, a folder of tiles or a bag in another form."""

import argparse
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.results import Result
from pcsimp_ros.codec.api import as_region
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.folders import cloud_files
from pcsimp_ros.io.files.formats import WRITABLE
from pcsimp_ros.library.files import read_points

USAGE = "IN -o OUT"
_BAG_SETTINGS = ("max_message_points", "map_frame", "pose_topic")


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    source = "Read this point cloud file, this folder of the tiles of one map, or this bag."
    output = "Write this file, whose extension gives the format. A bag is written to a folder."
    add_arguments(parser, source, output)
    text = "Write a file with this extension for each frame of a bag, and poses.tum."
    choices = [suffix[1:] for suffix in WRITABLE]
    parser.add_argument("--format", choices=choices, metavar="EXTENSION", help=text)
    shared.add_topics(parser)
    shared.add_storage(parser)
    shared.add_force(parser)
    shared.add_settings(parser, {*shared.PRECISIONS, *_BAG_SETTINGS}, shared.MAP_ALIASES)


def add_arguments(parser: argparse.ArgumentParser, input_help: str, output_help: str) -> None:
    """Adds the arguments that `pcsimp compress` has too."""
    shared.add_input(parser, input_help)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output_help)
    text = "Take only the points in this box: its lowest x, y and perhaps z, and then its highest."
    parser.add_argument("--region", type=float, nargs="+", metavar="N", help=text)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    if cloud_files(options.input, besides=options.output) or not is_bag(options.input):
        shared.refuse_bag_flags(options, "format", *_BAG_SETTINGS)
        work(options)
        return 0

    shared.refuse_flags(options, ("region", "columns"), "is for files")
    settings = shared.settings_from(options)
    check_output(options.output, [options.input], force=options.force)
    if options.format:
        from pcsimp_ros.cli.convert_frames import convert_frames  # These need the bag libraries.

        convert_frames(options, settings)
    else:
        from pcsimp_ros.cli.convert_bag import convert_bag

        convert_bag(options, settings)
    return 0


def work(options: argparse.Namespace) -> Result:
    """Converts one file, or the tiles of one map."""
    settings = shared.settings_from(options)
    region = as_region(options.region) if options.region else None
    tiles = cloud_files(options.input, besides=options.output)
    if not tiles and is_bag(options.input):
        raise InputError(
            f"{options.input} is no point cloud file, nor a folder of them; for a bag, use "
            "pcsimp map -o MAP.pcsimp, or pcsimp compress -o FOLDER"
        )
    check_output(options.output, tiles or [options.input], force=options.force)
    files.check_writable(options.output, settings)
    cloud = read_points(options.input, tiles, options.columns, region)
    if not len(cloud):
        place = "" if region is None else " in that region"
        raise InputError(f"{options.input} has no points{place}; pcsimp info shows what it holds")
    for note in files.write(options.output, cloud, settings, replace=options.force):
        say(f"note: {note}")
    before = sum(path.stat().st_size for path in tiles or [options.input])
    after = options.output.stat().st_size
    show(f"{len(cloud):,} points from {before:,} bytes to {after:,}: {options.output}")
    return Result.of_writing(len(cloud), len(cloud), before, after)
