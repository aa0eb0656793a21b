"""The bag-to-bag half of `pcsimp simplify` and `pcsimp compress`."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pcsimp_ros.cli import recipe
from pcsimp_ros.cli.bags import check_folder_name, open_bag, topics_to_copy
from pcsimp_ros.cli.console import progress, say, show
from pcsimp_ros.cli.outputs import warn_of_gap
from pcsimp_ros.cli.results import Result
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.answer import Answer
from pcsimp_ros.frames.flat_scan import scan_values
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.compressed import COMPRESSED, FORMAT, compressed_values
from pcsimp_ros.io.livox import LIVOX_TYPES
from pcsimp_ros.io.messages import CLOUD, CLOUD_TYPES, SCAN, message_values
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.replay import MERGED_TOPIC, Replay, Replayed, output_name
from pcsimp_ros.ros.markers import MARKERS, TreeMarkers
from pcsimp_ros.settings import Settings

MOST_LISTED_WARNINGS = 5


@dataclass
class _Output:
    """Where a LiDAR topic's results go, and how many there have been. Merged topics share one."""

    source: str
    clouds: Topic
    markers: Topic | None = None
    scans: Topic | None = None
    copies_unread: bool = True
    """Whether a malformed message is copied. It cannot be if its topic has changed its type."""
    drawer: TreeMarkers = field(default_factory=TreeMarkers)
    frames: int = 0
    points_in: int = 0
    points_out: int = 0
    unread: Counter[str] = field(default_factory=Counter)
    unplaced: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    widest_gap: float = 0


def simplify_bag(options: argparse.Namespace) -> Result:
    """Writes a copy of the bag in which the LiDAR topics are reduced."""
    made_with = recipe.Recipe.of(options)
    settings = made_with.as_settings()
    check_folder_name(options.output)
    with open_bag(options.input, made_with.as_cut()) as bag:
        lidar = bag.lidar_topics(options.topic)
        copied = topics_to_copy(bag, lidar)
        topics = list(copied)
        outputs = _plan_outputs(lidar, topics, options, settings)
        scans = [topic for topic in lidar if topic.type not in CLOUD_TYPES]
        replaced = set(lidar) if options.replace_scans else set(lidar) - set(scans)
        distinct = list({output.source: output for output in outputs.values()}.values())
        messages = progress(bag.messages(copied), sum(topic.count for topic in copied))
        with staged(options.output, replace=options.force) as draft:
            replay = Replay(bag, lidar, settings, compress=options.compress, for_scans=options.scan)
            steps = replay.run(messages)
            written = _output_messages(steps, outputs, replaced, settings)
            custom_data = {recipe.KEY: made_with.text} if made_with.text else None
            write_bag(draft, topics, written, options.storage or "mcap", custom_data)
            for output in distinct:
                if output.unplaced and not output.frames:
                    reason = next(iter(output.unplaced))
                    raise InputError(f"no frame of {output.source} could be placed: {reason}")
                if output.unread and not output.frames and not output.copies_unread:
                    reason = next(iter(output.unread))
                    raise InputError(f"no message of {output.source} can be read: {reason}")
    for output in distinct:
        _report(output, settings)
    before, after = size_of(options.input), size_of(options.output)
    show(f"wrote {options.output}: {before:,} bytes in, {after:,} out")
    if after > before and scans and not options.replace_scans:
        say("note: the bag grew, since it keeps its scans too; --replace-scans leaves them out")
    elif after > before:
        say("note: the bag grew; keep fewer points, or give --compress")
    points_in = sum(output.points_in for output in distinct)
    points_out = sum(output.points_out for output in distinct)
    return Result.of_writing(points_in, points_out, before, after)


def _report(output: _Output, settings: Settings) -> None:
    fate_of_unread = "copied unreduced" if output.copies_unread else "left out"
    for problems, fate in (output.unread, fate_of_unread), (output.unplaced, "left out"):
        if problems:
            say(
                f"warning: {problems.total():,} of {output.source} were {fate}; "
                f"for the first, {next(iter(problems))}"
            )
    for warning, frames in output.warnings.most_common(MOST_LISTED_WARNINGS):
        say(f"warning: in {frames:,} frames, {warning}")
    warn_of_gap(output.widest_gap, settings)
    show(
        f"{output.source} -> {output.clouds.name}: {output.frames:,} frames, "
        f"{output.points_in:,} points to {output.points_out:,}"
    )


def _plan_outputs(
    lidar: list[Topic], topics: list[Topic], options: argparse.Namespace, settings: Settings
) -> dict[Topic, _Output]:
    """Returns each LiDAR topic's output, and makes `topics` those of the new bag."""

    def add_topic(name: str, msgtype: str, qos: str = "") -> Topic:
        if any(topic.name == name for topic in topics):
            raise InputError(
                f"the bag has a topic {name} already; choose the topics to reduce with --topic"
            )
        topics.append(Topic.standard(name, msgtype, qos))
        return topics[-1]

    def plan(source: str, topic: Topic, stem: str) -> _Output:
        name = output_name(topic, settings, is_compressed=options.compress)
        msgtype = COMPRESSED if options.compress else CLOUD
        is_in_place = name == topic.name and not settings.merge
        changes_type = is_in_place and topic.type in LIVOX_TYPES
        if changes_type:
            topics.remove(topic)
        return _Output(
            source,
            topic if is_in_place and not changes_type else add_topic(name, msgtype, topic.qos),
            add_topic(f"{stem}/clusters", MARKERS) if options.markers else None,
            add_topic(f"{stem}/scan", SCAN, topic.qos) if options.scan else None,
            copies_unread=not changes_type,
        )

    if settings.merge:
        names = " and ".join(topic.name for topic in lidar)
        return dict.fromkeys(lidar, plan(names, lidar[0], MERGED_TOPIC.rpartition("/")[0]))
    stems = {t: t.name if t.compression == FORMAT else t.plain_name for t in lidar}
    return {topic: plan(topic.name, topic, stem) for topic, stem in stems.items()}


def _output_messages(
    steps: Iterable[Replayed],
    outputs: dict[Topic, _Output],
    replaced: set[Topic],
    settings: Settings,
) -> Iterator[Message]:
    for step in steps:
        message = step.message
        output = outputs.get(message.topic)
        if message.topic not in replaced or (step.unread and output and output.copies_unread):
            yield message
        if output and step.answer:
            yield from _answers(step, step.answer, output, settings)
        elif output and (step.unread or step.unplaced):
            problems = output.unread if step.unread else output.unplaced
            problems[next(iter(problems), step.unread or step.unplaced)] += 1


def _answers(
    step: Replayed, answer: Answer, output: _Output, settings: Settings
) -> Iterator[Message]:
    kept = answer.reduced.cloud
    output.frames += 1
    output.points_in += answer.points_in
    output.points_out += len(kept)
    output.warnings.update(answer.warnings)
    if settings.max_gap and len(kept) == settings.points:
        output.widest_gap = max(output.widest_gap, answer.reduced.result.gap)
    if step.compressed:
        values = {output.clouds: compressed_values(kept.header, step.compressed, len(kept))}
    else:
        values = {output.clouds: message_values(kept)}
    if output.markers:
        values[output.markers] = output.drawer.of_frame(
            answer.reduced.result, kept.header, settings
        )
    if output.scans:
        values[output.scans] = scan_values(answer.parts, kept.header, settings)
    for topic, fields in values.items():
        yield step.message._replace(topic=topic, data=encode(topic.type, fields))
