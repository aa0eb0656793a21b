"""What a program that subscribes late is given, as Nav2's map_saver is."""

import numpy as np

from pcsimp_ros.poses.transform import Transform
from support import grids, messages

TF, GRID = "tf2_msgs/TFMessage", "nav_msgs/OccupancyGrid"


def start_mapping(graph, **given):
    graph.start(mode="map", map_frame="start", map_period=0.1, refine_poses="off", **given)
    graph.sender("tf_static", TF, latched=True)(messages.transform("start", "lidar", 0, (0, 0, 0)))
    return graph.sender()


def view(mount, rays=grids.WIDE):
    origin = np.array([0, 0, 0.6])
    return mount.inv().apply(grids.seen(grids.ROOM, origin, mount.apply(rays)) - origin)


def test_a_late_subscriber_gets_the_present_map_first(graph):
    send = start_mapping(graph, keep_moving=True)
    maps = graph.listen("pcsimp/map", latched=True)
    xyz = view(grids.turn())
    widths = []
    for part in xyz[xyz[:, 0] < 0], xyz[xyz[:, 0] > 0]:
        count = len(maps)
        send(messages.cloud(part, stamp=messages.STAMP + count * 10**9))
        graph.until(lambda count=count: len(maps) > count)
        graph.stay_away(2)
        firsts = []
        for topic, kind in ("grid", GRID), ("map/local", "sensor_msgs/PointCloud2"):
            inbox = graph.listen(f"pcsimp/{topic}", kind, latched=True)
            graph.until(lambda inbox=inbox: inbox)
            firsts.append(inbox[0])
            graph.probe.destroy_subscription(graph.subscription)
        widths.append(round(firsts[0].info.width * firsts[0].info.resolution))
        assert firsts[1].width == maps[-1].width
    assert widths == [7, 13]


def test_a_leaning_map_has_a_level_grid_whose_frame_is_on_tf(graph):
    send = start_mapping(graph)
    inbox = graph.listen("pcsimp/grid", GRID, latched=True)
    links = graph.listen("tf_static", TF, latched=True)
    xyz = view(grids.turn(0, 30))
    send(messages.cloud(xyz))

    def level_links():
        return [t for m in links for t in m.transforms if t.child_frame_id == "start_level"]

    graph.until(lambda: inbox and level_links())
    link = level_links()[0]
    assert (link.header.frame_id, inbox[0].header.frame_id) == ("start", "start_level")
    shift, turn = link.transform.translation, link.transform.rotation
    pose = np.array([[shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]])
    heights = Transform.from_poses(pose).inverse().apply(xyz)[:, 2]
    assert np.allclose(np.percentile(heights, (1, 99)), (0, 2.8), atol=0.05)

    assert graph.set(grid_resolution=0.25).successful
    graph.until(lambda: inbox[-1].info.resolution == 0.25)
    assert len(level_links()) == 1
    assert graph.log.count("static_transform_publisher") == 1


def test_a_camera_without_tf_gets_a_warning_and_its_points_but_no_scan(graph):
    graph.start()
    scans = graph.listen("pcsimp/scan", "sensor_msgs/LaserScan")
    clouds, send = graph.listen(), graph.sender()

    def is_warned(status):
        send(messages.cloud([(0, 0, 2), (1, 0, 2)], frame_id="depth_optical_frame"))
        return "no level scan" in status["message"]

    graph.diagnosis(is_warned)
    assert clouds
    assert not scans


def test_a_leaning_lidars_scan_is_in_the_base_by_default(graph):
    graph.start()
    mount = grids.turn(0, 20)
    link = messages.transform("base_link", "lidar", 0, (0, 0, 0.6))
    rotation = dict(zip("xyzw", mount.as_quat().tolist(), strict=True))
    link["transforms"][0]["transform"]["rotation"] = rotation
    graph.sender("tf_static", TF, latched=True)(link)
    scans, send = graph.listen("pcsimp/scan", "sensor_msgs/LaserScan"), graph.sender()
    cloud = messages.cloud(view(mount))

    def is_level():
        send(cloud)
        return scans and scans[-1].header.frame_id == "base_link"

    graph.until(is_level)
    ahead = scans[-1].ranges[len(scans[-1].ranges) // 2]
    assert abs(ahead - 6) < 0.1
