"""Gives a mapper a bag's frames and poses, as the node's subscriptions would."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.mapping.from_files import TRAJECTORY_FRAME, TrajectoryPlayer, check_one_pose_a_frame
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF, PoseBuffer
from pcsimp_ros.poses.trajectory import PATH, Trajectory, read_path

SPARSE = 3
"""A trajectory is sparse if the bag has over this many frames for each of its poses."""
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


class BagPoses:
    """A bag's tf and pose topics, and the buffer that they are given to."""

    def __init__(self, bag: Bag, lidar: list[Topic], pose_topic: str, buffer: PoseBuffer) -> None:
        transforms = tf_topics(bag, lidar)
        self._static = [topic for topic in transforms if topic.name.endswith("tf_static")]
        self._is_named = bool(pose_topic)
        self._buffer = buffer
        self.topics = [*transforms, *pose_topics(bag, pose_topic)]
        self.has_odometry = len(self.topics) > len(self._static)
        # A static transform holds from the start, however late the recorder first heard it.
        for message in reversed(list(bag.messages(self._static))):
            with suppress(InputError):  # It is counted when its turn comes.
                self.take(message, wants_odometry=False)

    def take(self, message: Message, *, wants_odometry: bool) -> None:
        """Takes a message of one of the topics."""
        topic = message.topic
        if topic.type == TF:
            self._buffer.add_transforms(message.decode(), static=topic in self._static)
        elif self._is_named:
            self._buffer.add_pose(message.decode())
        elif wants_odometry:
            self._buffer.add_pose(message.decode(), found_on=topic.name)


class BagFeeder:
    """Maps one bag."""

    def __init__(
        self, bag: Bag, lidar: list[Topic], mapper: Mapper, trajectory: Trajectory | None = None
    ) -> None:
        self._bag = bag
        self._lidar = lidar
        self._mapper = mapper
        settings = mapper.settings
        self._poses = BagPoses(bag, lidar, settings.pose_topic, mapper.poses)
        self._paths = (
            [bag.find(settings.trajectory_topic, [PATH])] if settings.trajectory_topic else []
        )
        self._player = self._use(trajectory) if trajectory else None
        self.unread: Counter[tuple[str, str]] = Counter()
        """How many messages could not be read, by topic and cause."""

    def _use(self, trajectory: Trajectory) -> TrajectoryPlayer | None:
        """A trajectory gives the poses, unless it is so sparse that it must correct odometry."""
        frames = max(self._lidar, key=lambda topic: topic.count)
        if trajectory.stamps is None:
            check_one_pose_a_frame(trajectory, frames.count)
            stamps = [Header.of(message.decode()).stamp for message in self._bag.messages([frames])]
            return TrajectoryPlayer(trajectory, np.array(stamps), self._mapper)
        if self._poses.has_odometry and SPARSE * len(trajectory.poses) < frames.count:
            self._mapper.follow(trajectory._replace(frame=TRAJECTORY_FRAME))
            return None
        return TrajectoryPlayer(trajectory, trajectory.stamps, self._mapper)

    def run(self, progress: Progress = lambda messages, _: messages) -> None:
        """Gives the mapper every message, in the order of recording."""
        topics = [*self._lidar, *self._poses.topics, *self._paths]
        for message in progress(self._bag.messages(topics), sum(topic.count for topic in topics)):
            self._take(message)
            self._mapper.advance(message.time / SECOND)
        self._mapper.finish()

    def _take(self, message: Message) -> None:
        mapper, topic = self._mapper, message.topic
        try:
            if topic in self._lidar:
                cloud = message.read_cloud(mapper.settings.max_message_points)
                if self._player:
                    self._player.play_until(cloud.header.stamp)
                mapper.add(cloud, message.time / SECOND, topic.name)
            elif topic in self._paths:
                mapper.follow(read_path(message.decode()))
            else:
                is_wanted = mapper.map_frame.needs_odometry_topic and not self._player
                self._poses.take(message, wants_odometry=is_wanted)
        except InputError as error:
            self.unread[topic.name, str(error)] += 1
