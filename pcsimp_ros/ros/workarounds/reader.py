"""Reads the busy subscriptions on a thread of its own, with a wait set that holds only them.

rclpy's executor builds a wait set of all the node's services, timers and events for each message.
That takes about a millisecond, which a 100 Hz /tf or a 50 Hz scanner makes a tenth of a core. The
calls here are those of `rclpy.wait_for_message`, and are the same from Humble to Kilted.

Cyclone DDS hands over a message whose bytes end early, filled as far as they go. Only Fast DDS is
known to drop it. On other middleware the bytes are taken, and decoded by a call that checks them.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from rclpy.callback_groups import CallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.workarounds import middleware

LONGEST_WAIT = 0.2
"""Seconds after which the thread looks for new subscriptions, for room, and for its end."""
BURST = 100
"""The most messages that a subscription gives before the others have their turn."""


class Source(NamedTuple):
    """A subscription, and what becomes of its messages."""

    subscription: Any
    receive: Callable[[Any, dict[str, Any]], None]
    """Takes a message and its DDS metadata."""
    has_room: Callable[[], bool] | None = None
    """Frames have this. While it is false they stay with DDS, and poses are still read."""


class _NeverExecuted(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, _: Any) -> bool:
        """Keeps the group's subscriptions out of the executor's wait set."""
        return False


class Reader:
    """Subscriptions must be made in `group`. They may be added and removed from another thread."""

    def __init__(self, node: Node, health: Health) -> None:
        self.node = node
        self.group = _NeverExecuted()
        self._health = health
        self._sources: list[Source] = []
        """The list is replaced and never changed, so that the thread needs no lock."""
        self._stop = threading.Event()
        self._takes_bytes = not middleware.is_fast_dds()

    def add(self, source: Source) -> None:
        """Starts to read a subscription. Poses go before frames, which will ask for them."""
        self._sources = sorted([*self._sources, source], key=lambda each: bool(each.has_room))

    def remove(self, subscription: Any) -> None:
        """Stops reading a subscription, which may then be destroyed."""
        self._sources = [each for each in self._sources if each.subscription is not subscription]

    def start(self, undo: ExitStack) -> None:
        """Starts the thread. `undo` will end it."""
        thread = threading.Thread(target=self._run, name="reader")
        thread.start()
        undo.callback(thread.join)
        undo.callback(self._stop.set)

    def _run(self) -> None:
        while not self._stop.is_set():
            wanted = [each for each in self._sources if not each.has_room or each.has_room()]
            # A handle is invalid if its subscription has just been destroyed.
            with self._health.surviving("waiting for messages"), suppress(InvalidHandle):
                if wanted:
                    self._read(wanted)
                    continue
            self._stop.wait(LONGEST_WAIT)

    def _read(self, sources: list[Source]) -> None:
        wait_set = rclpy_implementation.WaitSet(
            len(sources), 0, 0, 0, 0, 0, self.node.context.handle
        )
        with ExitStack() as in_use:
            for source in sources:
                in_use.enter_context(source.subscription.handle)
                wait_set.add_subscription(source.subscription.handle)
            wait_set.wait(round(LONGEST_WAIT * SECOND))
            ready = wait_set.get_ready_entities("subscription")
            for source in sources:
                if source.subscription.handle.pointer in ready and source in self._sources:
                    with self._health.surviving("reading a message"):
                        self._take(source)

    def _take(self, source: Source) -> None:
        subscription = source.subscription
        takes_bytes = self._takes_bytes or subscription.raw
        for _ in range(1 if source.has_room else BURST):
            taken = subscription.handle.take_message(subscription.msg_type, takes_bytes)
            if taken is None:
                return
            message, metadata = taken
            if takes_bytes and not subscription.raw:
                message = deserialize_message(message, subscription.msg_type)
            source.receive(message, metadata)
