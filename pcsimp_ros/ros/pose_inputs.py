"""Feeds the pose buffer from /tf, /tf_static and the pose topic."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.node import Node

from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.mapping.poses import ODOMETRY, POSE, TF, PoseBuffer
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.settings import Settings


class PoseInputs:
    def __init__(self, node: Node, poses: PoseBuffer, settings: Settings, undo: ExitStack) -> None:
        self._node, self._poses, self._undo = node, poses, undo
        self._inputs: list[qos.Input] = []
        self._unresolved = settings.pose_topic
        try:
            self._listen(TF, "/tf", poses.add_transforms)
            self._listen(TF, "/tf_static", partial(poses.add_transforms, static=True), latched=True)
        except MissingPackageError:
            node.get_logger().warning("tf2_msgs is not installed, so /tf gives the map no poses")
        self.follow()

    def _listen(self, msgtype: str, topic: str, receive: Any, *, latched: bool = False) -> None:
        profile = qos.profile(500, latched=latched)
        self._inputs.append(qos.Input(self._node, message_class(msgtype), topic, profile, receive))
        self._undo.callback(self._inputs[-1].close)

    def follow(self) -> None:
        for source in self._inputs:
            source.follow()
        if self._unresolved:  # its type is known only once it has a publisher
            topic = self._node.resolve_topic_name(self._unresolved)
            offered = {o.topic_type for o in self._node.get_publishers_info_by_topic(topic)}
            for msgtype in sorted(offered & {ODOMETRY, POSE})[:1]:
                self._listen(msgtype, self._unresolved, self._poses.add_pose)
                self._unresolved = ""
