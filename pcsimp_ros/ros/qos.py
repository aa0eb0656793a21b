"""Quality of service: what the node offers, and subscriptions that follow their publishers."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import SettingError
from pcsimp_ros.io.messages import RAW_TYPES
from pcsimp_ros.poses.trajectory import PATH
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.transit import Losses, Transit
from pcsimp_ros.ros.workarounds.reader import Reader, Source

# Humble has only the old name, and Kilted only the new.
_events = import_module(
    "rclpy.event_handler" if find_spec("rclpy.event_handler") else "rclpy.qos_event"
)
_OVERRIDABLE = (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)
_FOLLOW = "best_available"


def profile(depth: int, *, keep_all: bool = False, latched: bool = False) -> Any:
    """Returns a new reliable profile. It cannot be shared, since overrides change it."""
    return QoSProfile(
        history=HistoryPolicy.KEEP_ALL if keep_all else HistoryPolicy.KEEP_LAST,
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def advertise(node: Node, kind: Any, topic: str, qos: Any, undo: ExitStack) -> Any:
    """Returns a publisher whose QoS the user may override. `undo` will withdraw it."""
    options = QoSOverridingOptions((*_OVERRIDABLE, QoSPolicyKind.RELIABILITY))
    publisher = node.create_publisher(kind, topic, qos, qos_overriding_options=options)
    undo.callback(node.destroy_publisher, publisher)
    return publisher


class Input:
    """A subscription that is reliable unless a publisher offers only best effort.

    Best effort loses most large clouds, and reliable hears nothing from a best-effort driver.
    Humble has no policy that chooses, so `follow` reads the graph and subscribes again.
    """

    def __init__(
        self,
        reader: Reader,
        types: Sequence[str],
        topic: str,
        qos: Any,
        receive: Callable[[Any], None],
        on_losses: Callable[[Losses], None] | None = None,
        has_room: Callable[[], bool] | None = None,
    ) -> None:
        """`types` are the message types that the topic may have, the usual one first.

        `receive` runs on the reader's thread.
        """
        self._reader = reader
        self._node = node = reader.node
        self._types = types
        self._name = topic
        self._qos = qos
        self._type = types[0]
        self._receive = receive
        self._on_losses = on_losses
        self._has_room = has_room
        self.topic: str = node.resolve_topic_name(topic)
        self.publishers = 0
        self.other_types: set[str] = set()
        self.last_heard = time.monotonic()
        """When the last message came, or the last time that there was no publisher."""

        parameter = f"qos_overrides.{self.topic}.subscription.reliability"
        if not node.has_parameter(parameter):
            text = f"reliable, best_effort, or {_FOLLOW} to follow the publishers"
            descriptor = ParameterDescriptor(description=text, read_only=True)
            node.declare_parameter(parameter, _FOLLOW, descriptor)
        choice = node.get_parameter(parameter).value
        if choice not in (_FOLLOW, "reliable", "best_effort", "system_default"):
            raise SettingError(f"{parameter} must be reliable, best_effort or {_FOLLOW}")
        self._follows = choice == _FOLLOW
        if not self._follows:
            qos.reliability = ReliabilityPolicy[choice.upper()]
        self._subscription: Any = None
        self._transit = Transit()
        self.follow()

    @property
    def reliable(self) -> bool:
        """Whether the subscription is reliable at present."""
        return bool(self._qos.reliability != ReliabilityPolicy.BEST_EFFORT)

    def count_publishers(self) -> int:
        """Returns how many publishers of the right type there are at this moment."""
        offers = self._node.get_publishers_info_by_topic(self.topic)
        return sum(offer.topic_type in self._types for offer in offers)

    def follow(self) -> None:
        """Subscribes again if the publishers' type or reliability has changed."""
        offers = self._node.get_publishers_info_by_topic(self.topic)
        offered = [name for name in self._types if any(o.topic_type == name for o in offers)]
        if offered and self._type not in offered:
            self._type = offered[0]
            self.close()
        ours = [offer for offer in offers if offer.topic_type == self._type]
        self.publishers = len(ours)
        self.other_types = {o.topic_type for o in offers if o not in ours}
        if self._on_losses:
            self._on_losses(self._transit.report([bytes(offer.endpoint_gid) for offer in ours]))
        if not ours:
            self.last_heard = time.monotonic()
        reliable = all(o.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT for o in ours)
        if self._follows and ours and reliable != self.reliable:
            self._qos.reliability = ReliabilityPolicy["RELIABLE" if reliable else "BEST_EFFORT"]
            self.close()
        if self._subscription is None:
            self._subscription = self._node.create_subscription(
                message_class(self._type),
                self._name,
                lambda _: None,  # The reader takes the messages, so rclpy never calls this.
                self._qos,
                callback_group=self._reader.group,
                # The diagnostics tell of a mismatch, unless the next look at the graph mends it.
                event_callbacks=_events.SubscriptionEventCallbacks(use_default_callbacks=False),
                qos_overriding_options=QoSOverridingOptions(_OVERRIDABLE),
                raw=self._type in (*RAW_TYPES, PATH),
            )
            self._reader.add(Source(self._subscription, self._on_message, self._has_room))

    def _on_message(self, message: Any, info: dict[str, Any]) -> None:
        sent = info["source_timestamp"]  # This is 0 on middleware that does not stamp.
        delay = time.time() - sent / SECOND if sent else 0.0
        self._transit.heard(info.get("publication_sequence_number") or 0, delay)
        self.last_heard = time.monotonic()
        self._receive(message)

    def close(self) -> None:
        """Unsubscribes."""
        if self._subscription is not None:
            self._reader.remove(self._subscription)
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
