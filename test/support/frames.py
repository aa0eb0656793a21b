"""Frames on their way through the flow and the pipeline, without a node or a bag."""

import pytest

from pcsimp_ros.frames.answer import answer
from pcsimp_ros.frames.flow import FrameFlow
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.settings import Settings
from support import messages


def read(values):
    return read_message(messages.plain(values), 10**7)


def answers(clouds, *, tf=(), poses=(), **given):
    """Each cloud comes on the topic that has its frame's name."""
    settings = Settings(ratio=1, **given)
    topics = [cloud.header.frame_id for cloud in clouds]
    flow = FrameFlow(settings, topics, lambda reason, _: pytest.fail(reason))
    for entry in tf:
        flow.poses.add_transforms(messages.plain(messages.transform(*entry)), static=not entry[2])
    for pose in poses:
        flow.poses.add_pose(messages.plain(pose))
    for topic, cloud in zip(topics, clouds, strict=True):
        flow.add(cloud, 0, topic)
    return [answer(group, settings) for group in flow.advance()]


def through(*clouds, **given):
    (found,) = answers(clouds, **given)
    return found
