"""Gives a mapper a bag's frames and poses, as the node's subscriptions would."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF

Progress = Callable[[Iterable[Message], int], Iterable[Message]]
"""Passes on so many messages, and may show how far it has got."""


def pose_topics(bag: Bag, name: str) -> list[Topic]:
    """Returns the named pose topic, or else those that may stand in for tf's odometry."""
    if name:
        return [bag.find(name, (ODOMETRY, POSE))]
    # A PoseStamped is never taken unasked, since it may be a goal.
    return [topic for topic in bag.topics if topic.type == ODOMETRY and topic.count]


def tf_topics(bag: Bag, lidar: list[Topic]) -> list[Topic]:
    """Returns /tf and /tf_static. Robots that share a bag each have theirs in their namespace."""
    by_namespace: dict[str, list[Topic]] = defaultdict(list)
    for topic in bag.topics:
        namespace, _, name = _absolute(topic.name).rpartition("/")
        if topic.type == TF and topic.count and name in ("tf", "tf_static"):
            by_namespace[f"{namespace}/"].append(topic)
    choices = {tuple(filter(_absolute(topic.name).startswith, by_namespace)) for topic in lidar}
    if len(by_namespace) > 1 and (len(choices) > 1 or choices == {()}):
        raise InputError(
            f"the bag has tf trees in {', '.join(by_namespace)}; choose topics in one with --topic"
        )
    return [
        topic for namespace in choices.pop() or by_namespace for topic in by_namespace[namespace]
    ]


def _absolute(name: str) -> str:
    return "/" + name.lstrip("/")


def feed(
    bag: Bag, lidar: list[Topic], mapper: Mapper, progress: Progress = lambda messages, _: messages
) -> Counter[tuple[str, str]]:
    """Maps the whole bag. Returns how many messages could not be read, by topic and cause."""
    unread: Counter[tuple[str, str]] = Counter()
    settings = mapper.settings
    transforms = tf_topics(bag, lidar)
    static = [topic for topic in transforms if topic.name.endswith("tf_static")]
    poses = pose_topics(bag, settings.pose_topic)

    def take(message: Message) -> None:
        topic = message.topic
        try:
            if topic in lidar:
                cloud = message.read_cloud(settings.max_message_points)
                mapper.add(cloud, message.time / SECOND, topic.name)
            elif topic in transforms:
                mapper.poses.add_transforms(message.decode(), static=topic in static)
            elif settings.pose_topic:
                mapper.poses.add_pose(message.decode())
            elif mapper.map_frame.needs_odometry_topic:
                mapper.poses.add_pose(message.decode(), found_on=topic.name)
        except InputError as error:
            unread[topic.name, str(error)] += 1

    # A static transform holds from the start, however late the recorder first heard it.
    for message in reversed(list(bag.messages(static))):
        take(message)
    topics = [*lidar, *transforms, *poses]
    for message in progress(bag.messages(topics), sum(topic.count for topic in topics)):
        take(message)
        mapper.advance(message.time / SECOND)
    mapper.finish()
    return unread
