"""The lifecycle node. Each step up records how to undo itself, and each step down does that."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import TransitionCallbackReturn

from pcsimp_ros.errors import InputError, SettingError, describe
from pcsimp_ros.frames.front_end import FrontEnd
from pcsimp_ros.frames.placing import needs_poses
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.ros import diagnostics
from pcsimp_ros.ros.frame_output import FrameOutput
from pcsimp_ros.ros.front import Front
from pcsimp_ros.ros.health import Cause, Health
from pcsimp_ros.ros.lidar_inputs import LidarInputs
from pcsimp_ros.ros.link import Link
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.transit import Losses
from pcsimp_ros.ros.workarounds.reader import Reader
from pcsimp_ros.ros.workarounds.sampled_clock import SampledClockNode
from pcsimp_ros.ros.workarounds.transitions import answer_refused_transitions

if TYPE_CHECKING:
    from pcsimp_ros.ros.map_output import MapOutput

TICK = 0.2
"""Seconds between looks at the inputs' publishers."""
TICKS_A_REPORT = 5
DIAGNOSTICS_DEPTH = 10
LONG_HOLD_UP = 0.5
"""Seconds of extra time in transit that deserve a warning."""
AUTOSTART_ADVICE = "; the node starts itself, so under a lifecycle manager set autostart to false"


class PcsimpNode(SampledClockNode):
    """Its callbacks only read and queue a message. The front end and the outputs have threads."""

    def __init__(self, **options: Any) -> None:
        super().__init__("pcsimp", **options)
        self.parameters = Parameters(self)
        advice = AUTOSTART_ADVICE if self.parameters.settings.autostart else ""
        answer_refused_transitions(self, advice)
        self._undo_configure = ExitStack()
        self._undo_activate = ExitStack()
        self._map: MapOutput | None = None
        self.map_unsaved = False
        """Whether the node had to let go of a map that it could not write to its file."""

    def on_configure(self, _: Any) -> Any:
        """Makes the publishers and services, and loads the map to resume."""
        return self._step_up(self._configure, self._undo_configure)

    def on_activate(self, _: Any) -> Any:
        """Subscribes to the inputs and starts work."""
        return self._step_up(self._activate, self._undo_activate)

    def on_deactivate(self, _: Any) -> Any:
        """Stops work, and keeps the map."""
        self._undo_activate.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        """Saves the map and frees it. If it cannot be saved, this fails and keeps it."""
        if self._map and not self._map.save():
            return TransitionCallbackReturn.FAILURE
        return self.on_shutdown(state)

    def on_shutdown(self, _: Any) -> Any:
        """Releases everything."""
        self.release()
        return TransitionCallbackReturn.SUCCESS

    on_error = on_shutdown

    def release(self) -> None:
        """Stops the threads, saves the map and withdraws the topics, from any state."""
        with self._undo_configure:
            self._undo_activate.close()
            if self._map and not self._map.save():
                self.map_unsaved = True
                self._map.save(rescue=True)

    def _step_up(self, step: Callable[[ExitStack], None], undo: ExitStack) -> Any:
        try:
            step(undo)
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(describe(error))
            undo.close()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self, undo: ExitStack) -> None:
        parameters = self.parameters
        if parameters.problems:
            raise SettingError("; ".join(parameters.problems.values()))
        parameters.configured = True
        undo.callback(setattr, parameters, "configured", False)
        self._health = health = Health(self.get_logger())
        mode = parameters.settings.mode
        link = Link(self, parameters, undo)
        has_frames = mode in ("frame", "both")
        self._frames = FrameOutput(self, link, parameters, health, undo) if has_frames else None
        if mode != "frame":
            # The map needs SciPy, which would take longer to load than the node takes to start.
            from pcsimp_ros.ros.map_output import MapOutput

            self._map = MapOutput(self, link, parameters, health, undo)
            undo.callback(setattr, self, "_map", None)
        self._front_end = FrontEnd(
            parameters.settings,
            frames=self._frames.output if self._frames else None,
            to_map=self._map.output if self._map else None,
            on_note=self.get_logger().info,
        )
        self._front_end.world.resume_in(self._map.frame if self._map else "")
        undo.callback(delattr, self, "_front_end")
        self._diagnostics = self.create_publisher(
            DiagnosticArray, "/diagnostics", DIAGNOSTICS_DEPTH
        )
        undo.callback(self.destroy_publisher, self._diagnostics)

    def _activate(self, undo: ExitStack) -> None:
        settings = self.parameters.settings
        reader = Reader(self, self._health)
        backlogs = [output.start(reader, undo) for output in self._outputs()]

        def has_room() -> bool:
            return self._front.has_room() and all(backlog.has_room() for backlog in backlogs)

        self._front = Front(self._front_end, reader, self._health, undo)
        self._lidar = None
        if settings.mode != "serve":
            on_losses = self._on_losses
            self._lidar = LidarInputs(reader, self._receive, on_losses, has_room, undo, settings)
        self._follow_publishers()
        reader.start(undo)
        self._ticks = 0
        self._logged_problems: list[str] = []
        # The timer is on the steady clock, so that a paused simulation is still diagnosed.
        timer = self.create_timer(TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        undo.callback(self.destroy_timer, timer)
        if self._lidar:
            topics = " and ".join(source.topic for source in self._lidar.inputs)
            self.get_logger().info(f"listening on {topics}, in {settings.mode} mode")

    def _outputs(self) -> "list[FrameOutput | MapOutput]":
        return [output for output in (self._frames, self._map) if output is not None]

    def _receive(self, topic: str, message: Any) -> None:
        settings = self.parameters.settings
        self._health.received()
        try:
            cloud = read_message(message, settings.max_message_points)
        except InputError as error:
            self._health.dropped(Cause.MALFORMED, 1, f"dropped a message on {topic}: {error}")
            return
        self._front.add(cloud, topic, settings)

    def _on_losses(self, losses: Losses) -> None:
        reason = (
            "frames are lost on their way here; make the driver reliable, slow it, "
            "or apply your middleware's config/*_large_clouds.xml"
        )
        self._health.dropped(Cause.TRANSPORT, losses.missed, reason)
        if losses.held > LONG_HOLD_UP:
            self._health.warn(
                "held up",
                f"frames were held up for {losses.held:.1f} s; if they are large, give the driver "
                "config/fastdds_large_clouds.xml, or else look for stalls of machine or network",
            )

    def _tick(self) -> None:
        self._follow_publishers()
        self._ticks += 1
        if self._ticks % TICKS_A_REPORT == 0:
            self._report()

    def _follow_publishers(self) -> None:
        for source in self._lidar.inputs if self._lidar else ():
            source.follow()
        if self._map and not self._lidar:
            self._front.find_robot(self._map.frame, self._map.visit)
        if self._map:
            self._map.follow()
        has_scans = bool(self._frames and self._frames.makes_scans)
        wants_poses = bool(self._map) or has_scans or needs_poses(self.parameters.settings)
        self._front.follow(wants_poses=wants_poses)

    def _report(self) -> None:
        lidar = self._lidar
        problems = (
            diagnostics.input_problems(lidar.inputs, needs_each=lidar.are_named) if lidar else []
        )
        has_had_time = self._ticks * TICK > diagnostics.SILENCE
        if has_had_time and problems != self._logged_problems:
            self._logged_problems = problems
            for problem in problems:
                self.get_logger().warning(problem)
        recent, figures = self._health.report()
        for output in self._outputs():
            figures |= output.figures()
        # diagnostic_aggregator matches the name that diagnostic_updater would give.
        name = f"{self.get_name()}: status"
        stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(diagnostics.status(name, stamp, problems + recent, figures))
