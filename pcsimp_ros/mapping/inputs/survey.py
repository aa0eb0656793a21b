"""Looks through a bag before it is mapped, to settle which topics and whose poses are meant."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError
from pcsimp_ros.frames.bag_poses import BagPoses
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd, Output
from pcsimp_ros.frames.posed_frame import PosedFrame, PoseKind
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.mapping.inputs.pairs import first_of_pairs, mean_misfit, surface_of
from pcsimp_ros.poses.registration import FEWEST_POINTS
from pcsimp_ros.poses.trajectory import Trajectory, clearly_best, whose_poses
from pcsimp_ros.poses.transform import Transform, interpolate
from pcsimp_ros.settings import Settings


def topics_to_map(
    bag: Bag, lidar: list[Topic], settings: Settings, on_note: Callable[[str], None]
) -> list[Topic]:
    """Leaves out SLAM's own copies in a world frame, if a sensor's frames have poses."""
    if len(lidar) < 2:
        return lidar
    front_end = FrontEnd(settings, to_map=Output(lambda _: None))
    poses = BagPoses(bag, lidar, front_end)
    frame_ids: dict[Topic, str] = {}
    end = None
    for message in bag.messages([*lidar, *poses.topics]):
        end = end or message.time + settings.pose_wait * SECOND
        if message.time > end:
            break
        with suppress(InputError):
            if message.topic not in lidar:
                poses.take(message)
            elif message.topic not in frame_ids:
                cloud = message.read_cloud(settings.max_message_points)
                frame_ids[message.topic] = Frame(cloud, "", 0, settings).frame_id
    rig = front_end.rig
    copies = [topic for topic, frame_id in frame_ids.items() if rig.is_world(frame_id)]
    if not any(rig.odometry_of(name) for topic, name in frame_ids.items() if topic not in copies):
        return lidar
    for topic in copies:
        on_note(f"{topic.name} is left out, since it is in a world frame; --topic would choose it")
    return [topic for topic in lidar if topic not in copies]


def whose_trajectory(bag: Bag, topic: Topic, trajectory: Trajectory, settings: Settings) -> str:
    """Returns the tf frame whose poses a file holds, or an empty text if nothing tells."""
    frames = _some_frames(bag, topic, settings)
    given = _given_poses(trajectory, frames, is_paired=len(trajectory.poses) == topic.count)
    if len(frames) < 2 or given is None:
        return ""
    body = frames[-1].body
    mounts = Transform.joined([frame.body.mount for frame in frames])
    parts = {body.base: Transform.identity(), body.sensor: mounts} | body.bolted
    if frames[-1].kind is not PoseKind.NONE:
        bases = Transform.joined([frame.base_pose for frame in frames])
        routes = {name: bases @ part for name, part in parts.items()}
        return whose_poses(given, routes, frames[0].correction or Transform.identity())

    # With no odometry, the frames themselves show under which reading they agree.
    firsts = [
        n for n in range(len(frames) - 1) if frames[n + 1].frame.token == frames[n].frame.token + 1
    ]
    pairs = [(surface_of(frames[n].frame.valid_xyz), frames[n + 1].frame.valid_xyz) for n in firsts]
    misfits = {}
    for name, part in parts.items():
        poses = given @ part.inverse() @ mounts
        misfits[name] = mean_misfit(pairs, [poses[n].inverse() @ poses[n + 1] for n in firsts])
    return clearly_best(misfits, body.base)


def _some_frames(bag: Bag, topic: Topic, settings: Settings) -> list[PosedFrame]:
    """Returns pairs of frames from all through the bag, posed by its tf. A token is a number."""
    frames: list[PosedFrame] = []
    settings = settings.changed(map_frame="", deskew="off", lossless=True)
    front_end = FrontEnd(settings, to_map=Output(frames.append), needs_poses=False)
    poses = BagPoses(bag, [topic], front_end)
    wanted = {first + step for first in first_of_pairs(topic.count) for step in (0, 1)}
    number = -1
    for message in bag.messages([topic, *poses.topics]):
        number += message.topic is topic
        with suppress(InputError):
            if message.topic is not topic:
                poses.take(message)
            elif number in wanted:
                cloud = message.read_cloud(settings.max_message_points)
                front_end.add(Frame(cloud, topic.name, message.time / SECOND, settings, number))
        front_end.advance(message.time / SECOND)
    front_end.advance()
    usable = (frame for frame in frames if len(frame.frame.valid_rows) >= FEWEST_POINTS)
    return [f for f in usable if f.sensor_poses and f.odometry_frame == frames[-1].odometry_frame]


def _given_poses(
    trajectory: Trajectory, frames: list[PosedFrame], *, is_paired: bool
) -> Transform | None:
    if is_paired:
        return Transform.from_poses(trajectory.poses[[frame.frame.token for frame in frames]])
    assert trajectory.stamps is not None
    times, rows = np.unique(trajectory.stamps, return_index=True)
    stamps = np.array([frame.frame.stamp for frame in frames], np.int64).clip(times[0], times[-1])
    if len(times) < 2:
        return None
    return Transform.from_poses(interpolate(times, trajectory.poses[rows], stamps))
