"""The node's inputs, which are `points` and `scan` or lists of topics, and which are in use."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.node import Node

from pcsimp_ros.io.messages import CLOUD_TYPES, MULTI_ECHO_SCAN, SCAN
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.messages import is_installed
from pcsimp_ros.ros.transit import Losses
from pcsimp_ros.ros.workarounds.reader import Reader
from pcsimp_ros.settings import Settings

DEPTHS = {"points": 100, "scan": 200}
"""Fast DDS can take 3 s to resend a message, and then delivers all that queued behind it. A sensor
that sends each of its 48 layers as a cloud does so in one burst."""
TYPES = {"points": CLOUD_TYPES, "scan": [SCAN, MULTI_ECHO_SCAN]}


def listed_topics(settings: Settings) -> dict[str, str]:
    """Returns the topics that the settings list, each with the name of its kind of input."""
    lists = {"points": settings.points_topics, "scan": settings.scan_topics}
    return {topic: kind for kind, topics in lists.items() for topic in topics if topic}


class LidarInputs:
    """Takes the inputs that the user has named. If there are none, clouds win over scans."""

    def __init__(
        self,
        reader: Reader,
        receive: Callable[[str, Any], None],
        on_losses: Callable[[Losses], None],
        has_room: Callable[[], bool],
        undo: ExitStack,
        settings: Settings,
    ) -> None:
        node = reader.node
        self._log = node.get_logger()
        self._receive = receive
        listed = listed_topics(settings)
        named = listed or {name: name for name in TYPES if _is_remapped(node, name)}
        self.are_named = bool(named)
        self._has_said_so = False
        self.inputs: list[qos.Input] = []
        for name, kind in (named or {kind: kind for kind in TYPES}).items():
            profile = qos.profile(DEPTHS[kind], keep_all=settings.lossless)
            take = self._take_scan if kind == "scan" else receive
            callback = partial(take, node.resolve_topic_name(name))
            types = [msgtype for msgtype in TYPES[kind] if is_installed(msgtype)]
            source = qos.Input(reader, types, name, profile, callback, on_losses, has_room)
            self.inputs.append(source)
            undo.callback(source.close)

    def _take_scan(self, topic: str, message: Any) -> None:
        clouds = self.inputs[0]
        if self.are_named or not clouds.count_publishers():
            self._receive(topic, message)
        elif not self._has_said_so:
            self._has_said_so = True
            self._log.info(
                f"{clouds.topic} and {topic} both have publishers, so only the clouds are taken; "
                f"for the scans, add -r scan:={topic}"
            )


def _is_remapped(node: Node, name: str) -> bool:
    """rclpy does not show a rule that leads to the default name, so the arguments are read too."""
    if node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True):
        return True
    rule = re.compile(rf"({re.escape(node.get_name())}:)?(rostopic://)?/?{name}:=")
    return any(rule.match(argument) for argument in sys.argv)
