"""The bag-to-bag half of `pcsimp simplify`."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags import BAG_SUFFIXES
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.files import FORMATS
from pcsimp_ros.io.frame import CLOUD
from pcsimp_ros.replay import Replayed, output_name, replay
from pcsimp_ros.ros.markers import MARKERS, TreeMarkers
from pcsimp_ros.settings import Settings


def simplify_bag(options: argparse.Namespace, settings: Settings) -> None:
    if options.output.suffix.lower() in (*FORMATS, *BAG_SUFFIXES):
        raise OutputError(
            f"a bag is written as a rosbag2 folder, so {options.output} needs a name without "
            f"{options.output.suffix}; for one cloud from a bag, use pcsimp map"
        )
    with open_bag(options.input) as bag:
        lidar = bag.lidar_topics(options.topic)
        rewrite = _Rewrite(bag, lidar, settings, markers=options.markers)
        messages = progress(bag.messages(), sum(topic.count for topic in bag.topics))
        with staged(options.output, replace=options.force) as draft:
            written = rewrite.messages(replay(messages, lidar, settings))
            write_bag(draft, rewrite.topics, written, options.storage or "mcap")
    for what in sorted(bag.uncopied):
        say(f"warning: the {what} of {bag.path} were not copied")
    for (name, problem), count in rewrite.unread.items():
        say(f"warning: {count:,} of {name} were copied unreduced; for the first, {problem}")
    for topic, tally in rewrite.tallies.items():
        show(
            f"{topic.name} -> {output_name(topic)}: {tally['frames']:,} frames, "
            f"{tally['in']:,} points to {tally['out']:,}"
        )
    show(f"wrote {options.output}")


class _Rewrite:
    def __init__(self, bag: Bag, lidar: list[Topic], settings: Settings, *, markers: bool) -> None:
        self._settings = settings
        self.topics = list(bag.topics)
        self.tallies: dict[Topic, Counter[str]] = defaultdict(Counter)
        self.unread: Counter[tuple[str, str]] = Counter()
        self._first_problems: dict[Topic, str] = {}
        self._clouds = {
            t: self._new(output_name(t), CLOUD, t.qos) if t.type != CLOUD else t for t in lidar
        }
        self._markers = {
            t: (self._new(f"{t.name}/clusters", MARKERS, ""), TreeMarkers())
            for t in lidar
            if markers
        }

    def _new(self, name: str, msgtype: str, qos: str) -> Topic:
        if any(topic.name == name for topic in self.topics):
            raise InputError(
                f"the bag has a topic {name} already; choose the topics to reduce with --topic"
            )
        self.topics.append(Topic.standard(name, msgtype, qos))
        return self.topics[-1]

    def messages(self, replayed: Iterable[Replayed]) -> Iterator[Message]:
        for step in replayed:
            message, topic = step.message, step.message.topic
            if step.problem:
                self.unread[topic.name, self._first_problems.setdefault(topic, step.problem)] += 1
            if not step.reduced or topic.type != CLOUD:
                yield message
            if not (step.reduced and step.frame):
                continue
            kept = step.reduced.frame
            self.tallies[topic].update(
                {"frames": 1, "in": len(step.frame.rows), "out": len(kept.rows)}
            )
            yield message._replace(topic=self._clouds[topic], data=encode(CLOUD, kept.values()))
            if topic in self._markers:
                target, markers = self._markers[topic]
                tree, labels = step.reduced.result.tree, self._settings.cluster_labels
                values = markers.values(tree, kept.header, labels=labels)
                yield message._replace(topic=target, data=encode(MARKERS, values))
