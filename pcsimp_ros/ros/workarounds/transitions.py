"""Answers a request for a transition that the node's state does not allow.

rclpy on Humble and Jazzy raises an error there and sends no reply, for which Nav2's lifecycle
manager waits for ever.
"""

from typing import Any

from rclpy.lifecycle import LifecycleNode


def answer_refused_transitions(node: LifecycleNode, advice: str) -> None:
    """Has the node refuse such a request with a reply, and log why."""
    service = node._service_change_state
    change_state = service.callback

    def answer(request: Any, response: Any) -> Any:
        wanted = request.transition
        allowed = node._state_machine.available_transitions
        # A label wins over an id, as it does in rclpy.
        if any(
            label == wanted.label if wanted.label else id_ == wanted.id
            for id_, label, *_ in allowed
        ):
            return change_state(request, response)
        _, state = node._state_machine.current_state
        node.get_logger().error(
            f"the transition {wanted.label or wanted.id} is refused while {state}{advice}"
        )
        response.success = False
        return response

    service.callback = answer
