"""The lifecycle node. Each step up records how to undo itself, and each step down does that."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import TransitionCallbackReturn

from pcsimp_ros.errors import InputError, PcsimpError, SettingError
from pcsimp_ros.io.frame import read_frame
from pcsimp_ros.ros import diagnostics
from pcsimp_ros.ros.backlog import Arrival
from pcsimp_ros.ros.frame_output import FrameOutput
from pcsimp_ros.ros.health import MALFORMED, TRANSPORT, Health
from pcsimp_ros.ros.joining import joining
from pcsimp_ros.ros.lidar_inputs import LidarInputs
from pcsimp_ros.ros.map_output import MapOutput
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.sim_clock import SampledClockNode
from pcsimp_ros.ros.transit import Losses

TICK = 0.2
"""Seconds between looks at the inputs' publishers. Every fifth look reports too."""
HELD_UP = 0.5
"""Seconds of extra time in transit that deserve a warning."""


class PcsimpNode(SampledClockNode):
    """Callbacks only read and queue a message. Threads of the two outputs do the work."""

    def __init__(self, **options: Any) -> None:
        with joining():
            super().__init__("pcsimp", **options)
        self.parameters = Parameters(self)
        self._configured, self._active = ExitStack(), ExitStack()
        self._map: MapOutput | None = None
        self.map_unsaved = False
        """Whether the node had to let go of a map that it could not write to its file."""

    def on_configure(self, state: Any) -> Any:  # noqa: ARG002
        return self._step_up(self._configure, self._configured)

    def on_activate(self, state: Any) -> Any:  # noqa: ARG002
        return self._step_up(self._activate, self._active)

    def on_deactivate(self, state: Any) -> Any:  # noqa: ARG002
        self._active.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        if self._map and not self._map.save():
            return TransitionCallbackReturn.FAILURE
        return self.on_shutdown(state)

    def on_shutdown(self, state: Any) -> Any:  # noqa: ARG002
        self.release()
        return TransitionCallbackReturn.SUCCESS

    on_error = on_shutdown

    def release(self) -> None:
        """Stops the threads, saves the map and withdraws the topics, from any state."""
        with self._configured:
            self._active.close()
            if self._map and not self._map.save():
                self.map_unsaved = True
                self._map.save(rescue=True)

    def _step_up(self, step: Callable[[ExitStack], None], undo: ExitStack) -> Any:
        try:
            step(undo)
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(str(error) if isinstance(error, PcsimpError) else repr(error))
            undo.close()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self, undo: ExitStack) -> None:
        if self.parameters.problems:
            raise SettingError("; ".join(self.parameters.problems.values()))
        self.parameters.configured = True
        undo.callback(setattr, self.parameters, "configured", False)
        self._health = Health(self.get_logger())
        mode, shared = self.parameters.settings.mode, (self, self.parameters, self._health, undo)
        self._frames = FrameOutput(*shared) if mode != "map" else None
        self._map = MapOutput(*shared) if mode != "frame" else None
        undo.callback(setattr, self, "_map", None)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        undo.callback(self.destroy_publisher, self._diagnostics)

    def _activate(self, undo: ExitStack) -> None:
        outputs = [output.start(undo) for output in (self._frames, self._map) if output]
        receive, lossless = partial(self._receive, outputs), self.parameters.settings.lossless
        self._inputs = LidarInputs(self, receive, self._lose, undo, lossless=lossless).inputs
        if self._map:
            self._map.follow()
        self._ticks = 0
        self._input_problems: list[str] = []
        # On the steady clock, so that a paused simulation is still diagnosed.
        timer = self.create_timer(TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        undo.callback(self.destroy_timer, timer)
        topics = " and ".join(i.topic for i in self._inputs)
        self.get_logger().info(f"listening on {topics}, in {self.parameters.settings.mode} mode")

    def _receive(self, outputs: list[Callable[[Arrival], None]], topic: str, message: Any) -> None:
        now = time.monotonic()
        self._health.received()
        try:
            frame = read_frame(message, self.parameters.settings.max_message_points)
        except InputError as error:
            self._health.dropped(MALFORMED, 1, f"dropped a message on {topic}: {error}")
            return
        for take in outputs:
            take(Arrival(frame, now, topic))

    def _lose(self, losses: Losses) -> None:
        why = (
            "frames are lost on their way here; make the driver reliable, slow it, "
            "or give both ends config/fastdds_large_clouds.xml"
        )
        self._health.dropped(TRANSPORT, losses.missed, why)
        if losses.held > HELD_UP:
            self._health.warn(
                "held up",
                f"frames were held up for {losses.held:.1f} s; if they are large, give the driver "
                "config/fastdds_large_clouds.xml, or else look for stalls of machine or network",
            )

    def _tick(self) -> None:
        for source in self._inputs:
            source.follow()
        if self._map:
            self._map.follow()
        self._ticks += 1
        if self._ticks % 5:
            return
        problems = diagnostics.input_problems(self._inputs)
        if self._ticks * TICK > diagnostics.SILENCE and problems != self._input_problems:
            self._input_problems = problems
            for problem in problems:
                self.get_logger().warning(problem)
        recent, figures = self._health.report()
        figures |= self._map.figures() if self._map else {}
        # diagnostic_aggregator matches the name that diagnostic_updater would give.
        name, stamp = f"{self.get_name()}: status", self.get_clock().now().to_msg()
        self._diagnostics.publish(diagnostics.status(name, stamp, problems + recent, figures))
