"""Gives a front end a bag's tf and pose topics, as the node's subscriptions would."""

from collections import defaultdict
from contextlib import suppress

from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF

POSE_TYPES = (TF, ODOMETRY, POSE)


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


class BagPoses:
    """The topics of a bag that give the poses of some LiDAR topics."""

    def __init__(self, bag: Bag, lidar: list[Topic], front_end: FrontEnd) -> None:
        self._front_end = front_end
        self.topics = [*tf_topics(bag, lidar), *pose_topics(bag, front_end.settings.pose_topic)]
        static = [topic for topic in self.topics if topic.is_static_tf]
        self.has_odometry = len(self.topics) > len(static)
        # A static transform holds from the start, however late the recorder first heard it.
        for message in reversed(list(bag.messages(static))):
            with suppress(InputError):  # It is counted when its turn comes.
                self.take(message)

    def take(self, message: Message) -> None:
        """Takes a message of one of the topics, or raises InputError if it cannot be read."""
        topic, poses = message.topic, self._front_end.poses
        if topic.type == TF:
            poses.add_transforms(message.decode(), static=topic.is_static_tf)
        elif self._front_end.settings.pose_topic:
            poses.add_pose(message.decode())
        elif self._front_end.wants_odometry_topics:
            poses.add_pose(message.decode(), found_on=topic.name)
