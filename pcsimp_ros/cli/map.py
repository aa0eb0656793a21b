"""`pcsimp map`: builds a bounded map from a recording, with the node's own mapper."""

import argparse
import math
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import printable, progress, say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.extras import need
from pcsimp_ros.io import files, occupancy
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.files.folders import cloud_files
from pcsimp_ros.mapping.from_files import feed_files
from pcsimp_ros.mapping.grid import occupancy_grid
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.saving import for_saving, load_map
from pcsimp_ros.poses.trajectory import Trajectory, read_trajectory
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import names_in

MOST_LISTED_PROBLEMS = 5
USAGE = "RECORDING -o MAP"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Read this bag, or this folder with a point cloud file for each frame."
    parser.add_argument("input", type=Path, metavar="RECORDING", help=text)
    text = "Write the map to this file. Its extension gives the format, and .yaml a grid for Nav2."
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help=text)
    shared.add_force(parser)
    shared.add_topics(parser)
    parser.add_argument("--extend", type=Path, metavar="MAP", help="Start from this saved map.")
    text = "Take the poses from this TUM or KITTI trajectory file."
    parser.add_argument("--trajectory", type=Path, metavar="FILE", help=text)
    text = "Draw the map into this picture, such as map.png."
    parser.add_argument("--picture", type=Path, metavar="FILE", help=text)
    shared.add_columns(parser)
    names = shared.METHOD | names_in(Group.MAP, Group.FILES) | {"pose_wait", "max_message_points"}
    names |= names_in(Group.FILTERS) - {"target_frame", "merge"} | {"grid_resolution", "grid_band"}
    aliases = {"map_points": "--points", "map_frame": "--frame", "map_bytes": "--bytes"}
    shared.add_settings(parser, names, aliases)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    settings = shared.settings_from(options)
    frames = cloud_files(options.input, besides=options.trajectory)
    inputs = [*(frames or [options.input]), *filter(None, (options.extend, options.trajectory))]
    is_grid = options.output.suffix.lower() in occupancy.GRID_SUFFIXES
    image = occupancy.image_path(options.output) if is_grid else None
    for output in filter(None, (options.output, image, options.picture)):
        check_output(output, inputs, force=options.force)
    if not is_grid:
        files.check_writable(options.output, settings)
    pictures = need("pcsimp_ros.evaluation.pictures") if options.picture else None
    if pictures:
        pictures.check_format(options.picture)
    trajectory = read_trajectory(options.trajectory) if options.trajectory else None

    drops: list[str] = []
    mapper = Mapper(settings, on_drop=drops.append, on_note=say, needs_poses=False)
    if options.extend:
        for note in load_map(options.extend, mapper):
            say(f"note: {note}")
    if frames:
        if options.topic or settings.pose_topic or settings.trajectory_topic:
            raise SettingError(
                "a folder of frames has no topics; leave out the flags that name one"
            )
        feed_files(frames, trajectory, mapper, options.columns, progress)
    else:
        _feed_bag(options, mapper, trajectory)
    _check_outcome(mapper, drops, options.extend)
    state = mapper.state()
    if mapper.builder.has_slam_route and not state.follows_trajectory:
        raise InputError(
            "no pose of the trajectory has the time of a frame; check that both are on one clock"
        )

    cloud = state.snapshot(settings)
    if is_grid:
        grid = occupancy_grid(state.points, state.header, None, settings)
        occupancy.write_grid(options.output, grid, replace=options.force)
    else:
        for note in files.write(options.output, cloud, for_saving(settings), replace=options.force):
            say(f"note: {note}")
    show(
        f"{mapper.placed:,} frames gave {len(cloud):,} points in {cloud.header.frame_id!r}: "
        f"{options.output}, {options.output.stat().st_size:,} bytes"
    )
    _report(mapper)
    if pictures:
        figure = pictures.side_by_side({printable(options.input.name): cloud.xyz})
        with staged(options.picture, replace=options.force) as draft:
            figure.savefig(draft, dpi=pictures.DPI)
        show(f"wrote {options.picture}")
    return 0


def _feed_bag(options: argparse.Namespace, mapper: Mapper, trajectory: Trajectory | None) -> None:
    from pcsimp_ros.cli.bags import open_bag  # These need the bag libraries.
    from pcsimp_ros.mapping.from_bag import BagFeeder

    with open_bag(options.input) as bag:
        feeder = BagFeeder(bag, bag.lidar_topics(options.topic), mapper, trajectory)
        feeder.run(progress)
    for (name, problem), count in feeder.unread.most_common(MOST_LISTED_PROBLEMS):
        say(f"warning: {count:,} messages of {name} were left out: {problem}")


def _report(mapper: Mapper) -> None:
    figures = mapper.builder.figures()
    show(
        f"{figures.removed:,} points were seen through, and the last pose was corrected "
        f"by {figures.correction:.2f} m and {math.degrees(figures.correction_angle):.1f} degrees"
    )
    if problem := figures.problem():
        say(f"warning: {problem}")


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
