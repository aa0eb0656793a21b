"""Maps a bag or a folder of frames, for the commands and the library alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.extras import need
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.io.bags import describe_losses
from pcsimp_ros.io.bags.cut import WHOLE, Cut
from pcsimp_ros.io.files.folders import frame_files
from pcsimp_ros.mapping.inputs.folder import feed_folder
from pcsimp_ros.mapping.mapper import FILTERED_OUT, OUT_OF_RANGE, Mapper
from pcsimp_ros.mapping.output.saving import load_map
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.mapping.sites.agreement import Disagreement, busiest, disagreement
from pcsimp_ros.poses.link import NoPoseError
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.trajectory_file import read_trajectory
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Source:
    """A recording, and what goes with it."""

    path: Path
    topics: Sequence[str] = ()
    cut: Cut = WHOLE
    trajectory: Path | None = None
    extend: Path | None = None
    columns: tuple[str, ...] = ()
    aligns: bool = False
    """Whether a recording that lies off the site that it extends is moved onto that."""
    is_part: bool = False
    """Whether its site is to be merged with others."""
    output: Path | None = None
    """A map that is paged out is kept beside this path."""


class Listener(NamedTuple):
    """What hears of the work."""

    on_note: Callable[[str], None]
    on_warning: Callable[[str], None]
    progress: Callable[[Iterable[Any], int], Iterable[Any]]
    """Passes on so many items, and may show how far it has got."""


SILENT = Listener(lambda _: None, lambda _: None, lambda items, _: items)


def map_recording(
    source: Source, settings: Settings, listener: Listener = SILENT, *, logs_poses: bool = False
) -> tuple[Mapper, MapState]:
    """Returns the mapper and its map after the whole recording, or raises if there is no map."""
    mapper, state = _map(source, settings, listener, None, logs_poses=logs_poses)
    problem = _disagreement(mapper, state)
    if problem and problem.motion and source.aligns and not mapper.follows_trajectory:
        listener.on_note(f"the recording is mapped again, since {problem}")
        del mapper, state
        mapper, state = _map(source, settings, listener, problem.motion, logs_poses=logs_poses)
        problem = _disagreement(mapper, state)
    if problem:
        remedy = "give --align, or " if problem.motion and not source.aligns else ""
        raise InputError(
            f"{source.path} is not in the frame of {source.extend}: {problem}; {remedy}localise "
            "the robot in the site and record that, or give its poses there with --trajectory"
        )
    return mapper, state


def _disagreement(mapper: Mapper, state: MapState) -> Disagreement | None:
    visit, contents = mapper.builder.visit, state.contents
    if not (visit and contents and contents.origin):
        return None
    return disagreement(*busiest(contents.origin, visit.placed(contents.corrections)))


def _map(
    source: Source,
    settings: Settings,
    listener: Listener,
    motion: Transform | None,
    *,
    logs_poses: bool,
) -> tuple[Mapper, MapState]:
    """`motion` takes the recording's world into the map's."""

    def add(frame: PosedFrame) -> None:
        if motion:
            frame = replace(frame, correction=motion @ (frame.correction or Transform.identity()))
        mapper.builder.fills_every_cell = source.is_part
        mapper.add(frame)

    trajectory = read_trajectory(source.trajectory) if source.trajectory else None
    drops: list[str] = []
    mapper = Mapper(
        settings,
        on_drop=drops.append,
        on_note=listener.on_note,
        logs_poses=logs_poses,
        beside=source.output,
    )
    for note in load_map(source.extend, mapper) if source.extend else ():
        listener.on_warning(note)
    frames = frame_files(source.path, besides=source.trajectory)
    front_end = FrontEnd(
        settings,
        to_map=Output(add, lambda _, reason: drops.append(reason)),
        on_note=listener.on_note,
        needs_poses=settings.refine_poses == "off" and not frames,
    )
    front_end.world.resume_in(mapper.frame)
    if not frames:
        _feed_bag(source, trajectory, front_end, mapper, listener)
    elif source.topics or source.cut != WHOLE or settings.pose_topic or settings.trajectory_topic:
        raise SettingError(
            "a folder of frames is no bag; leave out --start, --duration and any topic"
        )
    else:
        feed_folder(frames, trajectory, front_end, source.columns, listener.progress)
    front_end.advance()
    _check_frames(source, front_end, mapper, drops)
    if drops:
        listener.on_warning(f"{len(drops):,} frames were left out; for the first, {drops[0]}")

    is_corrected_by_file = trajectory and mapper.builder.router.slam.pending
    state = mapper.state()
    unmatched = (
        "no pose of the trajectory has the time of a frame; check that both are on one clock"
    )
    if is_corrected_by_file and not mapper.follows_trajectory:
        raise InputError(unmatched)
    if settings.trajectory_topic and not mapper.follows_trajectory:
        listener.on_warning(f"the map follows tf, since on {settings.trajectory_topic} {unmatched}")
    return mapper, state


def _feed_bag(
    source: Source, trajectory: Trajectory | None, front_end: FrontEnd, mapper: Mapper, to: Listener
) -> None:
    reader = need("pcsimp_ros.io.bags.reader")
    from pcsimp_ros.frames.bag_poses import POSE_TYPES  # These need the bag libraries.
    from pcsimp_ros.mapping.inputs.bag import BagFeeder
    from pcsimp_ros.mapping.inputs.survey import topics_to_map

    with reader.Bag(source.path, source.cut, POSE_TYPES) as bag:
        for warning in bag.warnings:
            to.on_warning(warning)
        lidar = bag.lidar_topics(source.topics)
        if not source.topics:
            lidar = topics_to_map(bag, lidar, front_end.settings, to.on_note)
        feeder = BagFeeder(bag, lidar, front_end, mapper, trajectory)
        bag.lost.clear()  # The survey has counted some already.
        feeder.run(to.progress)
        for loss in describe_losses(bag.lost):
            to.on_warning(loss)


def _check_frames(source: Source, front_end: FrontEnd, mapper: Mapper, drops: list[str]) -> None:
    reason = drops[0] if drops else "none could be read"
    if not mapper.placed:
        advice = "" if reason in (FILTERED_OUT, OUT_OF_RANGE) else " (see --frame and --pose-topic)"
        raise InputError(f"no frame could be placed: {reason}{advice}")
    try:
        front_end.world.check()
    except NoPoseError as error:
        raise InputError(str(error)) from error
    if source.extend and mapper.generation:
        raise InputError(
            f"{source.extend} is not known to be in {mapper.frame!r}, the frame of these poses; "
            "if it is, give --frame, and otherwise build a new map"
        )
