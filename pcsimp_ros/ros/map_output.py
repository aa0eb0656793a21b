"""The map half of the node: one thread places frames, and another publishes and saves."""

import threading
import time
from contextlib import ExitStack
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from pcsimp_ros.errors import PcsimpError
from pcsimp_ros.io.frame import Frame
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.store import MapStore, ros_home
from pcsimp_ros.process import prepare_for_maps, release_memory
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.backlog import Backlog
from pcsimp_ros.ros.health import MAP_OVERLOAD, NO_POSE, Health
from pcsimp_ros.ros.map_services import MapServices
from pcsimp_ros.ros.markers import TreeMarkers
from pcsimp_ros.ros.messages import fill
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.ros.pose_inputs import PoseInputs

PATIENCE = 3.0
"""The map wants every frame, and its latency matters little."""


class MapOutput:
    def __init__(self, node: Node, parameters: Parameters, health: Health, undo: ExitStack) -> None:
        self._node, self._parameters, self._health = node, parameters, health
        self._log = node.get_logger()
        prepare_for_maps()
        self._mapper = Mapper(
            parameters.settings,
            drop=partial(health.dropped, NO_POSE, 1),
            tell=self._log.info,
        )
        self._store = MapStore(parameters.settings)
        for note in self._store.resume(self._mapper):
            self._log.info(note)
        self._markers = TreeMarkers()
        self._poses: PoseInputs | None = None
        self._published = self._drawn = 0
        """The versions of the map that were last published and drawn."""
        self._cloud = qos.advertise(node, PointCloud2, "~/map", qos.profile(1, latched=True))
        undo.callback(node.destroy_publisher, self._cloud)
        self._clusters = qos.advertise(
            node, MarkerArray, "~/map_clusters", qos.profile(1, latched=True)
        )
        undo.callback(node.destroy_publisher, self._clusters)
        self._wake = threading.Event()
        self._keeping = threading.Lock()
        """Held while the map is thinned and written or published."""
        self._services = MapServices(node, self._wake.set, self._mapper.reset)
        undo.callback(self._services.close)
        undo.callback(self._services.serve, self._save)
        self._active = self._closing = False
        keeper = threading.Thread(target=self._keep, name="map keeper")
        keeper.start()
        undo.callback(keeper.join)
        undo.callback(self._close)

    def start(self, undo: ExitStack) -> Backlog:
        backlog = Backlog(None if self._parameters.settings.lossless else PATIENCE, self._drop)
        worker = threading.Thread(target=self._place, args=(backlog,), name="map frames")
        worker.start()
        undo.callback(worker.join)
        undo.callback(backlog.close)
        self._poses = PoseInputs(self._node, self._mapper.poses, self._parameters.settings, undo)
        self._active = True
        undo.callback(setattr, self, "_active", False)
        return backlog

    def follow(self) -> None:
        if self._poses:
            self._poses.follow()

    def figures(self) -> dict[str, str]:
        size, budget = self._mapper.size, self._parameters.settings.map_points
        return {
            "map frame": self._mapper.frame or "",
            "map frames": str(self._mapper.placed),
            "map points": str(size),
            "map fill (%)": f"{100 * size / budget:.1f}",
        }

    def save(self) -> bool:
        """Returns whether the map's file is up to date."""
        with self._keeping:
            if not self._store.is_behind(self._mapper):
                return True
        done, text = self._save()
        if not done:
            self._log.error(text)
        return done

    def rescue(self) -> None:
        """The last resort for a map that is about to be freed."""
        path = str(ros_home() / "pcsimp_rescued_map.pcd")
        with self._keeping:
            self._store = MapStore(self._parameters.settings.changed(map_file=path, resume=False))
        self.save()

    def _drop(self, count: int) -> None:
        why = "overload: frames arrive faster than the map takes them; slow the input"
        self._health.dropped(MAP_OVERLOAD, count, why)

    def _place(self, backlog: Backlog) -> None:
        while not backlog.closed or len(backlog):
            arrival = backlog.take(0.02 if self._mapper.waiting else None)
            with self._health.surviving("adding a frame to the map", frames=1):
                self._mapper.settings = self._parameters.settings
                if arrival:
                    self._mapper.add(arrival.frame, arrival.time, arrival.topic)
                self._mapper.advance(arrival.time if arrival else time.monotonic())
        with self._health.surviving("adding a frame to the map"):
            self._mapper.finish()

    def _keep(self) -> None:
        published = saved = time.monotonic()
        while not self._closing:
            self._wake.wait(min(self._parameters.settings.map_period / 4, 0.25))
            self._wake.clear()
            settings, now = self._parameters.settings, time.monotonic()
            self._services.serve(self._save)
            if self._active and now - published >= settings.map_period:
                published = now
                with self._keeping, self._health.surviving("publishing the map"):
                    self._publish()
                release_memory()
            if settings.autosave_period and now - saved >= settings.autosave_period:
                saved = now
                if self._store.is_behind(self._mapper):
                    self._save(quiet=self._store.written)

    def _close(self) -> None:
        self._closing = True
        self._wake.set()

    def _publish(self) -> None:
        settings, version = self._parameters.settings, self._mapper.version
        draw = version != self._drawn and self._clusters.get_subscription_count() > 0
        if not self._mapper.frame or (version == self._published and not draw):
            return
        snapshot = self._mapper.snapshot(settings)
        if snapshot.version != self._published:
            frame = Frame.from_records(snapshot.header, snapshot.records)
            self._cloud.publish(fill(PointCloud2(), frame.values()))
            self._published = snapshot.version
        if draw:
            labels = settings.cluster_labels
            values = self._markers.values(snapshot.tree(settings), snapshot.header, labels=labels)
            self._clusters.publish(fill(MarkerArray(), values))
            self._drawn = snapshot.version

    def _save(self, *, quiet: bool = False) -> tuple[bool, str]:
        try:
            with self._keeping:
                count = self._store.save(self._mapper, self._parameters.settings)
        except Exception as error:  # the keeper must outlive a full disk or lack of memory
            text = (
                f"the map was not saved: {error if isinstance(error, PcsimpError) else repr(error)}"
            )
            self._health.warn("saving", text)
            return False, text
        text = f"saved {count} points to {self._store.path}"
        if not quiet:
            self._log.info(text)
        return True, text
