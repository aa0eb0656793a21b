"""The bag-to-bag half of `pcsimp simplify`."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags import BAG_SUFFIXES
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.compressed import COMPRESSED, compressed_values
from pcsimp_ros.io.files.formats import FORMATS
from pcsimp_ros.io.messages import CLOUD, CLOUD_TYPES, message_values
from pcsimp_ros.replay import Replayed, output_name, replay
from pcsimp_ros.ros.markers import MARKERS, TreeMarkers
from pcsimp_ros.settings import Settings


@dataclass
class _Output:
    """Where one LiDAR topic's results go, and how many there have been."""

    clouds: Topic
    markers: Topic | None = None
    drawer: TreeMarkers = field(default_factory=TreeMarkers)
    frames: int = 0
    points_in: int = 0
    points_out: int = 0
    unread: int = 0
    first_problem: str = ""


def simplify_bag(options: argparse.Namespace, settings: Settings) -> None:
    """Writes a copy of the bag in which the LiDAR topics are reduced."""
    if options.output.suffix.lower() in (*FORMATS, *BAG_SUFFIXES):
        raise OutputError(
            f"a bag is written as a rosbag2 folder, so {options.output} needs a name without "
            f"{options.output.suffix}; for one cloud from a bag, use pcsimp map"
        )
    with open_bag(options.input) as bag:
        lidar = bag.lidar_topics(options.topic)
        topics = list(bag.topics)
        outputs = _plan_outputs(
            lidar, topics, with_markers=options.markers, compress=options.compress
        )
        messages = progress(bag.messages(), sum(topic.count for topic in bag.topics))
        with staged(options.output, replace=options.force) as draft:
            steps = replay(messages, lidar, settings, compress=options.compress)
            written = _output_messages(steps, outputs, settings)
            write_bag(draft, topics, written, options.storage or "mcap")
    for what in sorted(bag.uncopied):
        say(f"warning: the {what} of {bag.path} were not copied")
    for topic, output in outputs.items():
        if output.unread:
            say(
                f"warning: {output.unread:,} of {topic.name} were copied unreduced; "
                f"for the first, {output.first_problem}"
            )
        show(
            f"{topic.name} -> {output.clouds.name}: {output.frames:,} frames, "
            f"{output.points_in:,} points to {output.points_out:,}"
        )
    show(f"wrote {options.output}")


def _plan_outputs(
    lidar: list[Topic], topics: list[Topic], *, with_markers: bool, compress: bool
) -> dict[Topic, _Output]:
    """Returns each LiDAR topic's output, and appends the new topics to `topics`."""

    def add_topic(name: str, msgtype: str, qos: str = "") -> Topic:
        if any(topic.name == name for topic in topics):
            raise InputError(
                f"the bag has a topic {name} already; choose the topics to reduce with --topic"
            )
        topics.append(Topic.standard(name, msgtype, qos))
        return topics[-1]

    outputs = {}
    for topic in lidar:
        name = output_name(topic, is_compressed=compress)
        msgtype = COMPRESSED if compress else CLOUD
        outputs[topic] = _Output(
            topic if name == topic.name else add_topic(name, msgtype, topic.qos)
        )
    if with_markers:
        for topic, output in outputs.items():
            output.markers = add_topic(f"{topic.name}/clusters", MARKERS)
    return outputs


def _output_messages(
    steps: Iterable[Replayed], outputs: dict[Topic, _Output], settings: Settings
) -> Iterator[Message]:
    for step in steps:
        message = step.message
        if step.reduced is None or message.topic.type not in CLOUD_TYPES:
            yield message  # Only a cloud is replaced by its reduction.
        output = outputs.get(message.topic)
        if output is None:
            continue
        if step.cloud is None or step.reduced is None:
            output.unread += 1
            output.first_problem = output.first_problem or step.problem
            continue
        kept = step.reduced.cloud
        output.frames += 1
        output.points_in += len(step.cloud)
        output.points_out += len(kept)
        if step.compressed:
            values = compressed_values(kept.header, step.compressed, len(kept))
        else:
            values = message_values(kept)
        yield message._replace(topic=output.clouds, data=encode(output.clouds.type, values))
        if output.markers:
            tree = step.reduced.result.tree
            values = output.drawer.values(tree, kept.header, labels=settings.cluster_labels)
            yield message._replace(topic=output.markers, data=encode(MARKERS, values))
