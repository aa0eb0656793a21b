"""A bad day, over real DDS."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from support.graph import BOTH_INPUTS, stamps  # isort: skip

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.messages import SCAN
from pcsimp_ros.poses.buffer import TF
from pcsimp_ros.ros.workarounds import middleware
from pcsimp_ros.ros.workarounds.blocking_publish import WINDOW, needs_window
from support.clouds import room, street
from support.messages import cloud, scan, transform

SMALL = room(500)


def test_bad_messages_are_dropped_with_one_log_line_and_the_node_lives_on(graph):
    graph.start(max_message_points=1000, remaps=BOTH_INPUTS)
    send, send_scan, inbox = graph.sender(), graph.sender("scan", SCAN), graph.listen()
    for _ in range(5):
        send(cloud(SMALL, data=np.zeros(5999, "u1")))
    graph.until(lambda: "dropped a message" in graph.log)
    send(cloud(room(1001)))
    send(b"\0\1\0\0 these bytes are no PointCloud2")
    send_scan(scan([1, 2], angle_min=float("nan")))
    send(cloud(SMALL))
    graph.until(lambda: inbox)
    status = graph.diagnosis(lambda s: s["dropped: malformed"] == "7")
    assert (len(inbox), status["frames out"]) == (1, "1")
    assert graph.log.count("dropped a message") == 1
    assert "5,999 bytes of data do not fit" in graph.log


def test_a_late_driver_that_restarts_with_another_qos_layout_and_frame(graph):
    graph.start()
    assert (
        "start the driver" in graph.diagnosis(lambda s: "no publisher" in s["message"])["message"]
    )
    inboxes = [graph.listen(reliable=reliable) for reliable in (True, False)]
    for life, reliable in enumerate([False, True, False, True]):
        send = graph.sender(reliable=reliable)

        def offered(reliable=reliable):
            found = graph.probe.get_subscriptions_info_by_topic(f"{graph.namespace}/points")
            return [s.qos_profile.reliability.name == "RELIABLE" for s in found] == [reliable]

        graph.until(offered)
        graph.wait_until_known()
        send(cloud(SMALL, 12 + 4 * life, frame_id=f"lidar{life}"))
        graph.until(lambda life=life: all(len(inbox) > life for inbox in inboxes))
        send.close()
    for inbox in inboxes:
        found = [(m.header.frame_id, m.point_step) for m in inbox]
        assert found == [(f"lidar{n}", 12 + 4 * n) for n in range(4)]


def test_two_publishers_of_different_reliability(graph):
    graph.start()
    senders = {"rear": graph.sender(reliable=False), "front": graph.sender()}
    inbox = graph.listen()
    for n in range(10):
        for name, send in senders.items():
            send(cloud(SMALL, stamp=n, frame_id=name))
        graph.until(lambda n=n: len(inbox) == 2 * (n + 1))
    assert sorted(m.header.frame_id for m in inbox) == ["front"] * 10 + ["rear"] * 10


def test_a_silent_publisher_is_diagnosed(graph):
    graph.start()
    graph.sender()
    assert graph.diagnosis(lambda s: "a publisher but no data" in s["message"])["level"] == b"\1"
    assert graph.diagnosis(bool)["name"] == "pcsimp: status"


@contextmanager
def other_subscriber(graph):
    code = f"""
import rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("slow")
node.create_subscription(sensor_msgs.msg.PointCloud2, "{graph.namespace}/pcsimp/points", id, 1)
rclpy.spin(node)
"""
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            graph.until(
                lambda: graph.probe.count_subscribers(f"{graph.namespace}/pcsimp/points") == 2
            )
            graph.wait_until_known()
            yield process
        finally:
            process.kill()


def test_a_frozen_then_killed_subscriber_holds_up_no_other(graph):
    graph.start(ratio=0.5)
    send, inbox = graph.sender(), graph.listen()
    with other_subscriber(graph) as slow:
        for n in range(45):
            if n in (3, 25):
                slow.send_signal(signal.SIGSTOP if n == 3 else signal.SIGKILL)
            send(cloud(room(20000), stamp=n))
            # Not in lockstep: Fast DDS may need a further message to free the frozen one's.
            graph.until(lambda n=n: len(inbox) > n - 5)
            graph.stay_away(0.05)  # The sensor runs at 20 Hz.
    assert stamps(inbox)[:40] == list(range(40))


def test_lossless_waits_for_a_subscriber_that_is_as_far_behind_as_dds_allows(graph):
    graph.start(lossless=True)
    send, inbox, values = graph.sender(), graph.listen(), cloud(SMALL[:3])
    count = 100 + (WINDOW if needs_window() else 5000)
    with other_subscriber(graph) as slow:
        slow.send_signal(signal.SIGSTOP)
        for n in range(count):
            send(values | {"header": Header(n, "lidar").values()})
            if n % 100 == 0:
                graph.until(lambda n=n: len(inbox) > n - 200)
        graph.until(lambda: "has stalled" in graph.log or len(inbox) == count)
        slow.send_signal(signal.SIGCONT)
        graph.until(lambda: len(inbox) == count, 40)
    assert stamps(inbox) == list(range(count))


def test_overload_takes_the_newest_frame_and_counts_the_rest(graph):
    # Cyclone DDS cannot send frames faster than the default method reduces them.
    graph.start(threads=1, method="paper", partition="density")
    send, inbox, values = graph.sender(), graph.listen(), cloud(street())
    send(values | {"header": Header(0, "lidar").values()})
    each = float(graph.diagnosis(lambda s: s["frames out"] == "1")["processing time (ms)"]) / 1e3
    count = 1
    while "overload" not in graph.log and count < 3000:
        send(values | {"header": Header(count, "lidar").values()})
        graph.stay_away(each / 10)  # The frames come at ten times the rate that it can take.
        count += 1
    graph.until(lambda: stamps(inbox)[-1] == count - 1)
    graph.diagnosis(bool)  # Losses in transport are counted by the next report.
    status = graph.diagnosis(lambda s: s["frames out"] == str(len(inbox)))
    assert stamps(inbox) == sorted(stamps(inbox))
    assert int(status["dropped: overload"]) == int(status["frames in"]) - len(inbox) > 0
    if middleware.is_fast_dds():  # Cyclone DDS gives no sequence numbers to count losses by.
        assert int(status["frames in"]) + int(status["dropped: transport"]) == count


def test_frames_that_were_held_up_and_come_at_once_are_all_answered(graph):
    graph.start(mode="both", map_frame="lidar")
    send, inbox, points = graph.sender(), graph.listen(), room(20000)
    graph.diagnosis(lambda _: True)  # Delays count only once the node has looked at the publisher.
    send(cloud(points, stamp=0))
    graph.until(lambda: inbox)
    graph.process.send_signal(signal.SIGSTOP)
    try:
        for n in range(1, 31):
            send(cloud(points, stamp=n))
        graph.stay_away(1.5)
    finally:
        graph.process.send_signal(signal.SIGCONT)
    graph.until(lambda: stamps(inbox)[-1] == 30)
    assert stamps(inbox) == list(range(31))
    graph.diagnosis(lambda s: s["map frames"] == "31")
    assert "held up" in graph.log


def test_every_frame_is_answered_beside_a_fast_clock_and_tf(graph):
    graph.start(use_sim_time=True, mode="both", map_frame="odom")
    send, inbox = graph.sender(), graph.listen()
    tick, send_tf = graph.sender("clock", "rosgraph_msgs/Clock"), graph.sender("tf", TF)
    for step in range(201):
        for millisecond in range(10):
            tick({"clock": Header((10 * step + millisecond) * 10**6, "").values()["stamp"]})
        send_tf(transform("odom", "lidar", step * 10**7, (step / 10_000, 0, 0)))
        if step % 10 == 5:
            send(cloud(SMALL, stamp=step * 10**7))
        graph.stay_away(0.005)
    status = graph.diagnosis(lambda s: s["map frames"] == s["frames out"] == "20")
    assert (len(inbox), status["message"]) == (20, "OK")


def test_maths_libraries_start_no_threads(graph, monkeypatch):
    from pathlib import Path

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    graph.start(threads=1, method="paper")
    send, inbox = graph.sender(), graph.listen()
    before = graph.threads()
    send(cloud(street()))
    graph.until(lambda: inbox)
    assert graph.threads() <= before
    assert Path(f"/proc/{graph.process.pid}/maps").read_text().count("sklearn")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_saves_the_map_and_exits_cleanly(graph, number):
    from pcsimp_ros.io import files

    graph.start(mode="both", map_frame="lidar")
    send, inbox = graph.sender(), graph.listen()
    send(cloud(SMALL))
    graph.until(lambda: inbox)
    graph.process.send_signal(number)
    assert graph.process.wait(20) == 0
    assert "Traceback" not in graph.log
    assert len(files.read(graph.folder / "map.pcd").records) == 500
