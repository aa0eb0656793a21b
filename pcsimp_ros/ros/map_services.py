"""The map's services. A save is answered when it is done, even if the node has cleaned up since."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

LINGER = 0.3
"""Seconds. A client that first hears of a service's end discards the reply."""


class MapServices:
    def __init__(self, node: Node, wake: Callable[[], None], reset: Callable[[], None]) -> None:
        """`wake` asks another thread to call `serve`."""
        self._node, self._wake, self._reset = node, wake, reset
        self._requests: list[Any] = []
        self._unanswered = 0
        self._closed = False
        self._services = [
            # Outside the default group, which a waiting save would hold against every input.
            node.create_service(Trigger, name, serve, callback_group=ReentrantCallbackGroup())
            for name, serve in (("~/save_map", self._on_save), ("~/reset_map", self._on_reset))
        ]

    def serve(self, save: Callable[[], tuple[bool, str]]) -> None:
        while self._requests:
            self._requests.pop(0).set_result(save())

    def close(self) -> None:
        """Call after the last `serve`. The executor sends the replies still owed."""
        self._closed = True
        while self._services and not self._unanswered:
            self._node.destroy_service(self._services.pop())

    def _close_late(self) -> None:
        time.sleep(LINGER)
        self.close()

    async def _on_save(self, _: Any, response: Any) -> Any:
        """A coroutine, so that frames keep flowing while the map is written."""
        if self._closed:
            response.success, response.message = False, "the node has been cleaned up"
            return response
        done = Future(executor=self._node.executor)
        self._requests.append(done)
        self._unanswered += 1
        self._wake()
        response.success, response.message = await done
        self._unanswered -= 1
        if self._closed:
            self._node.executor.create_task(self._close_late)  # runs after this reply has gone
        return response

    def _on_reset(self, _: Any, response: Any) -> Any:
        self._reset()
        response.success, response.message = True, "the map is empty; what was saved is kept"
        return response
