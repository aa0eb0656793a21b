"""Gives each frame of a bag's topic with the sensor's pose in the world."""

from collections import deque
from collections.abc import Iterator

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.bag_poses import BagPoses
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

WithPose = tuple[PointCloud, Transform | None]


def posed_frames(bag: Bag, topic: Topic, settings: Settings) -> Iterator[WithPose]:
    """Yields each frame as it came, with T_world_sensor at its stamp if that is known.

    The bag counts the messages that cannot be read as lost.
    """
    ready: deque[WithPose] = deque()
    world = ""

    def take(posed: PosedFrame) -> None:
        nonlocal world
        pose = None
        if posed.kind is not PoseKind.NONE:
            # All the poses must be in one frame, so SLAM that starts later is not followed.
            world, pose = world or posed.world, posed.motion.poses
            pose = posed.correction @ pose if posed.correction and posed.world == world else pose
        ready.append((posed.frame.cloud, pose))

    settings = settings.changed(deskew="off")
    to_map = Output(take, lambda frame, _: ready.append((frame.cloud, None)))
    front_end = FrontEnd(settings, to_map=to_map)
    poses = BagPoses(bag, [topic], front_end)
    for message in bag.messages([topic, *poses.topics]):
        try:
            if message.topic is topic:
                cloud = message.read_cloud(settings.max_message_points)
                front_end.add(Frame(cloud, topic.name, message.time / SECOND, settings))
            else:
                poses.take(message)
        except InputError as error:
            bag.lose(message.topic, str(error))
        front_end.advance(message.time / SECOND)
        while ready:
            yield ready.popleft()
    front_end.advance()
    yield from ready
