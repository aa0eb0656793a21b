"""Publishes tf frames of our own. Each is a leaf, so no frame of the robot gets a new parent."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from rclpy.node import Node

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.poses.buffer import TF
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import fill, is_installed, message_class


class StaticLink(NamedTuple):
    """Where a frame lies in its parent."""

    parent: str
    pose: Sequence[float] = (0, 0, 0, 0, 0, 0, 1)
    """The position, and then the quaternion with w last."""

    @classmethod
    def at(cls, parent: str, position: Sequence[float]) -> "StaticLink":
        """Returns the link of a frame that is shifted, and not turned."""
        return cls(parent, (*position, 0, 0, 0, 1))

    def values(self, child: str) -> dict[str, Any]:
        """Returns the fields of a TransformStamped."""
        x, y, z, qx, qy, qz, qw = map(float, self.pose)
        transform = {
            "translation": {"x": x, "y": y, "z": z},
            "rotation": {"x": qx, "y": qy, "z": qz, "w": qw},
        }
        header = Header(0, self.parent).values()
        return {"header": header, "child_frame_id": child, "transform": transform}


def in_namespace(node: Node, frame: str) -> str:
    """Returns the name of a frame of this node. Several robots may share one tf tree."""
    return f"{node.get_namespace()}/{frame}".lstrip("/")


class StaticLinks:
    """It advertises /tf_static only once it has a link, and does nothing without tf2_msgs."""

    def __init__(self, node: Node, undo: ExitStack) -> None:
        self._node = node
        self._publisher: Any = None
        self._links: dict[str, StaticLink] = {}
        undo.callback(self._withdraw)

    def update(self, links: Mapping[str, StaticLink]) -> None:
        """Publishes these links, by their child frames, unless they are known already."""
        updated = {**self._links, **links}
        if updated == self._links or not is_installed(TF):
            return
        self._links = updated
        kind = message_class(TF)
        if self._publisher is None:
            profile = qos.profile(1, latched=True)
            self._publisher = self._node.create_publisher(kind, "/tf_static", profile)
        # A late subscriber gets only the last message, so each one has all the links.
        transforms = [link.values(child) for child, link in updated.items()]
        self._publisher.publish(fill(kind(), {"transforms": transforms}))

    def _withdraw(self) -> None:
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
