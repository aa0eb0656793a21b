"""Finds the topics that carry the same clouds in different forms, so that only one is taken."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.cut import ALL_TIME, Window
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.livox import LIVOX_TYPES
from pcsimp_ros.io.messages import CLOUD, CLOUD_TYPES
from pcsimp_ros.io.transport import LOSSLESS_FORMATS

NEARLY_COMPLETE = 0.9
"""A recorder subscribes to one topic after another, so twins differ by a few messages. A topic
with less than this share of its twin's messages gives way to it, however exact it is."""
LONGEST_LAG = SECOND
"""A converted cloud is recorded within this time of its original."""

Reader = Callable[[Collection[Topic], Window], Iterator[Message]]


def find_twins(topics: Sequence[Topic], read: Reader) -> list[list[Topic]]:
    """Returns each group of topics that have the same clouds, with the one to take first."""
    clouds = [topic for topic in topics if topic.type in CLOUD_TYPES]
    groups = {topic: [topic] for topic in clouds}
    for one, other in combinations(clouds, 2):
        if groups[one] is not groups[other] and _are_twins(one, other, read):
            joined = groups[one] + groups[other]
            groups.update(dict.fromkeys(joined, joined))
    distinct = [group for topic, group in groups.items() if len(group) > 1 and topic is group[0]]
    return [_best_first(group) for group in distinct]


def _are_twins(one: Topic, other: Topic, read: Reader) -> bool:
    is_named_so = one.plain_name.lstrip("/") == other.plain_name.lstrip("/")
    # A node that converts Livox messages may publish under any name, so the points must tell.
    types = {one.type, other.type}
    may_be_converted = CLOUD in types and not types.isdisjoint(LIVOX_TYPES)
    if not (is_named_so or may_be_converted):
        return False
    firsts = [next(read([topic], ALL_TIME), None) for topic in (one, other)]
    if not (firsts[0] and firsts[1]):
        return is_named_so
    earlier, later = sorted(filter(None, firsts), key=lambda message: message.time)
    both_begun = Window(later.time, later.time).widened(LONGEST_LAG)
    if is_named_so:  # If one ended before the other began, it was replaced and not repeated.
        return any(read([earlier.topic], Window(both_begun.start)))
    return _share_a_frame(one, other, read([one, other], both_begun))


def _share_a_frame(one: Topic, other: Topic, messages: Iterator[Message]) -> bool:
    """Returns whether the two topics have a frame with the same header and the same points."""
    seen: dict[tuple[Topic, Header], PointCloud] = {}
    for message in messages:
        with suppress(InputError):
            cloud = message.read_cloud()
            seen[message.topic, cloud.header] = cloud
            twin = seen.get((other if message.topic is one else one, cloud.header))
            if twin and cloud.xyz.any() and np.array_equal(cloud.xyz, twin.xyz):
                return True
    return False


def _best_first(group: list[Topic]) -> list[Topic]:
    most = max((topic.count for topic in group if topic.is_lidar), default=0)

    def merit(topic: Topic) -> tuple[bool, ...]:
        is_complete = topic.is_lidar and topic.count >= NEARLY_COMPLETE * most
        is_original = topic.type in LIVOX_TYPES
        return is_complete, is_original, topic.type == CLOUD, topic.compression in LOSSLESS_FORMATS

    return sorted(group, key=merit, reverse=True)
