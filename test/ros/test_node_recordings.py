"""Livox messages and compressed clouds, live and from `pcsimp play`."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from support import bags, drivers, messages, require  # isort: skip
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.io.messages import CLOUD, read_message
from pcsimp_ros.pipeline import reduce
from pcsimp_ros.settings import Settings
from support.clouds import room

require("point_cloud_interfaces")
LIVOX = "livox_ros_driver2/msg/CustomMsg"
POINTS = drivers.livox_points(room(2000))


def test_livox_messages_are_reduced_live_and_a_damaged_one_is_dropped(graph):
    require("livox_ros_driver2")
    from livox_ros_driver2.msg import CustomMsg, CustomPoint
    from rclpy.serialization import serialize_message

    points = [CustomPoint(**dict(zip(POINTS.dtype.names, p, strict=True))) for p in POINTS.tolist()]
    data = serialize_message(CustomMsg(point_num=len(points), points=points))
    graph.start(points=200)
    inbox, send = graph.listen(), graph.sender(kind=LIVOX)
    send(data[:-100])
    send(data)
    graph.until(lambda: inbox)
    kept = read_message(inbox[0], 200)
    assert len(set(kept.records.tolist()) & set(POINTS.tolist())) == 200
    graph.until(lambda: "do not fit 2,000 Livox points" in graph.log)


def test_a_zstd_cloud_is_reduced_live_as_the_plain_one_is(graph):
    plain = messages.driver_cloud("ouster")
    graph.start(points=200)
    inbox, send = graph.listen(), graph.sender(kind=COMPRESSED)
    send(encode(COMPRESSED, drivers.compressed(plain, "zstd")))
    graph.until(lambda: inbox)
    expected = reduce(read_message(messages.plain(plain), 2000), Settings(points=200)).cloud
    assert bytes(inbox[0].data) == expected.record_bytes.tobytes()


@contextmanager
def playing(graph, bag, *flags):
    command = [sys.executable, "-m", "pcsimp_ros.cli.main", "play", bag, "--loop", *flags]
    with subprocess.Popen([*command, "--ros-args", "-r", f"__ns:={graph.namespace}"]) as player:
        try:
            yield
        finally:
            player.terminate()


def test_play_publishes_a_cut_of_a_compressed_bag_as_plain_clouds_too(graph, tmp_path, pcsimp):
    # compress leaves a malformed frame on the plain topic, which must not stand in for the rest.
    malformed = "points", CLOUD, messages.STAMP + 2 * 10**8, messages.cloud(room(9), width=10)
    source = bags.record(tmp_path / "a", [*bags.frames(5, "points"), malformed])
    pcsimp("compress", source, "-o", tmp_path / "b")
    with playing(graph, tmp_path / "b", "--start", "0.2", "--duration", "0.2"):
        plain, compressed = graph.listen("points"), graph.listen("points/compressed", COMPRESSED)
        graph.until(lambda: len(plain) > 3 and compressed)
    clouds = [read_message(message, 2000) for message in plain]
    assert {cloud.header.stamp - messages.STAMP for cloud in clouds} == {2 * 10**8, 3 * 10**8}
    assert all(len(cloud) == 2000 for cloud in clouds)


def test_play_keeps_livox_messages_only_where_their_package_is_installed(graph, tmp_path):
    require("livox_ros_driver2")
    topics = [Topic("installed", LIVOX), Topic("absent", "livox_ros_driver/msg/CustomMsg")]
    write_bag(tmp_path / "a", topics, [Message(t, 1, drivers.livox_cdr(POINTS)) for t in topics])
    with playing(graph, tmp_path / "a"):
        own, plain = graph.listen("installed", LIVOX), graph.listen("absent", CLOUD)
        graph.until(lambda: own and plain)
    assert own[0].points[-1].offset_time == POINTS["offset_time"][-1]
    assert np.array_equal(read_message(plain[0], 2000).records["x"], POINTS["x"])
