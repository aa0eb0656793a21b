"""`pcsimp check`: a replay test against a reference output."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from xml.etree import ElementTree

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import printable, progress, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.differences import Limits, describe_difference
from pcsimp_ros.evaluation.measures import MEASURES
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.io.messages import CLOUD_TYPES
from pcsimp_ros.replay import Replay, Replayed, output_name
from pcsimp_ros.settings import Settings

USAGE = "BAG --against REFERENCE"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    shared.add_bag(parser)
    text = "Compare with this bag from pcsimp simplify, or with a recording of the node's output."
    parser.add_argument("--against", type=Path, required=True, metavar="REFERENCE", help=text)
    shared.add_topics(parser)
    text = "The reference holds the one --topic under this name, such as /pcsimp/points."
    parser.add_argument("--reference-topic", metavar="T", help=text)
    parser.add_argument("--junit", type=Path, metavar="FILE", help="Write the result as JUnit XML.")
    shared.add_force(parser)
    limits = parser.add_argument_group("Error limits, which replace the comparison of bytes")
    text = "A frame's mean, rms, plane and feature errors may exceed the reference's by this share."
    limits.add_argument("--tolerance", type=shared.positive, metavar="SHARE", help=text)
    for measure in MEASURES:
        text = f"No frame's {measure} error may exceed this."
        limits.add_argument(f"--max-{measure}", type=shared.positive, metavar="METRES", help=text)
    shared.add_settings(parser, shared.REDUCTION | shared.FILTERING | shared.PRECISIONS)


def run(options: argparse.Namespace) -> int:
    """Runs the command, and returns 1 if any topic differs from the reference."""
    settings = shared.settings_from(options)
    largest = {name: limit for name in MEASURES if (limit := getattr(options, f"max_{name}"))}
    limits = Limits(options.tolerance, largest)
    if options.junit:
        check_output(options.junit, [options.input, options.against], force=options.force)
    failures: dict[str, str | None] = {}
    with open_bag(options.input) as bag, open_bag(options.against) as reference:
        topics = bag.lidar_topics(options.topic)
        groups = [topics] if settings.merge else [[topic] for topic in topics]
        if options.reference_topic and len(groups) > 1:
            raise SettingError("--reference-topic needs exactly one --topic")
        for group in groups:
            name, count = " and ".join(t.name for t in group), sum(t.count for t in group)
            failure: str | None
            try:
                twin = _twin(reference, group[0], options.reference_topic, settings)
            except InputError as error:
                failure = str(error)
            else:
                replay = Replay(bag, group, settings, compress=twin.type == COMPRESSED)
                messages = progress(
                    bag.messages(replay.topics), sum(t.count for t in replay.topics)
                )
                steps = (step for step in replay.run(messages) if step.message.topic in group)
                expected = _readable_clouds(reference, twin, settings)
                failure = _first_difference(steps, count, expected, limits)
            failures[name] = failure
            show(f"FAIL {name}: {failure}" if failure else f"ok {name}: {count:,} frames")
    if options.junit:
        with staged(options.junit, replace=options.force) as draft:
            _junit(options.input.name, failures).write(draft, "utf-8", xml_declaration=True)
    return int(any(failures.values()))


def _twin(reference: Bag, topic: Topic, name: str | None, settings: Settings) -> Topic:
    """Returns the reference's topic with this topic's reduced clouds."""
    if not name:
        with suppress(InputError):
            compressed = reference.find(
                output_name(topic, settings, is_compressed=True), [COMPRESSED]
            )
            if reference.is_lidar(compressed):
                return compressed
    return reference.find(name or output_name(topic, settings), CLOUD_TYPES)


def _as_stored(kept: PointCloud, compressed: bytes) -> PointCloud:
    return replace(decode(compressed, 1), header=kept.header) if compressed else kept


def _readable_clouds(bag: Bag, topic: Topic, settings: Settings) -> Iterator[PointCloud]:
    for message in bag.messages([topic]):
        with suppress(InputError):  # simplify copies a malformed message, and the node drops it.
            yield message.read_cloud(settings.max_message_points)


def _first_difference(
    steps: Iterator[Replayed], count: int, expected: Iterator[PointCloud], limits: Limits
) -> str | None:
    readable = (
        (index, step.answer.whole, _as_stored(step.answer.reduced.cloud, step.compressed))
        for index, step in enumerate(steps)
        if step.answer
    )
    compared = 0
    for entry, wanted in zip_longest(readable, expected):
        if entry is None:
            return f"the reference has more frames than the {compared:,} replayed"
        index, given, kept = entry
        problem: str | None = "the reference ends before it"
        if wanted is not None:
            problem = describe_difference(given, kept, wanted, limits)
        if problem:
            seconds, nanoseconds = divmod(given.header.stamp, SECOND)
            return f"frame {index} (stamp {seconds}.{nanoseconds:09}) differs: {problem}"
        compared += 1
    return None if compared or not count else "none of its frames can be read"


def _junit(name: str, failures: dict[str, str | None]) -> ElementTree.ElementTree:
    counts = {"tests": str(len(failures)), "failures": str(sum(map(bool, failures.values())))}
    suite = ElementTree.Element("testsuite", counts, name="pcsimp check")
    for topic, failure in failures.items():
        case = ElementTree.SubElement(
            suite, "testcase", classname=printable(name), name=printable(topic)
        )
        if failure:
            ElementTree.SubElement(case, "failure", message=printable(failure))
    return ElementTree.ElementTree(suite)
