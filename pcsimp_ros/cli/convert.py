"""`pcsimp convert`: writes every point of a file, a folder of tiles or a bag in another form."""

import argparse
from pathlib import Path

from pcsimp_ros.cli import convert_export
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.api import as_region
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files, occupancy
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.folders import tile_files
from pcsimp_ros.io.files.formats import WRITABLE
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.library.files import read_points
from pcsimp_ros.settings import Settings

USAGE = "IN -o OUT"
_BAG_SETTINGS = ("max_message_points", "map_frame", "pose_topic")
_GRID_SETTINGS = ("grid_resolution", "grid_band", "grid_levelling")


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    source = "Read this point cloud file, this folder of the tiles of one map, or this bag."
    output = (
        "Write this file, whose extension gives the format. With .yaml, it is a grid for Nav2. "
        "A bag is written to a folder."
    )
    add_arguments(parser, source, output)
    text = "Write a file with this extension for each frame of a bag, and poses.tum. "
    text += "With autoware, write a map as a folder of Autoware's tiles."
    choices = [*(suffix[1:] for suffix in WRITABLE), convert_export.AUTOWARE]
    parser.add_argument("--format", choices=choices, metavar="EXTENSION", help=text)
    shared.add_topics(parser)
    shared.add_storage(parser)
    shared.add_force(parser)
    names = {*shared.PRECISIONS, *_BAG_SETTINGS, *_GRID_SETTINGS}
    shared.add_settings(parser, names, shared.MAP_ALIASES)


def add_arguments(parser: argparse.ArgumentParser, input_help: str, output_help: str) -> None:
    """Adds the arguments that `pcsimp compress` has too."""
    shared.add_input(parser, input_help)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output_help)
    text = "Take only the points in this box: its lowest x, y and perhaps z, and then its highest."
    parser.add_argument("--region", type=float, nargs="+", metavar="N", help=text)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    is_grid = occupancy.is_grid_path(options.output)
    if not is_grid:
        shared.refuse_flags(options, _GRID_SETTINGS, "is for a grid, whose name ends in .yaml")
    if convert_export.is_asked(options):
        convert_export.export(options, _BAG_SETTINGS)
        return 0
    if tile_files(options.input, besides=options.output) or not is_bag(options.input):
        shared.refuse_bag_flags(options, "format", *_BAG_SETTINGS)
        work(options)
        return 0

    if is_grid:
        raise InputError(f"{options.input} is not a saved map; for a bag's grid, use pcsimp map")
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
    tiles = tile_files(options.input, besides=options.output)
    if not tiles and is_bag(options.input):
        raise InputError(
            f"{options.input} is no point cloud file, nor a folder of them; for a bag, use "
            "pcsimp map -o MAP.pcsimp, or pcsimp compress -o FOLDER"
        )
    check_output(options.output, tiles or [options.input], force=options.force)
    outputs = [options.output]
    is_grid = occupancy.is_grid_path(options.output)
    if is_grid:
        outputs.append(occupancy.image_path(options.output))
        check_output(outputs[-1], tiles or [options.input], force=options.force)
    else:
        files.check_writable(options.output, settings)
    cloud = read_points(options.input, tiles, options.columns, region)
    if not len(cloud):
        place = "" if region is None else " in that region"
        raise InputError(f"{options.input} has no points{place}; pcsimp info shows what it holds")
    write = _write_grid if is_grid else files.write
    for note in write(options.output, cloud, settings, replace=options.force):
        say(f"note: {note}")
    before = sum(map(size_of, tiles or [options.input]))
    after = sum(map(size_of, outputs))
    show(f"{len(cloud):,} points from {before:,} bytes to {after:,}: {options.output}")
    return Result.of_writing(len(cloud), len(cloud), before, after)


def _write_grid(path: Path, cloud: PointCloud, settings: Settings, *, replace: bool) -> list[str]:
    from pcsimp_ros.grid.occupancy import grid_notes, grid_of_saved_map  # These need SciPy.

    grid = grid_of_saved_map(cloud, settings)
    occupancy.write_grid(path, grid, replace=replace)
    return [*cloud.file.notes, *grid_notes(grid, settings)]
