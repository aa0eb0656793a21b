import itertools

import numpy as np

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io.compressed import COMPRESSED
from pcsimp_ros.io.messages import message_values, read_message
from pcsimp_ros.poses.buffer import ODOMETRY
from pcsimp_ros.ros.launcher import node_process
from support import require
from support.graph import stamps
from support.maps import gaps

require("point_cloud_interfaces")
ROUTE = simulator.driving(10)


def receiver(graph, log):
    return node_process({}, graph.remaps, log, "receive")


def is_equal(inbox, other):
    if not (inbox and other) or inbox[-1].header.frame_id != other[-1].header.frame_id:
        return False
    a, b = (read_message(messages[-1], 10**6).xyz for messages in (inbox, other))
    return len(a) == len(b) and (not len(a) or gaps(a, b).max() < 0.01)


def test_frames_come_back_as_plain_clouds(graph, tmp_path):
    graph.start(points=500)
    with (tmp_path / "receiver.log").open("w") as log, receiver(graph, log):
        reduced, received = graph.listen(), graph.listen("pcsimp_receiver/points")
        send, frame = graph.sender(), simulator.spinning_frame(ROUTE, 0, 16, 300)
        graph.until(lambda: send(message_values(frame)) or graph.stay_away(0.1) or received)
    assert is_equal(reduced, received)
    assert read_message(received[-1], 10**6).names == ("x", "y", "z", "intensity")
    assert received[-1].header == reduced[-1].header


def test_frames_are_answered_while_earlier_ones_wait_to_be_compressed(graph):
    graph.start(ratio=1.0, precision=1e-6, lossless=True)
    reduced, compressed = graph.listen(), graph.listen("pcsimp/points/compressed", COMPRESSED)
    send, steps = graph.sender(), itertools.count(1)
    noise = np.random.default_rng(0).random((20_000, 3), np.float32)

    def send_frames(count):
        for step in itertools.islice(steps, count):
            send(message_values(PointCloud.from_xyz(noise, header=Header(step, "lidar"))))
        return step

    graph.until(lambda: send_frames(1) and (graph.stay_away(0.2) or compressed))
    leads = []
    for _ in range(3):
        last = send_frames(8)

        def is_all_sent(last=last):
            leads.append(stamps(reduced)[-1] - stamps(compressed)[-1])
            return stamps(compressed)[-1] == last

        graph.until(is_all_sent)
    assert max(leads) >= 4
    assert stamps(compressed) == list(range(stamps(compressed)[0], last + 1))


def test_the_map_arrives_after_a_late_start_a_restart_and_a_reset(graph, tmp_path):
    from std_srvs.srv import Trigger

    graph.start(mode="map", pose_topic="odom", map_period=0.2, max_bitrate=2e6)
    poses, clouds = graph.sender("odom", ODOMETRY), graph.sender()
    own = graph.listen("pcsimp/map", latched=True)

    def drive(steps):
        for step in steps:
            poses(simulator.odometry(ROUTE, step / 10))
            clouds(message_values(simulator.spinning_frame(ROUTE, step / 10, 16, 300)))
        last = simulator.START + steps[-1] * 10**8
        graph.until(lambda: own and read_message(own[-1], 10**6).header.stamp == last)

    drive(range(5))
    with (tmp_path / "receiver.log").open("w") as log:
        for steps in range(5, 8), range(8, 11):
            with receiver(graph, log) as process:
                received = graph.listen("pcsimp_receiver/map", latched=True)
                graph.until(lambda received=received: is_equal(own, received))
                drive(steps)
                graph.until(lambda received=received: is_equal(own, received))
                if steps[-1] == 10:
                    graph.call("reset_map", Trigger)
                    graph.until(lambda received=received: received[-1].width == 0)
            assert process.returncode == 0
    assert "failed" not in graph.log + (tmp_path / "receiver.log").read_text()


def test_a_limited_link_gets_newer_maps_while_the_grid_rests(graph):
    slow_grid = {"grid_resolution": 0.005}
    graph.start(mode="map", pose_topic="odom", map_period=0.3, max_bitrate=2e6, **slow_grid)
    poses, clouds = graph.sender("odom", ODOMETRY), graph.sender()
    own = graph.listen("pcsimp/map", latched=True)
    pieces = graph.listen("pcsimp/map/compressed", COMPRESSED)
    steps = itertools.count()

    def has_link_a_map_of_its_own():
        seconds = next(steps) / 20
        poses(simulator.odometry(ROUTE, seconds))
        clouds(message_values(simulator.spinning_frame(ROUTE, seconds, 16, 100)))
        graph.stay_away(0.05)
        offered = {stamp for stamp in stamps(pieces) if own and stamp < stamps(own)[-1]}
        return offered - set(stamps(own))

    graph.until(has_link_a_map_of_its_own, 40)
