"""The half of `pcsimp check` that replays a bag frame by frame."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import zip_longest

from pcsimp_ros.cli import recipe
from pcsimp_ros.cli.bags import open_bag
from pcsimp_ros.cli.console import printable, progress, show
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.differences import Frame, Limits, first_difference
from pcsimp_ros.extras import need
from pcsimp_ros.io.bags.cut import ALL_TIME, Window
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.io.compressed import FORMAT
from pcsimp_ros.io.messages import CLOUD_TYPES
from pcsimp_ros.replay import Replay, output_name
from pcsimp_ros.settings import Settings


def check_frames(options: argparse.Namespace, limits: Limits) -> Result:
    """Checks each LiDAR topic of the input, or all of them as one if they are merged."""
    with ExitStack() as stack:
        reference = stack.enter_context(open_bag(options.against)) if options.against else None
        stored = reference.custom_data.get(recipe.KEY, "") if reference else ""
        flags = recipe.Recipe.of(options)
        chosen = recipe.Recipe.parse(stored, options.against).overruled_by(flags)
        settings = chosen.as_settings()
        bag = stack.enter_context(open_bag(options.input, chosen.as_cut()))
        topics = bag.lidar_topics(chosen.topics)
        groups = [topics] if settings.merge else [[topic] for topic in topics]
        if options.reference_topic and len(groups) > 1:
            raise SettingError("--reference-topic needs exactly one --topic")
        result = Result({"frames": sum(topic.count for topic in topics)})
        for group in groups:
            name = " and ".join(topic.name for topic in group)
            count = sum(topic.count for topic in group)
            failure: str | None
            try:
                frames = _Frames(bag, group, reference, options.reference_topic, settings)
                if flags.times:
                    frames.ignore_reference_outside_cut()
            except InputError as error:
                failure = str(error)
            else:
                failure = first_difference(frames, limits)
                if failure and options.html:
                    drawing = need("pcsimp_ros.evaluation.failure_pictures")
                    result.pictures |= drawing.of_frames(printable(name), frames, limits)
            result.checks[name] = failure
            show(f"FAIL {name}: {failure}" if failure else f"ok {name}: {count:,} frames")
        if reference and not chosen.topics and not options.reference_topic:
            for name in _without_a_source(reference, bag, settings):
                result.checks[name] = (
                    "the reference has this topic, and nothing in the input gives it"
                )
                show(f"FAIL {name}: {result.checks[name]}")
    return result


def _without_a_source(reference: Bag, bag: Bag, settings: Settings) -> list[str]:
    """Returns the reference's topics of clouds that are neither the input's nor made from them."""
    known = {name for topic in bag.topics for name in (topic.name, topic.plain_name)}
    for topic in bag.lidar_topics():
        known |= {output_name(topic, settings, is_compressed=way) for way in (False, True)}
    clouds = [t for t in reference.topics if t.type in CLOUD_TYPES and t.is_lidar]
    return [topic.name for topic in clouds if topic.count and topic.name not in known]


class _Frames:
    """Each replayed frame beside its reference, and then a sentence if the two end differently.

    Every pass over them replays the bag anew.
    """

    def __init__(
        self,
        bag: Bag,
        group: list[Topic],
        reference: Bag | None,
        reference_topic: str | None,
        settings: Settings,
    ) -> None:
        self._bag = bag
        self._group = group
        self._reference = reference
        self._settings = settings
        self._counterpart = (
            _counterpart(reference, group[0], reference_topic, settings) if reference else None
        )
        self._stamps = ALL_TIME

    def ignore_reference_outside_cut(self) -> None:
        """Lets a cut of the input be held to a reference that was made from more of it."""
        stamps = [cloud.header.stamp for cloud in self._clouds(self._bag, self._group)]
        self._stamps = Window(min(stamps, default=0), max(stamps, default=0) + 1)

    def __iter__(self) -> Iterator[Frame | str]:
        is_compressed = self._counterpart is not None and self._counterpart.compression == FORMAT
        replay = Replay(self._bag, self._group, self._settings, compress=is_compressed)
        total = sum(topic.count for topic in replay.topics)
        messages = progress(self._bag.messages(replay.topics), total)
        steps = (step for step in replay.run(messages) if step.message.topic in self._group)
        answered = ((number, step) for number, step in enumerate(steps) if step.answer)
        compared = 0
        for entry, wanted in zip_longest(answered, self._expected()):
            if entry is None:
                yield f"the reference has more frames than the {compared:,} replayed"
                return
            number, step = entry
            assert step.answer
            kept = step.answer.reduced.cloud
            if is_compressed:
                kept = replace(decode(step.compressed, 1), header=kept.header)
            elif wanted is not None and kept.layout is None:
                wanted = _packed_like(kept, wanted)
            yield Frame(number, step.answer.whole, kept, wanted, self._counterpart is not None)
            compared += 1
        if not compared and any(topic.count for topic in self._group):
            yield "none of its frames can be read"

    def _expected(self) -> Iterator[PointCloud]:
        if self._reference and self._counterpart:
            clouds = self._clouds(self._reference, [self._counterpart])
            yield from (cloud for cloud in clouds if self._stamps.holds(cloud.header.stamp))

    def _clouds(self, bag: Bag, topics: list[Topic]) -> Iterator[PointCloud]:
        for message in bag.messages(topics):
            with suppress(InputError):  # simplify copies a malformed message.
                yield message.read_cloud(self._settings.max_message_points)


def _packed_like(kept: PointCloud, wanted: PointCloud) -> PointCloud:
    """A .pcsimp cloud has lost its message's offsets, so only its fields' types must match."""
    packed = PointCloud.from_xyz(wanted.xyz, wanted.others(), header=wanted.header)
    return packed if packed.records.dtype == kept.records.dtype else wanted


def _counterpart(reference: Bag, topic: Topic, name: str | None, settings: Settings) -> Topic:
    """Returns the reference's topic with this topic's reduced clouds, compressed or not."""
    if not name:
        name = output_name(topic, settings)
        if name == topic.name:
            name = topic.plain_name
    return reference.find(name, CLOUD_TYPES)
