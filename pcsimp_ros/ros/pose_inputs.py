"""Subscribes to /tf, /tf_static and the pose topics, and passes their messages to a pose buffer."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF, PoseBuffer
from pcsimp_ros.poses.trajectory import PATH, Trajectory, read_path
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.workarounds.reader import Reader
from pcsimp_ros.settings import Settings

DEPTH = 500


class PoseInputs:
    """`send` runs a function on the thread that owns the buffer."""

    def __init__(
        self,
        reader: Reader,
        poses: PoseBuffer,
        send: Callable[[Callable[[], None]], None],
        settings: Settings,
        undo: ExitStack,
        on_route: Callable[[Trajectory], None] | None = None,
    ) -> None:
        self._reader = reader
        self._node = node = reader.node
        self._poses = poses
        self._send = send
        self._on_route = on_route
        self._newest_path: list[Any] = []
        self._has_pose_topic = bool(settings.pose_topic)
        self._is_lossless = settings.lossless
        self._inputs: list[qos.Input] = []
        self._found: dict[str, qos.Input] = {}
        undo.callback(self._close)
        try:
            self._inputs.append(self._listen([TF], "/tf", poses.add_transforms))
            add_static = partial(poses.add_transforms, static=True)
            self._inputs.append(self._listen([TF], "/tf_static", add_static, latched=True))
        except MissingPackageError:
            node.get_logger().warning("tf2_msgs is not installed, so /tf gives no poses")
        if settings.pose_topic:
            self._inputs.append(self._listen([ODOMETRY, POSE], settings.pose_topic, poses.add_pose))
        if settings.trajectory_topic and on_route:
            topic, profile = settings.trajectory_topic, qos.profile(1)
            self._inputs.append(qos.Input(reader, [PATH], topic, profile, self._receive_path))

    def _receive_path(self, message: Any) -> None:
        # A Path holds the whole route, so a map that is behind need read only the newest.
        self._newest_path[:] = [message]
        self._send(self._follow_path)

    def _follow_path(self) -> None:
        if self._newest_path and self._on_route:
            self._on_route(read_path(self._newest_path.pop()))

    def _listen(
        self, types: list[str], topic: str, add: Callable[[Any], None], *, latched: bool = False
    ) -> qos.Input:
        def receive(message: Any) -> None:
            self._send(partial(add, message))

        profile = qos.profile(DEPTH, keep_all=self._is_lossless, latched=latched)
        return qos.Input(self._reader, types, topic, profile, receive)

    def follow(self, *, find_odometry: bool) -> None:
        """Follows publishers. While tf has no odometry, listens to Odometry topics as well."""
        if find_odometry and not self._has_pose_topic:
            namespace = self._node.get_namespace().rstrip("/") + "/"
            # A PoseStamped is never taken unasked, since it may be a goal.
            graph = self._node.get_topic_names_and_types()
            topics = [topic for topic, types in graph if ODOMETRY in types]
            for topic in [topic for topic in topics if topic.startswith(namespace)] or topics:
                if topic not in self._found:
                    add = partial(self._poses.add_pose, found_on=topic)
                    self._found[topic] = self._listen([ODOMETRY], topic, add)
        else:
            while self._found:
                self._found.popitem()[1].close()
        for source in [*self._inputs, *self._found.values()]:
            source.follow()

    def _close(self) -> None:
        for source in [*self._inputs, *self._found.values()]:
            source.close()
