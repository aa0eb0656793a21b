"""The node de-skews, cleans, refines and follows SLAM exactly as `pcsimp map` does."""

from support.graph import Graph  # noqa: F401, isort: skip
import numpy as np
import pytest
from std_srvs.srv import Trigger

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io import files
from support import bags, drives, robots

SECONDS = 3


@pytest.mark.parametrize("follows_slam", [False, True])
def test_the_live_map_equals_the_offline_one(graph, tmp_path, pcsimp, follows_slam):
    times = robots.ticks(0, SECONDS)
    clouds = [drives.sweep(t, traffic=simulator.traffic_at(t), is_rolling=True) for t in times]
    paths = [drives.path(drives.ROUTE, SECONDS + 0.5)] * follows_slam
    poses = drives.odometry(drives.DRIFTING, SECONDS)
    entries = drives.in_order(poses, drives.frames(clouds), paths)
    topic = "path" * follows_slam
    graph.start(mode="map", pose_topic="odom", trajectory_topic=topic)
    graph.play(entries, 1)
    status = graph.diagnosis(lambda s: s["map frames"] == str(len(times)))
    status = graph.diagnosis(lambda s: float(s["pose correction (m)"]) > 0.3)
    assert int(status["map points removed"]) > 0
    assert float(status["map agreement (%)"]) > 90
    assert graph.call("save_map", Trigger).success
    live = files.read(graph.folder / "map.pcd").xyz

    bag, output = bags.record(tmp_path / "bag", entries), tmp_path / "offline.pcd"
    assert pcsimp("map", bag, "-o", output, "--trajectory-topic", topic)[0] == 0
    assert np.array_equal(live, files.read(output).xyz)
    assert drives.off(live) < 0.03


def test_an_unusable_path_is_warned_of_and_tf_is_followed(graph):
    topic, kind, time, values = robots.path(robots.base_pose, 2)
    values["poses"] = [pose | {"header": values["header"]} for pose in values["poses"]]
    graph.start(mode="map", trajectory_topic="path")
    graph.play(drives.in_order(robots.recording("late SLAM"), [(topic, kind, time, values)]), 2)
    graph.diagnosis(lambda s: s["map frames"] == "31" and "no stamps of their own" in s["message"])
    assert graph.call("save_map", Trigger).success
    robots.assert_true(files.read(graph.folder / "map.pcd").xyz)


def test_a_resumed_map_with_no_frame_name_is_published(graph):
    files.write(graph.folder / "map.pcd", PointCloud.from_xyz(robots.view(0.0)))
    graph.start(mode="map", resume=True)
    maps = graph.listen("pcsimp/map", latched=True)
    graph.until(lambda: maps)
    assert (maps[0].width, maps[0].header.frame_id) == (len(robots.view(0.0)), "map")


def test_save_map_answers_when_the_state_cannot_be_taken(graph, tmp_path, monkeypatch):
    fault = "from pcsimp_ros.mapping.mapper import Mapper\nMapper.state = lambda _: bytes(1 << 60)"
    (tmp_path / "sitecustomize.py").write_text(fault)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    graph.start(mode="map")
    reply = graph.call("save_map", Trigger)
    assert (reply.success, "MemoryError" in reply.message) == (False, True)
