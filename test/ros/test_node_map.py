"""The map, with /tf over real DDS."""

from support.graph import stamps  # isort: skip
import numpy as np
import pytest
from lifecycle_msgs.srv import GetState
from std_srvs.srv import Trigger

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io import files
from pcsimp_ros.io.messages import CLOUD, read_message
from pcsimp_ros.poses.buffer import ODOMETRY, POSE, TF
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.health import Health
from pcsimp_ros.ros.markers import MARKERS
from pcsimp_ros.ros.workarounds.reader import Reader
from support.clouds import room
from support.messages import cloud, header, transform

S = 10**9


def points(message):
    return read_message(message, 10**6).xyz


def test_a_cloud_that_comes_before_its_tf_is_placed_at_its_own_stamp(graph):
    graph.start(mode="map", map_period=0.1)
    graph.sender("tf_static", TF, latched=True)(transform("/base", "/lidar", 0, (0, 0, 1)))
    send, send_tf = graph.sender(), graph.sender("tf", TF)
    send_tf(transform("odom", "base", 10 * S))
    send(cloud([[1, 2, 3]], stamp=11 * S))
    graph.diagnosis(lambda s: s["frames in"] == "1")
    send_tf(transform("odom", "base", 12 * S, (8, 0, 0)))
    early = graph.listen("pcsimp/map", latched=True)
    graph.until(lambda: early)

    maps = graph.listen("pcsimp/map", latched=True)  # a late subscriber
    trees = graph.listen("pcsimp/map_clusters", MARKERS, latched=True)
    graph.until(lambda: maps and trees)
    graph.diagnosis(bool)  # Many map periods pass before the next report.
    assert (len(maps), len(trees)) == (1, 1)
    assert (points(maps[0]).tolist(), maps[0].header.frame_id, stamps(maps)) == (
        [[5, 2, 4]],
        "odom",
        [11 * S],
    )


@pytest.mark.parametrize("kind", [ODOMETRY, POSE])
def test_poses_from_a_best_effort_topic(graph, kind):
    graph.start(mode="map", map_period=0.1, pose_topic="pose")
    send, maps = graph.sender(), graph.listen("pcsimp/map", latched=True)
    pose = {"position": {"x": 10.0}, "orientation": {"w": 1.0}}
    values = {"pose": pose} if kind == POSE else {"pose": {"pose": pose}, "child_frame_id": "lidar"}
    graph.sender("pose", kind, reliable=False)({"header": header(S, "map"), **values})
    send(cloud([[1, 2, 3]], stamp=S))
    graph.until(lambda: maps)
    assert points(maps[0]).tolist() == [[11, 2, 3]]


def test_a_missing_transform_is_counted_and_explained_while_frames_still_flow(graph):
    graph.start(mode="both", map_frame="map", pose_wait=0.1)
    send, inbox = graph.sender(), graph.listen()
    send_static = graph.sender("tf_static", TF, latched=True)
    send_static(transform("base", "lidar", 0))
    graph.diagnosis(bool)  # The node reads what has come before it reports.
    send(cloud(room(200)))
    status = graph.diagnosis(lambda s: s["dropped: no pose"] == "1")
    assert "no transform links 'base' to 'map'" in status["message"]
    assert len(inbox) == 1


def test_output_resumes_after_a_bag_loops(graph):
    graph.start(mode="map", map_frame="odom", map_period=0.1)
    graph.sender("tf_static", TF, latched=True)(transform("base", "lidar", 0, (0, 0, 1)))
    send, send_tf = graph.sender(), graph.sender("tf", TF)
    maps = graph.listen("pcsimp/map", latched=True)
    for n, second in enumerate([100, 130, 100, 130], start=1):
        send_tf(transform("odom", "base", second * S, (10 * n, 0, 0)))
        graph.diagnosis(bool)  # The node reads what has come before it reports.
        send(cloud([[0, 1, 0]], stamp=second * S))
        graph.until(lambda n=n: maps and maps[-1].width == n)
    assert points(maps[-1]).tolist() == [[10 * n, 1, 1] for n in range(1, 5)]


def test_save_reset_and_autosave(graph):
    graph.start(mode="map", map_frame="lidar", map_points=300, map_period=0.1, autosave_period=0)
    send, maps = graph.sender(), graph.listen("pcsimp/map", latched=True)
    assert "empty" in graph.call("save_map", Trigger).message
    send(cloud(room(2000)))
    graph.until(lambda: maps)
    answer = graph.call("save_map", Trigger)
    assert (answer.success, answer.message) == (
        True,
        f"saved 300 points to {graph.folder / 'map.pcd'}",
    )

    assert graph.call("reset_map", Trigger).success
    graph.until(lambda: maps[-1].width == 0)
    assert graph.set(autosave_period=0.2).successful
    send(cloud(room(50)))
    graph.until(lambda: (graph.folder / "map-2.pcd").exists())
    assert np.array_equal(files.read(graph.folder / "map.pcd").xyz, points(maps[0]))
    assert len(files.read(graph.folder / "map-2.pcd").records) == 50


def test_a_resumed_map_is_published_and_a_failed_save_leaves_it_whole(graph, monkeypatch):
    import resource

    from pcsimp_ros.cloud.point_cloud import PointCloud

    path = graph.folder / "map.pcd"
    files.write(path, PointCloud.from_xyz(room(100), header=Header(0, "lidar")))
    saved = path.read_bytes()
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # The limit below would cut .pyc files too.
    graph.start(mode="map", resume=True, map_period=0.1)
    send, maps = graph.sender(), graph.listen("pcsimp/map", latched=True)
    graph.until(lambda: maps)
    assert maps[0].width == 100
    send(cloud(room(20000, seed=1)))
    graph.until(lambda: maps[-1].width > 15000)
    resource.prlimit(graph.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))  # a full disk
    answer = graph.call("save_map", Trigger)
    assert not answer.success
    assert "File too large" in answer.message
    assert path.read_bytes() == saved


def start_and_lose_the_disk(graph):
    """Returns a function that brings it back."""
    disk = graph.folder / "disk"
    disk.write_text("a file where the folder should be")
    graph.start(mode="map", map_frame="lidar", map_period=0.1, map_file=str(disk / "map.pcd"))
    send, maps = graph.sender(), graph.listen("pcsimp/map", latched=True)
    send(cloud(room(300)))
    graph.until(lambda: maps)
    return disk.unlink


def test_cleanup_fails_and_keeps_a_map_that_it_cannot_save(graph):
    mend = start_and_lose_the_disk(graph)
    assert graph.transition("deactivate")
    assert not graph.transition("cleanup")
    mend()
    assert graph.transition("cleanup")
    assert len(files.read(graph.folder / "disk/map.pcd").records) == 300


def test_a_map_that_cannot_be_saved_at_exit_is_rescued_and_the_exit_says_so(graph):
    start_and_lose_the_disk(graph)
    assert not graph.call("save_map", Trigger).success
    graph.process.terminate()
    assert graph.process.wait(20) == 1
    assert any("ERROR" in line and "not saved" in line for line in graph.log.splitlines())
    assert len(files.read(graph.folder / "home/pcsimp_rescued_map.pcd").records) == 300


@pytest.mark.parametrize("ending", ["cleanup", "signal"])
def test_a_save_under_way_is_answered_when_the_node_stops(graph, ending):
    graph.start(mode="map", map_frame="lidar", map_points=100_000, map_period=1000, threads=1)
    send = graph.sender()
    graph.call("save_map", Trigger), graph.call("get_state", GetState)  # connects the clients
    send(cloud(room(500_000) * 10))
    graph.diagnosis(lambda s: s["map frames"] == "1")
    assert graph.transition("deactivate")
    answer = graph.request("save_map", Trigger)
    graph.call("get_state", GetState)  # by its reply, the save has been taken up
    if ending == "cleanup":
        assert graph.transition("cleanup")
    else:
        graph.process.terminate()
    graph.until(lambda: answer.done())
    assert answer.result().success
    assert "ERROR" not in graph.log
    client = graph.probe.create_client(Trigger, "pcsimp/save_map")
    graph.until(lambda: not client.service_is_ready())


def test_a_lossless_map_takes_a_whole_recording_that_comes_at_once(graph):
    frames, poses_a_frame = 900, 4
    graph.start(mode="map", map_frame="odom", lossless=True, keep_moving=True, refine_poses="off")
    send, send_tf = graph.sender(), graph.sender("tf", TF)
    for step in range(frames * poses_a_frame + 1):
        stamp = S + step * S // 100
        send_tf(transform("odom", "lidar", stamp, (step / 100, 0, 0)))
        if step % poses_a_frame == 1:
            send(cloud(room(200), stamp=stamp))
    status = graph.diagnosis(lambda s: int(s["map frames"]) + int(s["dropped: no pose"]) == frames)
    assert status["dropped: no pose"] == "0"


def test_frames_without_room_stay_with_dds_while_poses_are_read(graph):
    frames, poses, has_room = [], [], False
    reader = Reader(graph.probe, Health(graph.probe.get_logger()))
    qos.Input(reader, [CLOUD], "points", qos.profile(10), frames.append, has_room=lambda: has_room)
    qos.Input(reader, [TF], "tf", qos.profile(10), poses.append)
    reader.start(graph)
    send, send_tf = graph.sender(), graph.sender("tf", TF)
    for stamp in range(5):
        send(cloud([[1, 2, 3]], stamp=stamp))
        send_tf(transform("odom", "lidar", stamp))
    graph.until(lambda: len(poses) == 5)
    assert frames == []
    has_room = True
    graph.until(lambda: len(frames) == 5)
    assert stamps(frames) == list(range(5))


def test_the_local_view_of_each_new_map_lies_about_the_origin(graph):
    graph.start(mode="map", map_frame="utm", map_period=0.1)
    send, send_tf = graph.sender(), graph.sender("tf", TF)
    views = graph.listen("pcsimp/map/local", latched=True)
    for stamp, place in (S, (456_700, 5_430_800, 115)), (9 * S, (470_300, 5_400_400, 620)):
        send_tf(transform("utm", "lidar", stamp, place))
        send(cloud([[1.25, 2.25, 0.25], [2.25, 3.25, 0.25], [3.25, 4.25, 0.25]], stamp=stamp))
        graph.until(lambda stamp=stamp: stamp in stamps(views) and views[-1].width)
        assert points(views[-1]).tolist() == [
            [-0.75, -0.75, 0.25],
            [0.25, 0.25, 0.25],
            [1.25, 1.25, 0.25],
        ]
        assert graph.call("reset_map", Trigger).success
