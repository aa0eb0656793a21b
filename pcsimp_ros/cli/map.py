"""`pcsimp map`: bag to bounded map, through the node's own mapper."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.frame import read_frame
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.saving import load_map, write_map
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="BAG")
    text = "the map; its extension gives the format"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MAP", help=text)
    parser.add_argument("--extend", type=Path, metavar="MAP", help="a saved map to start from")
    shared.add_force(parser)
    shared.add_topics(parser)
    wanted = ("map", "file", "method", "hu", "zhang", "pose_wait", "max_message_points")
    shared.add_settings(parser, wanted, map_points="--points", map_frame="--frame")


def pose_topics(bag: Bag, name: str) -> list[Topic]:
    """Returns the named pose topic, or else those that may stand in for tf's odometry."""
    if name:
        return [bag.find(name, (ODOMETRY, POSE))]
    # A PoseStamped is never taken unasked, since it may be a goal.
    return [topic for topic in bag.topics if topic.type == ODOMETRY and topic.count]


def tf_topics(bag: Bag, lidar: list[Topic]) -> list[Topic]:
    """/tf and /tf_static. Robots that share a bag each have theirs, in their own namespace."""
    spaces: dict[str, list[Topic]] = defaultdict(list)
    for topic in bag.topics:
        space, _, name = f"/{topic.name.lstrip('/')}".rpartition("/")
        if topic.type == TF and topic.count and name in ("tf", "tf_static"):
            spaces[f"{space}/"].append(topic)
    choices = {tuple(s for s in spaces if f"/{t.name.lstrip('/')}".startswith(s)) for t in lidar}
    if len(spaces) > 1 and (len(choices) > 1 or choices == {()}):
        raise InputError(
            f"the bag has tf trees in {', '.join(spaces)}; choose topics in one with --topic"
        )
    return [topic for space in choices.pop() or spaces for topic in spaces[space]]


def run(options: argparse.Namespace) -> int:
    settings = shared.settings_from(options)
    inputs = [options.input, *([options.extend] if options.extend else [])]
    shared.check_output(options.output, inputs, force=options.force)
    files.check_writable(options.output)
    drops: list[str] = []
    mapper = Mapper(settings, on_drop=drops.append, on_note=say)
    if options.extend:
        for note in load_map(options.extend, mapper):
            say(f"note: {note}")
    with open_bag(options.input) as bag:
        unread = feed(bag, bag.lidar_topics(options.topic), mapper)
    for (name, problem), count in unread.most_common(5):
        say(f"warning: {count:,} messages of {name} were left out: {problem}")
    why = drops[0] if drops else "none could be read"
    if not mapper.placed:
        raise InputError(f"no frame could be placed: {why} (see --frame and --pose-topic)")
    if options.extend and mapper.generation:
        raise InputError(
            f"{options.extend} is not known to be in {mapper.frame!r}, the frame of these poses; "
            "if it is, give --frame, and otherwise build a new map"
        )
    if drops:
        say(f"warning: {len(drops):,} frames were left out; for the first, {why}")
    snapshot = mapper.state().snapshot(settings)
    for note in write_map(options.output, snapshot, settings, replace=options.force):
        say(f"note: {note}")
    show(
        f"{mapper.placed:,} frames gave {len(snapshot.records):,} points in {mapper.frame!r}: "
        f"{options.output}, {options.output.stat().st_size:,} bytes"
    )
    return 0


def feed(bag: Bag, lidar: list[Topic], mapper: Mapper) -> Counter[tuple[str, str]]:
    """Returns how many messages could not be read, by topic and cause."""
    unread: Counter[tuple[str, str]] = Counter()
    transforms = tf_topics(bag, lidar)
    static = [topic for topic in transforms if topic.name.endswith("tf_static")]
    poses = pose_topics(bag, mapper.settings.pose_topic)

    def take(message: Message) -> None:
        try:
            decoded = message.decode()
            if message.topic in lidar:
                frame = read_frame(decoded, mapper.settings.max_message_points)
                mapper.add(frame, message.time / 1e9, message.topic.name)
            elif message.topic in poses:
                found_on = "" if mapper.settings.pose_topic else message.topic.name
                mapper.poses.add_pose(decoded, found_on=found_on)
            else:
                mapper.poses.add_transforms(decoded, static=message.topic in static)
        except InputError as error:
            unread[message.topic.name, str(error)] += 1

    # A static transform holds from the start, however late the recorder first heard it.
    for message in reversed(list(bag.messages(static))):
        take(message)
    topics = [*lidar, *transforms, *poses]
    for message in progress(bag.messages(topics), sum(topic.count for topic in topics)):
        is_unused = not (mapper.settings.pose_topic or mapper.map_frame.needs_odometry_topic)
        if not (is_unused and message.topic in poses):
            take(message)
        mapper.advance(message.time / 1e9)
    mapper.finish()
    return unread
