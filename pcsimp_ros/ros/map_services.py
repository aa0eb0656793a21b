"""Trigger services that another thread answers, even if the node has cleaned up meanwhile."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

LINGER = 0.3
"""Seconds that a service outlives its last reply. A client that hears of its end first drops it."""

Answer = Callable[[bool, str], None]
"""Takes a reply's success and message. Any thread may call it."""


class MapServices:
    """Each handler must return at once, and see to it that its `Answer` is called later."""

    def __init__(self, node: Node, handlers: Mapping[str, Callable[[Answer], None]]) -> None:
        self._node = node
        self._unanswered = 0
        self._closed = False
        self._services = [
            # Outside the default group, which a waiting request would hold against every input.
            node.create_service(
                Trigger, name, self._callback(handler), callback_group=ReentrantCallbackGroup()
            )
            for name, handler in handlers.items()
        ]

    def close(self) -> None:
        """Withdraws the services, as soon as the executor has sent the replies still owed."""
        self._closed = True
        while self._services and not self._unanswered:
            self._node.destroy_service(self._services.pop())

    def _close_late(self) -> None:
        time.sleep(LINGER)
        self.close()

    def _callback(self, handler: Callable[[Answer], None]) -> Any:
        async def serve(_: Any, response: Any) -> Any:
            if self._closed:
                response.success, response.message = False, "the node has been cleaned up"
                return response
            done = Future(executor=self._node.executor)
            self._unanswered += 1
            handler(lambda success, message: done.set_result((success, message)))
            response.success, response.message = await done
            self._unanswered -= 1
            if self._closed:
                self._node.executor.create_task(self._close_late)  # It runs after this reply.
            return response

        return serve
