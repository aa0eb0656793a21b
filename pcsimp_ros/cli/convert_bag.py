"""The half of `pcsimp convert` that writes a bag anew, with plain PointCloud2."""

import argparse

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import check_folder_name, open_bag, topics_to_copy
from pcsimp_ros.cli.console import progress, show
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.plain import plain_topics, with_plain_clouds
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.settings import Settings


def convert_bag(options: argparse.Namespace, settings: Settings) -> None:
    """Writes a copy of the bag, or of a cut of it, in which the clouds are PointCloud2."""
    check_folder_name(options.output)
    shared.refuse_flags(options, ("precision", "pose_topic", "map_frame"), "needs --format")
    with open_bag(options.input, shared.cut_from(options)) as bag:
        lidar = bag.lidar_topics(options.topic)
        copied = topics_to_copy(bag, lidar)
        plain = plain_topics(lidar)
        topics = dict.fromkeys(plain.get(topic, topic) for topic in copied)
        given = progress(bag.messages(copied), sum(topic.count for topic in copied))
        messages = with_plain_clouds(bag, given, plain, settings.max_message_points)
        with staged(options.output, replace=options.force) as draft:
            written = (message for message in messages if message.topic in topics)
            write_bag(draft, list(topics), written, options.storage or "mcap")
            for source, topic in plain.items():
                if source.count and not topic.count:
                    why = next((why for name, why in bag.lost if name == source.name), "")
                    raise InputError(f"no message of {source.name} can be read: {why}")
    for source, topic in plain.items():
        show(f"{source.name} -> {topic.name}: {topic.count:,} frames")
    before, after = size_of(options.input), size_of(options.output)
    show(f"wrote {options.output}: {before:,} bytes in, {after:,} out")
