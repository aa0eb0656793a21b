"""The node's one front end. The reader gives it messages, and the timer the passing of time."""

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.frames.frame import Frame
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF
from pcsimp_ros.poses.link import LATEST, NoPoseError
from pcsimp_ros.poses.names import USUAL_WORLD
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.workarounds.reader import Reader
from pcsimp_ros.settings import Settings

DEPTH = 500

Change = Callable[[], None]


class Front:
    """Subscribes to tf and the pose topics. Only its own thread touches the front end."""

    def __init__(
        self, front_end: FrontEnd, reader: Reader, health: Health, undo: ExitStack
    ) -> None:
        self._front_end = front_end
        self._reader = reader
        self._health = health
        self._inputs: dict[str, qos.Input] = {}
        self._has_tf_messages = True
        self._wants_odometry_topics = front_end.wants_odometry_topics
        self._changes: queue.SimpleQueue[tuple[float, Change | None]] = queue.SimpleQueue()
        thread = threading.Thread(target=self._run, name="front end")
        thread.start()
        undo.callback(thread.join)
        undo.callback(self._changes.put, (math.inf, None))
        undo.callback(self._close)

    def has_room(self) -> bool:
        """Returns whether the thread keeps up with the messages."""
        return self._changes.qsize() < DEPTH

    def add(self, cloud: PointCloud, topic: str, settings: Settings) -> None:
        """Takes a frame that has just come."""
        self._send(partial(self._front_end.add, Frame(cloud, topic, time.monotonic(), settings)))

    def follow(self, *, wants_poses: bool) -> None:
        """Follows the publishers of the topics that are wanted, and lets overdue frames go."""
        self._send(self._look_for_odometry)
        wanted = self._wanted(wants_poses=wants_poses)
        for topic in self._inputs.keys() - wanted.keys():
            self._inputs.pop(topic).close()
        for topic, (types, add) in wanted.items():
            if topic in self._inputs:
                self._inputs[topic].follow()
            elif self._has_tf_messages or TF not in types:
                self._listen(topic, types, add, is_needed=wants_poses)

    def find_robot(self, world: str, on_found: Callable[[Floats], None]) -> None:
        """Has `on_found` told of the robot's latest position in this frame, if that is known."""

        def find() -> None:
            front_end, world_name = self._front_end, world or USUAL_WORLD
            robot = front_end.poses.pose_frame or front_end.rig.sensor_of(world_name) or "base_link"
            with suppress(NoPoseError):
                on_found(front_end.poses.lookup(world_name, robot, LATEST).translation[0])

        self._send(find)

    def _wanted(self, *, wants_poses: bool) -> dict[str, tuple[list[str], Callable[[Any], None]]]:
        """While tf has no odometry, Odometry topics are wanted as well."""
        front_end, node = self._front_end, self._reader.node
        poses, pose_topic = front_end.poses, front_end.settings.pose_topic
        wanted: dict[str, tuple[list[str], Callable[[Any], None]]] = {
            "/tf_static": ([TF], partial(poses.add_transforms, static=True))
        }
        if wants_poses:
            wanted["/tf"] = [TF], poses.add_transforms
        if wants_poses and pose_topic:
            wanted[pose_topic] = [ODOMETRY, POSE], poses.add_pose
        if self._wants_odometry_topics:
            namespace = node.get_namespace().rstrip("/") + "/"
            # A PoseStamped is never taken unasked, since it may be a goal.
            topics = [name for name, types in node.get_topic_names_and_types() if ODOMETRY in types]
            for topic in [topic for topic in topics if topic.startswith(namespace)] or topics:
                wanted[topic] = [ODOMETRY], partial(poses.add_pose, found_on=topic)
        return wanted

    def _listen(
        self, topic: str, types: list[str], add: Callable[[Any], None], *, is_needed: bool
    ) -> None:
        def receive(message: Any) -> None:
            self._send(partial(add, message))

        is_lossless = self._front_end.settings.lossless
        profile = qos.profile(DEPTH, keep_all=is_lossless, latched=topic == "/tf_static")
        try:
            self._inputs[topic] = qos.Input(self._reader, types, topic, profile, receive)
        except MissingPackageError:
            if TF not in types:
                raise
            self._has_tf_messages = False
            if is_needed:
                log = self._reader.node.get_logger()
                log.warning("tf2_msgs is not installed, so /tf gives no poses")

    def _look_for_odometry(self) -> None:
        self._wants_odometry_topics = self._front_end.wants_odometry_topics

    def _send(self, change: Change) -> None:
        self._changes.put((time.monotonic(), change))

    def _run(self) -> None:
        """Time is that at which a change was sent, so that a hold-up cuts no frame's wait short."""
        while True:
            sent, change = self._changes.get()
            with self._health.surviving("taking a frame or a pose"):
                if change:
                    change()
            with self._health.surviving("placing a frame", frames=1):
                self._front_end.advance(sent)
            if change is None:
                return

    def _close(self) -> None:
        for source in self._inputs.values():
            source.close()
