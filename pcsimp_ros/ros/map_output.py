"""The map half of the node. One thread owns the map, and works through a queue of commands."""

import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from rclpy.node import Node

from pcsimp_ros.arrays import Floats
from pcsimp_ros.errors import InputError, describe
from pcsimp_ros.frames.front_end import Output
from pcsimp_ros.frames.posed_frame import PosedFrame
from pcsimp_ros.mapping.figures import Figures
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import map_path, with_gap
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.poses.trajectory import PATH, read_path
from pcsimp_ros.process import prepare_for_maps, release_memory
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.backlog import Arrival, Backlog
from pcsimp_ros.ros.health import Cause, Health
from pcsimp_ros.ros.link import Link
from pcsimp_ros.ros.map_services import Answer, MapServices
from pcsimp_ros.ros.map_writer import MapWriter
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.workarounds.reader import Reader

MAX_DELAY = 10.0
"""Seconds that the map may fall behind. It wants every frame, and its latency matters little."""
HURRY_DELAY = 2.0
"""From this many seconds behind, the map cleans less often in order to catch up."""
MAX_DELAY_AT_STOP = 3.0
"""A launch file kills a node that takes 10 s to stop, and the map has to be saved before that."""
IDLE_PERIOD = 0.1
"""Seconds after which an idle map looks for publications that are due."""
MEASURING_SHARE = 0.02
"""The figures take a pass over the whole store. They get at most this share of the map's time."""

Command = Callable[[], object]
Result = TypeVar("Result")


class MapOutput:
    """Only the map's thread changes the mapper. Every other thread sends it commands."""

    def __init__(
        self, node: Node, link: Link, parameters: Parameters, health: Health, undo: ExitStack
    ) -> None:
        self._parameters = parameters
        self._health = health
        prepare_for_maps()
        settings, path = parameters.settings, map_path(parameters.settings)
        is_served = settings.mode == "serve"
        settings = with_gap(settings, path, path if settings.resume or is_served else None)
        self._mapper = Mapper(
            settings,
            on_drop=self._on_no_pose,
            on_note=node.get_logger().info,
            beside=None if is_served else path,
        )
        self._figures = Figures()
        self._measured_version = 0
        self._next_measurement = 0.0
        self.output = Output(self._put, lambda _, reason: self._on_no_pose(reason))
        self._paths: qos.Input | None = None
        self._newest_path: list[bytes] = []
        self._backlog: Backlog | None = None
        self._commands: queue.SimpleQueue[tuple[float, Command] | None] = queue.SimpleQueue()
        if not is_served:
            services = MapServices(node, {"~/save_map": self._save, "~/reset_map": self._reset})
            undo.callback(services.close)
        self._writer = MapWriter(node, link, parameters, health, undo)
        self._writer.resume(self._mapper)
        thread = threading.Thread(target=self._run, name="map")
        thread.start()
        undo.callback(thread.join)
        undo.callback(self._commands.put, None)

    @property
    def frame(self) -> str:
        """The name of the map's frame, if it has one yet."""
        return self._mapper.frame

    def start(self, reader: Reader, undo: ExitStack) -> Backlog:
        """Starts to follow SLAM's Path, and returns the frames that wait for the map."""
        settings = self._parameters.settings
        max_delay = None if settings.lossless else MAX_DELAY
        self._backlog = backlog = Backlog(max_delay, self._on_overload, skips_evenly=True)
        undo.callback(setattr, self, "_backlog", None)
        undo.callback(lambda: self._ask(lambda: None).result())
        undo.callback(backlog.shorten_delay, MAX_DELAY_AT_STOP)
        if topic := settings.trajectory_topic:
            self._paths = qos.Input(reader, [PATH], topic, qos.profile(1), self._receive_path)
            undo.callback(self._paths.close)
        return backlog

    def follow(self) -> None:
        """Follows the Path's publishers as they come and go, and has the figures renewed."""
        self._send(self._measure)
        if self._paths:
            self._paths.follow()

    def visit(self, position: Floats) -> None:
        """Has a served site shown around this place. Any thread may call it."""
        self._send(partial(self._mapper.visit, position))

    def _put(self, posed: PosedFrame) -> None:
        assert self._backlog is not None
        self._backlog.put(Arrival(posed.frame.cloud, time.monotonic(), posed.frame.topic, posed))
        self._send(partial(self._add_next_frame, self._backlog))

    def _receive_path(self, data: bytes) -> None:
        # A Path holds the whole route, so a map that is behind need read only the newest.
        self._newest_path[:] = [data]
        self._send(self._follow_path)

    def _follow_path(self) -> None:
        if self._newest_path:
            try:
                self._mapper.follow(read_path(self._newest_path.pop()))
            except InputError as error:
                self._health.warn("path", f"the map follows tf, and not the Path, since {error}")

    def figures(self) -> dict[str, str]:
        """Returns the map's entries for /diagnostics."""
        figures, budget = self._figures, self._parameters.settings.map_budget
        return {
            "map frame": self._mapper.frame,
            "map frames": str(self._mapper.placed),
            "map points": str(figures.points),
            "map fill (%)": f"{100 * figures.points / budget:.1f}",
            "map points removed": str(figures.removed),
            "pose correction (m)": f"{figures.correction:.3f}",
            "pose correction (deg)": f"{math.degrees(figures.correction_angle):.2f}",
            "map agreement (%)": f"{100 * figures.agreement:.1f}",
        }

    def _measure(self) -> None:
        """Renews the figures. The map's thread calls this."""
        started = time.monotonic()
        if self._measured_version != self._mapper.version and started >= self._next_measurement:
            self._measured_version = self._mapper.version
            worked = time.thread_time()
            self._figures = self._mapper.figures()
            self._next_measurement = started + (time.thread_time() - worked) / MEASURING_SHARE
            if problem := self._figures.problem():
                self._health.warn("agreement", problem)

    def save(self, *, rescue: bool = False) -> bool:
        """Waits until the map's file is up to date, and returns whether that succeeded."""
        state = self._ask(self._mapper.state).result()
        return self._writer.save_if_behind(state, rescue=rescue).result()

    def _save(self, answer: Answer) -> None:
        def save(state: "Future[MapState]") -> None:
            if error := state.exception():
                answer(False, f"the map was not saved: {describe(error)}")
            else:
                self._writer.save(state.result(), answer)

        self._ask(self._mapper.state).add_done_callback(save)

    def _reset(self, answer: Answer) -> None:
        self._send(self._mapper.reset)
        self._send(release_memory)
        self._send(partial(answer, True, "the map is empty; what was saved is kept"))

    def _send(self, command: Command) -> None:
        self._commands.put((time.monotonic(), command))

    def _ask(self, question: Callable[[], Result]) -> "Future[Result]":
        future: Future[Result] = Future()

        def answer() -> None:
            try:
                future.set_result(question())
            except Exception as error:
                future.set_exception(error)

        self._send(answer)
        return future

    def _run(self) -> None:
        settings = self._mapper.settings
        while True:
            try:
                entry = self._commands.get(timeout=IDLE_PERIOD)
            except queue.Empty:
                entry = time.monotonic(), lambda: None
            if entry is None:
                return
            sent, command = entry
            if settings is not self._parameters.settings:
                settings = self._parameters.settings
                self._mapper.settings = settings.changed(map_gap=self._mapper.settings.map_gap)
            is_behind = time.monotonic() - sent > HURRY_DELAY
            self._mapper.is_hurried = is_behind and not settings.lossless
            with self._health.surviving("updating the map"):
                command()
            with self._health.surviving("publishing the map"):
                is_active, lag = self._backlog is not None, time.monotonic() - sent
                self._writer.start_due_work(self._mapper, is_active=is_active, lag=lag)

    def _add_next_frame(self, backlog: Backlog) -> None:
        # The backlog is empty if it has skipped this frame to catch up.
        if arrival := backlog.take(timeout=0):
            with self._health.surviving("adding a frame to the map", frames=1):
                self._mapper.add(arrival.work)

    def _on_no_pose(self, reason: str) -> None:
        self._health.dropped(Cause.NO_POSE, 1, f"a frame was left out of the map: {reason}")

    def _on_overload(self, count: int) -> None:
        reason = "overload: frames arrive faster than the map takes them; slow the input"
        self._health.dropped(Cause.MAP_OVERLOAD, count, reason)
