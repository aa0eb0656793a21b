"""The half of `pcsimp check` that builds a map again and compares it with a saved one."""

import argparse
import tempfile
from pathlib import Path

from pcsimp_ros.cli.console import show
from pcsimp_ros.cli.recipe import Recipe
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.differences import Limits
from pcsimp_ros.evaluation.map_differences import describe_map_difference
from pcsimp_ros.extras import need
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag


def check_map(options: argparse.Namespace, limits: Limits) -> Result:
    """Checks the map of the input, or the input itself if that is a map."""
    if options.reference_topic:
        raise SettingError("--reference-topic is for a reference that is a bag; leave it out")
    saved = files.read(options.against)
    if is_bag(options.input):
        stored = Recipe.parse(saved.file.recipe, options.against)
        built = _built_again(options, stored.overruled_by(_flags(options)))
    else:
        built = files.read(options.input, options.columns)
    built, wanted = valid_points(built), valid_points(saved)
    for cloud, path in (built, options.input), (wanted, options.against):
        if not len(cloud):
            raise InputError(f"{path} gives no valid points, so there is nothing to compare")
    failure = describe_map_difference(built, wanted, limits)
    result = Result({"points": len(built)}, {"map": failure})
    if failure and options.html:
        drawing = need("pcsimp_ros.evaluation.failure_pictures")
        result.pictures = drawing.of_map(built.xyz, wanted.xyz)
    show(f"FAIL map: {failure}" if failure else f"ok map: {len(built):,} points")
    return result


def _flags(options: argparse.Namespace) -> Recipe:
    """Returns the command line's recipe, in which --points means what it does in `pcsimp map`."""
    flags = Recipe.of(options)
    if "points" in flags.settings:
        flags.settings["map_points"] = flags.settings.pop("points")
    return flags


def _built_again(options: argparse.Namespace, recipe: Recipe) -> PointCloud:
    """Returns the map as it comes out of a file of the reference's format."""
    from pcsimp_ros.cli.build_map import build_map  # A check of frames need not load the map.
    from pcsimp_ros.mapping.output.saving import for_saving

    settings = recipe.as_settings()
    files.check_writable(options.against, settings)
    _, state = build_map(options, recipe)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, options.against.name)
        files.write_in_place(path, state.snapshot(settings), for_saving(settings, state))
        return files.read(path)
