"""`pcsimp convert`: writes every point of a file, or of a folder of tiles, in another format."""

import argparse
from pathlib import Path

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.filters import within_box
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.api import as_region
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.folders import cloud_files, read_tiles

USAGE = "IN -o OUT"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    source = "Read this point cloud file, or this folder of the tiles of one map."
    add_arguments(parser, source, "Write this file. Its extension gives the format.")
    shared.add_force(parser)
    shared.add_settings(parser, shared.PRECISIONS)


def add_arguments(parser: argparse.ArgumentParser, input_help: str, output_help: str) -> None:
    """Adds the arguments that `pcsimp compress` has too."""
    shared.add_input(parser, input_help)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output_help)
    text = "Take only the points in this box: its lowest x, y and perhaps z, and then its highest."
    parser.add_argument("--region", type=float, nargs="+", metavar="N", help=text)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    work(options)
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
    cloud = _read(options, tiles, region)
    for note in files.write(options.output, cloud, settings, replace=options.force):
        say(f"note: {note}")
    before = sum(path.stat().st_size for path in tiles or [options.input])
    after = options.output.stat().st_size
    show(f"{len(cloud):,} points from {before:,} bytes to {after:,}: {options.output}")
    return Result.of_writing(len(cloud), len(cloud), before, after)


def _read(options: argparse.Namespace, tiles: list[Path], region: Floats | None) -> PointCloud:
    if tiles:
        cloud = read_tiles(tiles, options.columns)
    else:
        cloud = files.read(options.input, options.columns, region)
    if region is not None:
        cloud = within_box(cloud, region)
    if not len(cloud):
        place = "" if region is None else " in that region"
        raise InputError(f"{options.input} has no points{place}; pcsimp info shows what it holds")
    return cloud
