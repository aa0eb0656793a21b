from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.io.messages import SCAN, message_values, read_message
from pcsimp_ros.poses.buffer import ODOMETRY, TF
from support import messages
from support.clouds import room
from support.maps import gaps

CONFIG = Path(__file__).parents[2] / "config"
ROUTE = simulator.driving(15)


def preset(name):
    return YAML(typ="safe").load(CONFIG / f"{name}.yaml")["/**"]["ros__parameters"]


def mount(graph, *children, xyz=(0, 0, 0)):
    transforms = [messages.transform("base_link", c, 0, xyz)["transforms"][0] for c in children]
    graph.sender("tf_static", TF, latched=True)({"transforms": transforms})


def points_of(message):
    return read_message(message, 10**6).xyz


def test_the_pcl_ros_preset_waits_for_tf_filters_and_may_leave_nothing(graph):
    graph.start(**preset("pcl_ros"), pose_wait=0.3, leaf_size=0.1)
    inbox, send = graph.listen(), graph.sender()
    send(messages.cloud(room(2000)))
    status = graph.diagnosis(lambda status: status["dropped: no pose"] == "1")
    assert "no transform links 'lidar' to 'base_link'" in status["message"]
    assert "leaf_size is ignored" in graph.log

    assert graph.set(pose_wait=5.0).successful
    mount(graph, "lidar", xyz=(0, 0, 1))
    y, z = np.meshgrid(np.arange(-2, 2, 0.02), np.arange(-2, 2, 0.02))
    wall = np.stack([np.full(y.size, 5), y.ravel(), z.ravel()], 1)
    send(messages.cloud(np.vstack([wall, wall * 0.05 - (0, 0, 0.5), [(3, 0, 0)]])))
    send(messages.cloud(wall + np.array([0, 0, 50])))
    graph.until(lambda: len(inbox) == 2)
    kept = points_of(inbox[0])
    assert [(m.header.frame_id, m.width > 0) for m in inbox] == [
        ("base_link", n) for n in (True, False)
    ]
    assert (kept[:, 0] == 5).all()
    assert 0.1 <= kept[:, 2].min() < kept[:, 2].max() <= 2
    assert gaps(wall[np.abs(wall[:, 2]) < 0.85] + (0, 0, 1), kept).max() <= 0.17
    graph.diagnosis(lambda status: "gap reached (m)" in status)


def test_the_laser_filters_preset_gives_a_scan(graph):
    graph.start(**preset("laser_filters"))
    scans, send = graph.listen("pcsimp/scan", SCAN), graph.sender("scan", SCAN)
    mount(graph, "lidar")
    send(messages.scan([0.17] * 5 + [np.inf] + [2] * 20 + [3.5] + [5] * 20 + [15] * 5))
    graph.until(lambda: scans)
    ranges = np.array(scans[0].ranges)
    assert np.flatnonzero(np.isnan(ranges)).tolist() == [0, 1, 2, 3, 4, 26, 27, 47, 48, 49, 50, 51]
    assert (ranges[5], ranges[6], ranges[30]) == (np.inf, 2, 5)


def test_the_autoware_preset_merges_de_skewed_sensors_and_outlasts_one(graph):
    graph.start(**preset("autoware") | {"points": 2000}, pose_topic="odom")
    inbox, poses = graph.listen(), graph.sender("odom", ODOMETRY)
    senders = {name: graph.sender(f"{name}/pointcloud_raw_ex") for name in ("top", "rear")}
    mount(graph, *senders)
    for step in range(45, 70):
        poses(simulator.odometry(ROUTE, step / 50) | {"child_frame_id": "base_link"})
    graph.stay_away(0.6)
    for seconds, names in (1.0, ["top", "rear"]), (1.1, ["top"]):
        frame = simulator.spinning_frame(ROUTE, seconds, 32, 480, is_rolling=True)
        for name in names:
            half = frame.take(np.flatnonzero((frame.xyz[:, 0] > 0) == (name == "top")))
            senders[name](
                message_values(half) | {"header": half.header._replace(frame_id=name).values()}
            )
        graph.until(lambda names=names: len(inbox) == 3 - len(names))
    both, one = map(points_of, inbox)
    assert (len(both), len(one)) == (2000, 2000)
    assert both[:, 0].min() < -10 < -1 < one[:, 0].min()
    in_world = simulator.Transform.from_poses(ROUTE(1)[None]).apply(both)
    assert np.mean(scene.distance_to_surfaces(in_world) > 0.1) < 0.02


@pytest.mark.parametrize("offset", [0, 5e6])
def test_each_sensor_has_its_own_output_and_all_feed_the_map_and_its_grid(graph, offset):
    topics = {"points_topics": ["a"], "scan_topics": ["b"]}
    graph.start(mode="both", map_frame="utm", map_period=0.1, crop_range=[0.0, 4.0], **topics)
    outputs = [graph.listen(f"pcsimp/points{graph.namespace}/{name}") for name in "ab"]
    grids = graph.listen("pcsimp/grid", "nav_msgs/OccupancyGrid", latched=True)
    local = graph.listen("pcsimp/map/local", latched=True)
    graph.sender("tf_static", TF, latched=True)(
        messages.transform("utm", "lidar", 0, (offset, 0, 0))
    )
    graph.sender("a")(messages.cloud([(3.01, 0.01, 0.1), (9, 0, 0)]))
    graph.sender("b", SCAN)(messages.scan(np.full(541, 3.0)))
    graph.until(lambda: all(outputs) and local and local[-1].width > 400 and grids)
    graph.until(lambda: np.count_nonzero(np.array(grids[-1].data) == 100) > 200)
    assert [inbox[0].width for inbox in outputs] == [1, 100]
    far_frame = f"{graph.namespace[1:]}/utm_local"
    assert local[-1].header.frame_id == (far_frame if offset else "utm")
    assert np.ptp(points_of(local[-1])[:, 1]) == pytest.approx(6, abs=0.01)
    assert np.abs(points_of(local[-1])).max() < 6.04
    info = grids[-1].info
    cells = np.reshape(grids[-1].data, (info.height, info.width))

    def at(x, y):
        corner = info.origin.position
        return cells[int((y - corner.y) / 0.05), int((x + offset - corner.x) / 0.05)]

    assert (at(1, 1), at(-2, 0.1), at(3.01, 0.01)) == (0, -1, 100)


def test_a_listed_sensor_that_is_missing_or_stays_skewed_is_warned_of(graph):
    graph.start(points_topics=["a", "b"], deskew=True)
    send = graph.sender("a")

    def has_both_warnings(status):
        send(messages.cloud(room(50)))
        return (
            f"no publisher on {graph.namespace}/b:" in status["message"]
            and "a is not de-skewed" in status["message"]
        )

    graph.diagnosis(has_both_warnings)
