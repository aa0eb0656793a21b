"""Gives a front end a bag's frames and poses, as the node's subscriptions would."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.bag_poses import BagPoses
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.mapping.inputs.pose_file import PoseFile
from pcsimp_ros.mapping.inputs.survey import whose_trajectory
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.poses.trajectory import PATH, Trajectory, read_path

SPARSE = 3
"""A trajectory is sparse if the bag has over this many frames for each of its poses."""


class BagFeeder:
    """Maps one bag. The bag counts the messages that cannot be read as lost."""

    def __init__(
        self,
        bag: Bag,
        lidar: list[Topic],
        front_end: FrontEnd,
        mapper: Mapper,
        trajectory: Trajectory | None = None,
    ) -> None:
        self._bag = bag
        self._lidar = lidar
        self._front_end = front_end
        self._mapper = mapper
        self._settings = settings = front_end.settings
        self._poses = BagPoses(bag, lidar, front_end)
        name = settings.trajectory_topic
        self._paths = [bag.find(name, [PATH])] if name else []
        rows = len(trajectory.poses) if trajectory else 0
        self._main = max(lidar, key=lambda topic: (topic.count == rows, topic.count))
        self._frames_of_main = 0
        self._pose_file = self._use(trajectory) if trajectory else None

    def _use(self, trajectory: Trajectory) -> PoseFile | None:
        """A trajectory gives the poses, unless it is so sparse that it must correct odometry."""
        front_end, frames = self._front_end, self._main.count
        is_sparse = trajectory.stamps is not None and SPARSE * len(trajectory.poses) < frames
        if self._poses.has_odometry and is_sparse:
            self._mapper.follow(trajectory._replace(frame=front_end.rig.named_world or USUAL_WORLD))
            return None
        pose_file = PoseFile(trajectory, frames, front_end)
        if self._poses.topics and not front_end.poses.pose_frame:
            whose = whose_trajectory(self._bag, self._main, trajectory, self._settings)
            front_end.poses.pose_frame = whose
        return pose_file

    def run(self, progress: Callable[[Iterable[Message], int], Iterable[Message]]) -> None:
        """Gives the front end every message, in the order of recording."""
        topics = [*self._lidar, *self._poses.topics, *self._paths]
        messages = progress(self._bag.messages(topics), sum(topic.count for topic in topics))
        for message in messages:
            try:
                self._take(message)
            except InputError as error:
                self._bag.lose(message.topic, str(error))
            self._front_end.advance(message.time / SECOND)

    def _take(self, message: Message) -> None:
        if message.topic in self._paths:
            self._mapper.follow(read_path(message.data))
        elif message.topic in self._lidar:
            self._take_frame(message)
        else:
            self._poses.take(message)

    def _take_frame(self, message: Message) -> None:
        number = self._frames_of_main if message.topic is self._main else None
        self._frames_of_main += number is not None
        cloud = message.read_cloud(self._settings.max_message_points)
        if self._pose_file and not cloud.header.stamp:
            cloud = replace(cloud, header=cloud.header._replace(stamp=max(message.time, 1)))
        frame = Frame(cloud, message.topic.name, message.time / SECOND, self._settings)
        if self._pose_file:
            self._pose_file.play(frame, number)
        self._front_end.add(frame)
