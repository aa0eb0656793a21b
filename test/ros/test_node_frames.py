"""Frames through the node, across two processes."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io.messages import CLOUD, MULTI_ECHO_SCAN, SCAN, message_values, read_message
from pcsimp_ros.ros.markers import MARKERS
from support import bags
from support.clouds import room, street
from support.graph import BOTH_INPUTS, stamps
from support.messages import DRIVERS, STAMP, cloud, driver_cloud, records, scan


def assert_reduced(given, out):
    """From the message's own bytes: count, header, layout and records."""
    source = read_message(given, 10**7)
    xyz = source.xyz
    valid = xyz[(np.abs(xyz) < 1e15).all(axis=1) & xyz.any(axis=1)]
    count = min(max(100, round(0.1 * len(valid))), len(np.unique(valid, axis=0)))
    kept = records(out.data, out.point_step)
    assert (out.height, out.width, len(set(kept)), out.is_dense) == (1, count, count, True)
    assert Header.of(out) == Header.of(given)
    assert read_message(out, 10**7).layout == source.layout
    assert set(kept) <= set(
        records(getattr(given, "data", source.records.tobytes()), out.point_step)
    )


@pytest.mark.parametrize(
    ("name", "topic", "target"),
    [
        ("sick_lms1xx_static.bag", "/sick_lms_1xx/scan", "scan"),
        ("sick_lms1xx_static.bag", "/cloud", "points"),
        ("ouster_os1_ros1_profile.mcap", "/os1_cloud_node/points", "points"),
    ],
)
def test_a_played_bag_gives_real_points_and_the_same_bytes_as_offline(
    graph, data, pcsimp, tmp_path, name, topic, target
):
    from pcsimp_ros.io.bags.reader import Bag

    path = data / "bags" / name
    with Bag(path) as bag:
        given = [message.decode() for message in bag.messages(bag.lidar_topics([topic]))]
    graph.start(lossless=True)
    inbox = graph.listen()
    play = [sys.executable, "-m", "pcsimp_ros.cli.main", "play", path, "--topic", topic, "--wait"]
    remap = ["--ros-args", "-r", f"{topic}:={graph.namespace}/{target}"]
    with subprocess.Popen([*play, "--rate", "4", *remap]) as player:
        graph.until(lambda: len(inbox) == len(given) and player.poll() == 0)

    assert pcsimp("simplify", path, "-o", tmp_path / "out", "--topic", topic)[0] == 0
    offline = bags.clouds(tmp_path / "out", f"{topic}/points" if target == "scan" else topic)
    for before, live, replayed in zip(given, inbox, offline, strict=True):
        assert_reduced(before, live)
        assert bytes(live.data) == replayed.data.tobytes()
        assert Header.of(live) == Header.of(replayed)


def test_a_subscriber_that_is_discovered_late_gets_the_start_of_a_replay(graph, tmp_path):
    path = bags.record(tmp_path / "bag", bags.frames(3, f"{graph.namespace}/cloud"))
    with subprocess.Popen(
        [sys.executable, "-m", "pcsimp_ros.cli.main", "play", path, "--wait"]
    ) as player:
        graph.listen("cloud")
        graph.stay_away(1.5)
        inbox = graph.listen("cloud")
        graph.until(lambda: len(inbox) == 3 and player.poll() == 0)
    assert stamps(inbox) == [STAMP + n * 10**8 for n in range(3)]


def test_six_kitti_frames(graph, kitti):
    from support.messages import plain

    graph.start(lossless=True)
    send, inbox = graph.sender(), graph.listen()
    frames = [PointCloud(t.records, Header(STAMP + n, "velodyne")) for n, t in enumerate(kitti)]
    for frame in frames:
        send(message_values(frame))
    graph.until(lambda: len(inbox) == 6)
    for frame, out in zip(frames, inbox, strict=True):
        assert_reduced(plain(message_values(frame)), out)


def test_every_driver_layout_on_one_topic_and_an_empty_scan(graph):
    from support.messages import plain

    graph.start(lossless=True, remaps=BOTH_INPUTS)
    send, send_scan, inbox = graph.sender(), graph.sender("scan", SCAN), graph.listen()
    given = [
        driver_cloud(name) | {"header": Header(n, name).values()} for n, name in enumerate(DRIVERS)
    ]
    for values in given:
        send(values)
    graph.until(lambda: len(inbox) == len(given))
    for values, out in zip(given, inbox, strict=True):
        assert_reduced(plain(values), out)
    send_scan(scan([]))
    graph.until(lambda: len(inbox) > len(given))
    assert (inbox[-1].width, stamps(inbox)[-1]) == (0, STAMP)


def test_a_hundred_large_frames_are_all_answered_in_order_when_lossless(graph):
    graph.start(lossless=True)
    send, inbox, values = graph.sender(), graph.listen(), cloud(street(), 16)
    for n in range(100):
        send(values | {"header": Header(n, "lidar").values()})
    graph.until(lambda: len(inbox) == 100, 60)
    assert stamps(inbox) == list(range(100))


def test_markers_show_the_frames_tree_under_its_header(graph):
    graph.start(cluster_labels=True, cluster_fields=True)
    send, clouds, arrays = graph.sender(), graph.listen(), graph.listen("pcsimp/clusters", MARKERS)
    send(cloud(room()))
    graph.until(lambda: clouds and arrays)
    markers = arrays[0].markers
    assert set(stamps(markers)) == {STAMP}
    centres = next(m for m in markers if m.ns == "centres").points
    labels = {int(m.text) for m in markers if m.ns == "labels"}
    assert labels == set(range(len(centres))) == set(read_message(clouds[0], 600).column("cluster"))


def test_the_player_loops_with_a_clock_and_ends_cleanly(graph, tmp_path):
    path = bags.record(tmp_path / "bag", bags.frames(3, f"{graph.namespace}/cloud"))
    play = [
        sys.executable,
        "-m",
        "pcsimp_ros.cli.main",
        "play",
        path,
        "--loop",
        "--clock",
        "--wait",
    ]
    with subprocess.Popen(
        [*play, "--ros-args", "-r", f"/clock:={graph.namespace}/clock"]
    ) as player:
        try:
            ticks, inbox = (
                graph.listen("clock", "rosgraph_msgs/Clock"),
                graph.listen("cloud", CLOUD),
            )
            graph.until(lambda: len(inbox) >= 6)
        finally:
            player.terminate()
    assert player.returncode == 0
    assert stamps(inbox[:6]) == [STAMP + n * 10**8 for n in (0, 1, 2)] * 2
    times = {tick.clock.sec * 10**9 + tick.clock.nanosec for tick in ticks}
    assert len(times) > 10
    assert STAMP <= min(times) <= max(times) <= STAMP + 2 * 10**8


@pytest.mark.parametrize(
    ("remaps", "taken"),
    [({"points": "lidar"}, "cloud"), ({"scan": "scan"}, "scan"), ({}, "cloud")],
    ids=["clouds named", "scans named", "neither named"],
)
def test_only_one_input_is_taken_unless_both_are_named(graph, remaps, taken):
    graph.start(remaps=remaps)
    inbox = graph.listen()
    send_cloud = graph.sender(remaps.get("points", "points"), is_heard=taken == "cloud")
    send_scan = graph.sender("scan", SCAN, is_heard="points" not in remaps)
    for n in range(1, 4):
        send_scan(scan([1, 2], frame_id="scan"))
        send_cloud(cloud(room(20), frame_id="cloud"))
        graph.until(lambda n=n: len(inbox) >= n)
    assert [message.header.frame_id for message in inbox] == [taken] * 3
    assert ("only the clouds are taken" in graph.log) == (not remaps)


def test_multi_echo_scans_are_taken_on_the_scan_input(graph):
    graph.start()
    inbox, send = graph.listen(), graph.sender("scan", MULTI_ECHO_SCAN)
    beams = [{"echoes": np.array([1, 3], "f4")}] * 5
    send(scan([]) | {"ranges": beams, "intensities": []})
    graph.until(lambda: inbox)
    assert inbox[0].width == 10


def test_a_lossless_sender_keeps_all_on_zenoh_which_drops_any_other(monkeypatch):
    from pcsimp_ros.ros.workarounds import blocking_publish, middleware

    for name, history in ("rmw_zenoh_cpp", "KEEP_ALL"), ("rmw_cyclonedds_cpp", "KEEP_LAST"):
        monkeypatch.setattr(middleware, "get_rmw_implementation_identifier", lambda n=name: n)
        assert blocking_publish.lossless_profile().history.name == history


def test_a_lossless_sender_waits_outside_rclpy_on_other_middleware(graph, monkeypatch):
    from pcsimp_ros.ros.messages import fill, message_class
    from pcsimp_ros.ros.workarounds import blocking_publish as lossless

    monkeypatch.setattr(lossless, "needs_window", lambda: True)
    graph.start()
    kind = message_class(CLOUD)
    publisher = graph.probe.create_publisher(kind, "points", lossless.lossless_profile())
    sender, message = lossless.Sender(publisher, lossless=True), fill(kind(), cloud(room(9)))
    graph.diagnosis(lambda s: sender.try_to_send(message) and s["frames in"] != "0")
    graph.process.send_signal(signal.SIGSTOP)
    try:
        accepted = sum(sender.try_to_send(message) for _ in range(3 * lossless.WINDOW))
    finally:
        graph.process.send_signal(signal.SIGCONT)
    assert accepted < 2 * lossless.WINDOW
    graph.until(lambda: sender.try_to_send(message))
