"""The reader's way of taking messages on middleware other than Fast DDS."""

import support.graph  # noqa: F401  # isort: skip
from rclpy.serialization import serialize_message

from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.messages import fill, message_class
from pcsimp_ros.ros.workarounds import middleware
from pcsimp_ros.ros.workarounds.reader import Reader
from support.clouds import room
from support.messages import cloud


def test_a_message_that_ends_early_is_reported_and_not_passed_on(graph, monkeypatch):
    monkeypatch.setattr(middleware, "is_fast_dds", lambda: False)
    health, inbox = Health(graph.probe.get_logger()), []
    reader = Reader(graph.probe, health)
    graph.callback(qos.Input(reader, [CLOUD], "points", qos.profile(10), inbox.append).close)
    reader.start(graph)
    send, whole = graph.sender(), fill(message_class(CLOUD)(), cloud(room(50)))
    data = serialize_message(whole)
    for size in 24, len(data) // 2, len(data):
        send(data[:size])
    graph.until(lambda: inbox)
    assert inbox == [whole]
    assert "reading a message failed" in " ".join(health.report()[0])
