"""`pcsimp check`: a replay test against a reference output."""

import argparse
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import printable, progress, show
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.measures import MEASURES, Reference
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.frame import CLOUD, Frame, read_frame
from pcsimp_ros.replay import Replayed, output_name, replay
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Limits:
    tolerance: float | None
    most: dict[str, float]

    def __bool__(self) -> bool:
        return self.tolerance is not None or bool(self.most)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="BAG")
    text = "a bag from pcsimp simplify, or a recording of the node's output"
    parser.add_argument("--against", type=Path, required=True, metavar="REFERENCE", help=text)
    shared.add_topics(parser)
    text = "the reference's topic for the one --topic, such as /pcsimp/points"
    parser.add_argument("--reference-topic", metavar="T", help=text)
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    shared.add_force(parser)
    limits = parser.add_argument_group("error limits, which replace the comparison of bytes")
    text = "share by which a frame's mean, rms, plane or feature error may exceed the reference's"
    limits.add_argument("--tolerance", type=shared.positive, metavar="SHARE", help=text)
    for measure in MEASURES:
        text = f"largest {measure} error of any frame"
        limits.add_argument(f"--max-{measure}", type=shared.positive, metavar="METRES", help=text)
    shared.add_settings(parser, shared.REDUCTION)


def run(options: argparse.Namespace) -> int:
    settings = shared.settings_from(options)
    most = {m: limit for m in MEASURES if (limit := getattr(options, f"max_{m}"))}
    limits = Limits(options.tolerance, most)
    if options.junit:
        shared.check_output(options.junit, [options.input, options.against], force=options.force)
    failures: dict[str, str | None] = {}
    with open_bag(options.input) as bag, open_bag(options.against) as reference:
        topics = bag.lidar_topics(options.topic)
        if options.reference_topic and len(topics) > 1:
            raise SettingError("--reference-topic needs exactly one --topic")
        for topic in topics:
            try:
                twin = reference.find(options.reference_topic or output_name(topic), [CLOUD])
            except InputError as error:
                failures[topic.name] = str(error)
            else:
                failures[topic.name] = _first_difference(
                    bag, topic, reference, twin, settings, limits
                )
            failure = failures[topic.name]
            show(
                f"FAIL {topic.name}: {failure}"
                if failure
                else f"ok {topic.name}: {topic.count:,} frames"
            )
    if options.junit:
        with staged(options.junit, replace=options.force) as draft:
            _junit(options.input.name, failures).write(draft, "utf-8", xml_declaration=True)
    return int(any(failures.values()))


def _first_difference(
    bag: Bag, topic: Topic, reference: Bag, twin: Topic, settings: Settings, limits: Limits
) -> str | None:
    steps = replay(progress(bag.messages([topic]), topic.count), [topic], settings)
    expected = filter(None, (_readable(m, settings) for m in reference.messages([twin])))
    readable = ((index, step) for index, step in enumerate(steps) if not step.problem)
    compared = 0
    for entry, wanted in zip_longest(readable, expected):
        if entry is None:
            return f"the reference has more frames than the {compared:,} replayed"
        index, step = entry
        assert step.frame
        problem = _difference(step, wanted, limits) if wanted else "the reference ends before it"
        if problem:
            seconds, nanoseconds = divmod(step.frame.header.stamp, 10**9)
            return f"frame {index} (stamp {seconds}.{nanoseconds:09}) differs: {problem}"
        compared += 1
    return None if compared or not topic.count else "none of its frames can be read"


def _readable(message: Message, settings: Settings) -> Frame | None:
    try:
        return read_frame(message.decode(), settings.max_message_points)
    except InputError:
        return None  # simplify copies a malformed message, and the node drops it


def _difference(step: Replayed, wanted: Frame, limits: Limits) -> str | None:
    assert step.frame
    assert step.reduced
    got = step.reduced.frame
    if got.header != wanted.header:
        return f"its header is {tuple(got.header)}, and the reference's {tuple(wanted.header)}"
    if len(got.rows) != len(wanted.rows):
        return (
            f"it has {len(got.rows):,} points, and the reference {len(wanted.rows):,}; "
            "give the settings that the reference was made with"
        )
    if (got.fields, got.rows.shape, got.big_endian) != (
        wanted.fields,
        wanted.rows.shape,
        wanted.big_endian,
    ):
        return "its fields are not the reference's"
    differing = np.count_nonzero((got.rows != wanted.rows).any(axis=1))
    if not limits or not len(got.rows):
        return f"{differing:,} of its {len(got.rows):,} records" if differing else None
    if not is_valid(wanted.xyz).all():
        return "the reference has invalid points"
    cloud = Reference(step.frame.xyz, skip_origin=True)
    errors, most = cloud.errors(got.xyz), list(limits.most.items())
    if limits.tolerance is not None:
        theirs = cloud.errors(wanted.xyz)
        most += [(m, theirs[m] * (1 + limits.tolerance)) for m in MEASURES[:4]]
    over = (
        f"its {m} error is {errors[m]:.4g}, over {top:.4g}" for m, top in most if errors[m] > top
    )
    return next(over, None)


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
