"""`pcsimp map`: builds a bounded map from a recording, or from each in a folder."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

from pcsimp_ros.cli import map_site
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.recordings import Recording, bags_to_map
from pcsimp_ros.cli.build_map import build_map
from pcsimp_ros.cli.console import printable, say, show
from pcsimp_ros.cli.outputs import check_output, check_output_folder
from pcsimp_ros.cli.recipe import Recipe
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import SettingError
from pcsimp_ros.extras import need
from pcsimp_ros.io import files, occupancy
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.files.folders import cloud_files
from pcsimp_ros.io.files.formats import WRITABLE
from pcsimp_ros.io.sites import is_site
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import for_saving
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.poses.trajectory_file import write_trajectory
from pcsimp_ros.settings import MAP_SETTINGS

USAGE = "RECORDING -o MAP"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Read this bag, this folder with a cloud file for each frame, or this folder of bags."
    parser.add_argument("input", type=Path, metavar="RECORDING", help=text)
    text = "Write the map to this file. Its extension gives the format, and .yaml a grid for Nav2."
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help=text)
    shared.add_topics(parser)
    shared.add_map_inputs(parser)
    text = "Draw the map into this picture, such as map.png. For a folder of bags, name a folder."
    parser.add_argument("--picture", type=Path, metavar="FILE", help=text)
    text = "Write the sensor's poses in the map to this TUM file. For many bags, name a folder."
    parser.add_argument("--save-trajectory", type=Path, metavar="FILE", help=text)
    text = "With --extend and a .site, write what was added and removed into this folder."
    parser.add_argument("--changes", type=Path, metavar="DIR", help=text)
    text = "For a folder of bags, give the maps this extension. The default is pcd."
    choices = [suffix[1:] for suffix in (*WRITABLE, *occupancy.GRID_SUFFIXES)]
    parser.add_argument("--format", choices=choices, metavar="EXTENSION", help=text)
    batch.add_arguments(parser)
    names = MAP_SETTINGS | {"grid_resolution", "grid_band", "grid_levelling"}
    shared.add_settings(parser, names, shared.MAP_ALIASES | {"map_points": "--points"})


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    settings = shared.settings_from(options)
    bags = bags_to_map(options)
    map_site.check_flags(options, bags)
    if bags and is_site(options.output):
        return map_site.map_fleet(options, bags, work)
    if options.format and not bags:
        raise SettingError("--format is for a folder of bags; here the map's extension gives it")
    for folder in filter(None, (options.picture, options.save_trajectory) if bags else ()):
        check_output_folder(folder, options.input)
    usual = "pcsimp" if settings.map_bytes or settings.max_error else "pcd"
    return batch.run(options, work, [_job(bag, options, options.format or usual) for bag in bags])


def _job(bag: Recording, options: argparse.Namespace, extension: str) -> Job:
    output = options.output / f"{bag.stem}.{extension}"
    picture = options.picture / f"{bag.stem}.png" if options.picture else None
    poses = options.save_trajectory / f"{bag.stem}.tum" if options.save_trajectory else None
    written = _outputs(output, picture, poses)
    return Job.of(
        bag, work, options, written, output=output, picture=picture, save_trajectory=poses
    )


def _outputs(output: Path, *others: Path | None) -> list[Path]:
    """Returns every file that is written."""
    image = occupancy.image_path(output) if occupancy.is_grid_path(output) else None
    return [path for path in (output, image, *others) if path]


def work(options: argparse.Namespace) -> Result:
    """Maps one recording."""
    recipe = map_site.recipe_with_gap(options)
    settings = recipe.as_settings()
    sources = cloud_files(options.input, besides=options.trajectory) or [options.input]
    inputs = [*sources, *filter(None, (options.extend, options.trajectory))]
    outputs = _outputs(options.output, options.picture, options.save_trajectory)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise SettingError("two of the outputs have one name; give each its own")
    for output in outputs:
        check_output(output, inputs, force=options.force)
    if not occupancy.is_grid_path(options.output):
        files.check_writable(options.output, settings)
    pictures = need("pcsimp_ros.evaluation.pictures") if options.picture else None
    if pictures:
        pictures.check_format(options.picture)

    mapper, state = build_map(options, recipe, logs_poses=bool(options.save_trajectory))
    if is_site(options.output):
        points, drawn = map_site.write(options, recipe, state)
    else:
        drawn = _write(options, recipe, state)
        points = len(drawn)
    before = sum(map(size_of, sources))
    after = sum(map(size_of, _outputs(options.output)))
    show(
        f"{mapper.placed:,} frames gave {points:,} points in {state.header.frame_id!r}: "
        f"{options.output}, {after:,} bytes from {before:,}"
    )
    _report(mapper)
    if options.save_trajectory:
        with staged(options.save_trajectory, replace=options.force) as draft:
            write_trajectory(draft, *mapper.used_poses())
        show(f"wrote {options.save_trajectory}")
    if pictures:
        figure = pictures.side_by_side({printable(options.input.name): drawn.xyz})
        with staged(options.picture, replace=options.force) as draft:
            figure.savefig(draft, dpi=pictures.DPI)
        show(f"wrote {options.picture}")
    counts = {"frames": mapper.placed, "points out": points}
    return Result(counts | {"bytes in": before, "bytes out": after})


def _write(options: argparse.Namespace, recipe: Recipe, state: MapState) -> PointCloud:
    """Writes the map to one file, or as a grid, and returns its points."""
    settings = recipe.as_settings()
    cloud = state.snapshot(settings)
    if occupancy.is_grid_path(options.output):
        from pcsimp_ros.grid.occupancy import grid_notes, occupancy_grid  # These need SciPy.

        grid = occupancy_grid(state.points, state.header, None, settings)
        occupancy.write_grid(options.output, grid, replace=options.force)
        for note in grid_notes(grid, settings):
            say(f"note: {note}")
    else:
        cloud = replace(cloud, file=replace(cloud.file, recipe=recipe.text))
        for note in files.write(
            options.output, cloud, for_saving(settings, state), replace=options.force
        ):
            say(f"note: {note}")
    return cloud


def _report(mapper: Mapper) -> None:
    figures = mapper.figures()
    show(
        f"{figures.removed:,} points were seen through, and the last pose was corrected "
        f"by {figures.correction:.2f} m and {math.degrees(figures.correction_angle):.1f} degrees"
    )
    if problem := figures.problem():
        say(f"warning: {problem}")
