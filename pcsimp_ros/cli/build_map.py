"""Maps the recording of a command line, for `pcsimp map` and `pcsimp check`."""

import argparse

from pcsimp_ros.cli.console import progress, say
from pcsimp_ros.cli.recipe import Recipe
from pcsimp_ros.mapping.inputs.recording import Listener, Source, map_recording
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.snapshot import MapState

CONSOLE = Listener(say, lambda warning: say(f"warning: {warning}"), progress)


def build_map(
    options: argparse.Namespace, recipe: Recipe, *, logs_poses: bool = False
) -> tuple[Mapper, MapState]:
    """Returns the mapper and its map after the whole recording, or raises if there is no map."""
    source = Source(
        options.input,
        recipe.topics,
        recipe.as_cut(),
        options.trajectory,
        options.extend,
        options.columns,
        options.align,
        getattr(options, "is_part", False),
        getattr(options, "output", None),
    )
    return map_recording(source, recipe.as_settings(), CONSOLE, logs_poses=logs_poses)
