"""The executables `pcsimp_node`, `pcsimp_receiver` and `pcsimp_viewpoint`."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.process import prepare_process, share_one_heap

LAST_CALLBACKS = 20
"""This many callbacks run after the node has stopped, to send the replies that it owes."""
SWITCH_INTERVAL = 0.0005
"""Seconds. A worker takes the interpreter back some fifty times a frame, and would wait 5 ms."""
LONGEST_WAIT = 0.2
PAUSE_AFTER_ERROR = 0.01
ERROR_LOG_PERIOD = 5.0


def main() -> int:
    """Runs the node until SIGINT or SIGTERM, and returns the exit status."""
    return _with_ros("pcsimp_node", _run_node)


def receive() -> int:
    """Runs the receiver likewise."""
    return _with_ros("pcsimp_receiver", _run_receiver)


def viewpoint() -> int:
    """Runs the node that gives RViz its frames likewise."""
    return _with_ros("pcsimp_viewpoint", _run_viewpoint)


def _with_ros(name: str, run: Callable[[threading.Event, ExitStack], int]) -> int:
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    prepare_process()
    share_one_heap()
    sys.setswitchinterval(SWITCH_INTERVAL)
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        # rclpy's own handlers would end the context before the map is saved.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        with ExitStack() as undo:
            undo.callback(rclpy.shutdown)
            return run(stop, undo)
    except ModuleNotFoundError as error:
        print(f"{name}: {MissingPackageError(error)}", file=sys.stderr)
    except (RuntimeError, MissingPackageError) as error:
        print(f"{name}: {error}", file=sys.stderr)
    return 1


def _run_node(stop: threading.Event, undo: ExitStack) -> int:
    from rclpy.lifecycle import TransitionCallbackReturn

    from pcsimp_ros.ros.node import PcsimpNode

    node = PcsimpNode()
    undo.callback(node.destroy_node)
    undo.callback(node.release)
    if node.parameters.settings.autostart:
        for step in node.trigger_configure, node.trigger_activate:
            if step() != TransitionCallbackReturn.SUCCESS:
                return 1
    executor = _spin(node, stop)
    node.release()
    for _ in range(LAST_CALLBACKS):
        executor.spin_once(timeout_sec=0)
    return int(node.map_unsaved)


def _run_receiver(stop: threading.Event, undo: ExitStack) -> int:
    from pcsimp_ros.ros.receiver import ReceiverNode

    _spin(ReceiverNode(undo), stop)
    return 0


def _run_viewpoint(stop: threading.Event, undo: ExitStack) -> int:
    from pcsimp_ros.ros.viewpoint import ViewpointNode

    _spin(ViewpointNode(undo), stop)
    return 0


def _spin(node: Any, stop: threading.Event) -> Any:
    """Runs the node's callbacks until `stop` is set, and returns the executor."""
    from rclpy.clock import Clock, ClockType
    from rclpy.executors import SingleThreadedExecutor

    executor = SingleThreadedExecutor()
    executor.add_node(node)
    # The timer ends each wait. A timeout would too, but rclpy would make a timer for every message.
    node.create_timer(LONGEST_WAIT, lambda: None, clock=Clock(clock_type=ClockType.STEADY_TIME))
    while not stop.is_set():
        try:
            executor.spin_once()
        except Exception as error:  # rclpy raises for bad bytes.
            node.get_logger().error(
                f"carrying on after {error!r}", throttle_duration_sec=ERROR_LOG_PERIOD
            )
            stop.wait(PAUSE_AFTER_ERROR)
    return executor


if __name__ == "__main__":
    sys.exit(main())
