"""Publishes `~/map/compressed` from a thread of its own, which owns the sender."""

import queue
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.process import lower_thread_priority
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.link import Link, publish
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.parameters import Parameters
from pcsimp_ros.streaming import protocol
from pcsimp_ros.streaming.map_sender import MapSender
from pcsimp_ros.streaming.map_tiles import MapTiles

DEPTH = 500
BUSY_PERIOD = 0.02
IDLE_PERIOD = 0.5
"""Seconds between looks at the link, with and without a subscriber."""


class MapLink:
    """Other threads hand it snapshots and receivers' reports through its inbox."""

    def __init__(
        self, node: Node, link: Link, parameters: Parameters, health: Health, undo: ExitStack
    ) -> None:
        self._link = link
        self._parameters = parameters
        self._health = health
        self._publisher = link.advertise("~/map/compressed", DEPTH)
        self._inbox: queue.SimpleQueue[MapTiles | bytes | None] = queue.SimpleQueue()
        self._sender: MapSender | None = None
        self._header = Header()
        self._subscribers = 0
        self._version: int | None = None
        """That of the last snapshot that this session was given."""
        topic = f"{self._publisher.topic_name}/{protocol.REPORT_TOPIC}"
        kind = message_class(COMPRESSED)
        reports = node.create_subscription(kind, topic, self._on_report, qos_profile_sensor_data)
        undo.callback(node.destroy_subscription, reports)
        thread = threading.Thread(target=self._run, name="map link")
        thread.start()
        undo.callback(thread.join)
        undo.callback(self._inbox.put, None)

    def wants(self, version: int) -> bool:
        """Returns whether there is a subscriber who has not been offered this version."""
        return self._subscribers > 0 and version != self._version

    def offer(self, tiles: MapTiles, version: int) -> None:
        """Takes a snapshot of the map."""
        self._version = version
        self._inbox.put(tiles)

    def _on_report(self, message: Any) -> None:
        if message.format == protocol.REPORT_FORMAT:
            self._inbox.put(bytes(message.compressed_data))

    def _run(self) -> None:
        lower_thread_priority()
        while True:
            with self._health.surviving("sending the compressed map"), suppress(queue.Empty):
                letter = self._inbox.get(timeout=BUSY_PERIOD if self._sender else IDLE_PERIOD)
                if letter is None:
                    return
                self._read(letter)
            with self._health.surviving("sending the compressed map"):
                self._follow_subscribers()
                self._send()

    def _read(self, letter: MapTiles | bytes) -> None:
        if isinstance(letter, MapTiles):
            if self._sender is None or self._sender.generation != letter.generation:
                self._sender = MapSender(letter.generation)
            self._sender.update(letter, time.monotonic())
            self._header = letter.header
        elif self._sender and isinstance(report := protocol.unpack(letter), protocol.Report):
            self._sender.hear(report)

    def _follow_subscribers(self) -> None:
        known, self._subscribers = self._subscribers, self._publisher.get_subscription_count()
        if not self._subscribers:
            self._sender, self._version = None, None
        elif self._sender and self._subscribers > known:
            self._sender.repeat_all()

    def _send(self) -> None:
        settings, bitrate = self._parameters.settings, self._link.bitrate()
        while self._sender and self._inbox.empty():
            data = self._sender.next_message(settings, bitrate, time.monotonic())
            if data is None:
                return
            publish(self._publisher, self._header, data, 0, protocol.MAP_FORMAT)
