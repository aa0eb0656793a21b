"""The executable `pcsimp_node`."""

import signal
import sys
import threading
from typing import Any

from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.process import prepare_process

LAST_CALLBACKS = 20
"""This many callbacks run after the node has stopped, to send the replies that it owes."""
SWITCH_INTERVAL = 0.0005
"""Seconds. A worker takes the interpreter back some fifty times a frame, and would wait 5 ms."""
SPIN_TIMEOUT = 0.2
PAUSE_AFTER_ERROR = 0.01
ERROR_LOG_PERIOD = 5.0


def main() -> int:
    """Runs the node until SIGINT or SIGTERM, and returns the exit status."""
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    prepare_process()
    sys.setswitchinterval(SWITCH_INTERVAL)
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        from pcsimp_ros.ros.node import PcsimpNode
    except ModuleNotFoundError as error:
        print(f"pcsimp_node: {MissingPackageError(error)}", file=sys.stderr)
        return 1

    try:
        # rclpy's own handlers would end the context before the map is saved.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = PcsimpNode()
    except RuntimeError as error:
        print(f"pcsimp_node: {error}", file=sys.stderr)
        return 1
    try:
        return _run(node, stop)
    finally:
        node.release()
        node.destroy_node()
        rclpy.shutdown()


def _run(node: Any, stop: threading.Event) -> int:
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.lifecycle import TransitionCallbackReturn

    if node.parameters.settings.autostart:
        for step in node.trigger_configure, node.trigger_activate:
            if step() != TransitionCallbackReturn.SUCCESS:
                return 1
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop.is_set():
        try:
            executor.spin_once(timeout_sec=SPIN_TIMEOUT)
        except Exception as error:  # rclpy raises for bad bytes, and for an invalid transition.
            node.get_logger().error(
                f"carrying on after {error!r}", throttle_duration_sec=ERROR_LOG_PERIOD
            )
            stop.wait(PAUSE_AFTER_ERROR)
    node.release()
    for _ in range(LAST_CALLBACKS):
        executor.spin_once(timeout_sec=0)
    return int(node.map_unsaved)


if __name__ == "__main__":
    sys.exit(main())
