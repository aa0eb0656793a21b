"""Thins, publishes and saves the map on a thread of its own, so that frames keep entering it."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

from rclpy.node import Node

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import describe
from pcsimp_ros.io.sites import is_site
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import MapFile, map_path, ros_home
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.mapping.sites.saving import SiteFile
from pcsimp_ros.mapping.sites.serving import serve
from pcsimp_ros.process import lower_thread_priority, release_memory
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.link import Link
from pcsimp_ros.ros.map_link import MapLink
from pcsimp_ros.ros.map_pace import MapPace
from pcsimp_ros.ros.map_services import Answer
from pcsimp_ros.ros.map_topics import MapTopics
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.settings import Settings
from pcsimp_ros.streaming.map_tiles import MapTiles

RESCUE_FILE = "pcsimp_rescued_map.pcd"


class MapWriter:
    """Its thread only sees states of the map, which never change, and so it needs no lock."""

    def __init__(
        self, node: Node, link: Link, parameters: Parameters, health: Health, undo: ExitStack
    ) -> None:
        self._parameters = parameters
        self._health = health
        self._log = node.get_logger()
        self._file = self._file_for(parameters.settings, undo)
        self._is_rescuing = False
        self._topics = MapTopics(node, undo)
        self._link = MapLink(node, link, parameters, health, undo) if link.is_available else None
        self._thread = undo.enter_context(
            ThreadPoolExecutor(1, "map writer", lower_thread_priority)
        )
        self._periodic_work: Future[None] | None = None
        self._pace = MapPace()
        self._link_pace = MapPace()
        self._last_autosave = time.monotonic()
        self._last_snapshot: tuple[tuple[int, Settings], PointCloud] | None = None
        """The version and the settings that the last snapshot was made from, and that snapshot."""

    @staticmethod
    def _file_for(settings: Settings, undo: ExitStack) -> MapFile | SiteFile | None:
        """A map that is served has no file to be saved to."""
        path = map_path(settings)
        if settings.mode == "serve":
            return None
        if not is_site(path):
            return MapFile(settings)
        return undo.enter_context(closing(SiteFile(path, settings)))

    def resume(self, mapper: Mapper) -> None:
        """Loads the saved map into a mapper that no thread owns yet."""
        for note in self._file.resume(mapper) if self._file else serve(mapper):
            self._log.info(note)

    def start_due_work(self, mapper: Mapper, *, is_active: bool, lag: float) -> None:
        """Starts a publication or an autosave if one is due. The map's thread calls this.

        That thread is `lag` seconds behind.
        """
        if self._periodic_work and not self._periodic_work.done():
            return
        settings, now, version = self._parameters.settings, time.monotonic(), mapper.version
        if self._file and 0 < settings.autosave_period <= now - self._last_autosave:
            self._last_autosave = now
            self._periodic_work = self._thread.submit(self._autosave, mapper.state())
        elif is_active and version:
            is_link_behind = bool(self._link and self._link.wants(version))
            is_due = self._pace.is_due(now, version, settings.map_period, lag)
            is_link_due = self._link_pace.is_due(now, version, settings.map_period, lag)
            if is_due and (is_link_behind or self._topics.behind(version)):
                self._periodic_work = self._thread.submit(self._publish, mapper.state(), now)
            elif is_link_due and is_link_behind and settings.max_bitrate:
                # The bitrate bounds what such a link costs, so it need not share the grid's rest.
                self._periodic_work = self._thread.submit(self._offer, mapper.state(), now)

    def save(self, state: MapState, answer: Answer) -> None:
        """Saves the map, and then gives `answer` the outcome."""
        self._thread.submit(lambda: answer(*self._save(state)))

    def save_if_behind(self, state: MapState, *, rescue: bool) -> "Future[bool]":
        """Brings the file up to date. With `rescue`, the file is one in the ROS home folder."""

        def work() -> bool:
            if rescue:
                path = str(ros_home() / RESCUE_FILE)
                self._is_rescuing = True
                self._file = MapFile(self._file_settings().changed(map_file=path, resume=False))
            if not (self._file and self._file.is_behind(state)):
                return True
            is_saved, text = self._save(state)
            if not is_saved:
                self._log.error(text)
            return is_saved

        return self._thread.submit(work)

    def _file_settings(self) -> Settings:
        settings = self._parameters.settings
        return settings.changed(map_bytes=None, max_error=None) if self._is_rescuing else settings

    def _snapshot(self, state: MapState) -> PointCloud:
        settings = self._parameters.settings
        if self._last_snapshot is None or self._last_snapshot[0] != (state.version, settings):
            alone = settings.changed(threads=1)  # Further threads would crowd out the frames.
            shown = state.view(alone) if state.contents else state.snapshot(alone)
            self._last_snapshot = (state.version, settings), shown
        return self._last_snapshot[1]

    def _offer(self, state: MapState, started: float) -> None:
        if self._link and self._link.wants(state.version):
            with self._health.surviving("sending the compressed map"):
                self._link.offer(MapTiles.of(state, self._snapshot(state)), state.version)
            self._link_pace.note(started, time.monotonic())

    def _publish(self, state: MapState, started: float) -> None:
        self._offer(state, started)
        with self._health.surviving("publishing the map"):
            self._topics.publish(state, self._snapshot(state), self._parameters.settings)
        release_memory()
        self._pace.note(started, time.monotonic())

    def _autosave(self, state: MapState) -> None:
        with self._health.surviving("saving the map"):
            if self._file and self._file.is_behind(state):
                self._save(state, quiet=self._file.written)

    def _save(self, state: MapState, *, quiet: bool = False) -> tuple[bool, str]:
        assert self._file is not None
        previous_path, settings = self._file.path, self._file_settings()
        try:
            if isinstance(self._file, SiteFile):
                points = self._file.save(state)
            else:
                snapshot = state.snapshot(settings) if state.contents else self._snapshot(state)
                self._file.save(state, snapshot, settings)
                points = len(snapshot)
        except Exception as error:  # The node must outlive a full disk or a lack of memory.
            text = f"the map was not saved: {describe(error)}"
            self._health.warn("saving", text)
            return False, text
        text = f"saved {points} points to {self._file.path}"
        if not quiet or self._file.path != previous_path:
            self._log.info(text)
        return True, text
