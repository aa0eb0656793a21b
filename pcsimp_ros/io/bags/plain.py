"""Turns a bag's compressed clouds and Livox messages into plain PointCloud2."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.messages import CLOUD, CLOUD_TYPES, message_values
from pcsimp_ros.io.transport import TRANSPORT_FORMATS


def plain_topics(topics: Collection[Topic]) -> dict[Topic, Topic]:
    """Returns the PointCloud2 topic for each of these that has clouds of another type."""
    by_name = {topic.name: topic for topic in topics if topic.type == CLOUD}
    plain = {}
    for topic in topics:
        if topic.type in CLOUD_TYPES and topic.type != CLOUD:
            new = Topic.standard(topic.plain_name, CLOUD, topic.qos)
            plain[topic] = by_name.setdefault(new.name, new)
    return plain


def with_plain_clouds(
    bag: Bag, messages: Iterable[Message], plain: Mapping[Topic, Topic], limit: int
) -> Iterator[Message]:
    """Yields each message, and after one of a topic in `plain`, its PointCloud2.

    The new topics count their messages, and the bag counts those that cannot be read as lost.
    """
    for message in messages:
        yield message
        if topic := plain.get(message.topic):
            try:
                data = _as_point_cloud2(message, limit)
            except InputError as error:
                bag.lose(message.topic, str(error))
            else:
                topic.count += 1
                yield message._replace(topic=topic, data=data)


def _as_point_cloud2(message: Message, limit: int) -> bytes:
    cloud = message.read_cloud(limit)
    values = message_values(cloud)
    if message.topic.compression in TRANSPORT_FORMATS:
        # These keep the rows of an organised cloud, and its invalid points.
        given = message.decode()
        values["is_dense"] = given.is_dense
        if given.height * given.width == len(cloud):
            row_step = given.width * given.point_step
            values |= {"height": given.height, "width": given.width, "row_step": row_step}
    return encode(CLOUD, values)
