"""Frames on their way through the front end and the pipeline, without a node or a bag."""

import pytest

from pcsimp_ros.frames.answer import Groups, answer
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.settings import Settings
from support import messages


def read(values):
    return read_message(messages.plain(values), 10**7)


def answers(clouds, *, tf=(), poses=(), **given):
    """Each cloud comes on the topic that has its frame's name."""
    settings = Settings(ratio=1, **given)
    topics = [cloud.header.frame_id for cloud in clouds]
    placed = []
    front = FrontEnd(settings, frames=Output(placed.append, lambda _, why: pytest.fail(why)))
    for entry in tf:
        front.poses.add_transforms(messages.plain(messages.transform(*entry)), static=not entry[2])
    for pose in poses:
        front.poses.add_pose(messages.plain(pose))
    for topic, cloud in zip(topics, clouds, strict=True):
        front.add(Frame(cloud, topic, 0, settings))
    front.advance()
    return [answer(group, settings) for group in Groups(settings, topics).advance(placed)]


def through(*clouds, **given):
    (found,) = answers(clouds, **given)
    return found
