"""Gives each frame of a bag's topic with the sensor's pose in the world."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.mapping.from_bag import BagPoses
from pcsimp_ros.mapping.map_frame import MapFrame
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF, PoseBuffer
from pcsimp_ros.poses.link import NoPoseError, Query
from pcsimp_ros.poses.names import frame_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

POSE_TYPES = (TF, ODOMETRY, POSE)


def posed_frames(
    bag: Bag, topic: Topic, settings: Settings
) -> Iterator[tuple[PointCloud, Transform | None]]:
    """Yields each frame as it came, with T_world_sensor at its stamp if that is known.

    The bag counts the messages that cannot be read as lost.
    """
    poses = PoseBuffer(settings.pose_frame)
    source = BagPoses(bag, [topic], settings.pose_topic, poses)
    world = MapFrame(poses, settings.map_frame, needs_poses=True)

    def posed(cloud: PointCloud, revision: int) -> tuple[PointCloud, Transform | None]:
        sensor = frame_name(cloud.header.frame_id)
        query = Query(np.array([cloud.header.stamp]), revision, True)
        try:
            if not world.name:  # All the poses must be in one frame, so it is chosen only once.
                world.update(sensor, query)
            is_known = settings.map_frame or world.has_odometry(poses.route(world.name, sensor))
            return cloud, poses.lookup(world.name, sensor, query) if is_known else None
        except NoPoseError:
            return cloud, None

    waiting: deque[tuple[int, PointCloud, int]] = deque()
    for message in bag.messages([topic, *source.topics]):
        while waiting and message.time - waiting[0][0] > settings.pose_wait * SECOND:
            yield posed(*waiting.popleft()[1:])
        try:
            if message.topic is topic:
                cloud = message.read_cloud(settings.max_message_points)
                waiting.append((message.time, cloud, poses.revision))
            else:
                source.take(message, wants_odometry=world.needs_odometry_topic)
        except InputError as error:
            bag.lose(message.topic, str(error))
    for _, cloud, revision in waiting:
        yield posed(cloud, revision)
