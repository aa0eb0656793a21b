"""Feeds a recording to the node's own mapper, for `pcsimp map` and `pcsimp check`."""

import argparse
from pathlib import Path

from pcsimp_ros.cli.console import progress, say
from pcsimp_ros.cli.recipe import Recipe
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.io.files.folders import frame_files
from pcsimp_ros.mapping.from_files import feed_files
from pcsimp_ros.mapping.mapper import FILTERED_OUT, OUT_OF_RANGE, Mapper
from pcsimp_ros.mapping.saving import load_map
from pcsimp_ros.mapping.snapshot import MapState
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF
from pcsimp_ros.poses.trajectory import Trajectory, read_trajectory

MOST_LISTED_PROBLEMS = 5


def build_map(options: argparse.Namespace, recipe: Recipe) -> tuple[Mapper, MapState]:
    """Returns the mapper and its map after the whole recording, or raises if there is no map."""
    settings = recipe.as_settings()
    trajectory = read_trajectory(options.trajectory) if options.trajectory else None
    drops: list[str] = []
    mapper = Mapper(settings, on_drop=drops.append, on_note=say, needs_poses=False)
    if options.extend:
        for note in load_map(options.extend, mapper):
            say(f"note: {note}")
    if frames := frame_files(options.input, besides=options.trajectory):
        if recipe.topics or recipe.times or settings.pose_topic or settings.trajectory_topic:
            raise SettingError(
                "a folder of frames is no bag; leave out --start, --duration and any topic"
            )
        feed_files(frames, trajectory, mapper, options.columns, progress)
    else:
        _feed_bag(options.input, recipe, mapper, trajectory)
    _check_outcome(mapper, drops, options.extend)
    state = mapper.state()
    if mapper.builder.has_slam_route and not state.follows_trajectory:
        raise InputError(
            "no pose of the trajectory has the time of a frame; check that both are on one clock"
        )
    return mapper, state


def _feed_bag(path: Path, recipe: Recipe, mapper: Mapper, trajectory: Trajectory | None) -> None:
    from pcsimp_ros.cli.bags import open_bag  # These need the bag libraries.
    from pcsimp_ros.mapping.from_bag import BagFeeder

    with open_bag(path, recipe.as_cut(), (TF, ODOMETRY, POSE)) as bag:
        feeder = BagFeeder(bag, bag.lidar_topics(recipe.topics), mapper, trajectory)
        feeder.run(progress)
    for (name, problem), count in feeder.unread.most_common(MOST_LISTED_PROBLEMS):
        say(f"warning: {count:,} messages of {name} were left out: {problem}")


def _check_outcome(mapper: Mapper, drops: list[str], extended: Path | None) -> None:
    reason = drops[0] if drops else "none could be read"
    if not mapper.placed:
        advice = "" if reason in (FILTERED_OUT, OUT_OF_RANGE) else " (see --frame and --pose-topic)"
        raise InputError(f"no frame could be placed: {reason}{advice}")
    if extended and mapper.generation:
        raise InputError(
            f"{extended} is not known to be in {mapper.frame!r}, the frame of these poses; "
            "if it is, give --frame, and otherwise build a new map"
        )
    if drops:
        say(f"warning: {len(drops):,} frames were left out; for the first, {reason}")
