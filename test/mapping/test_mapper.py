import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros import simplify
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.frames.waiting import MOST_WAITING_FRAMES
from pcsimp_ros.io.messages import read_message
from pcsimp_ros.kernels import CellSet
from pcsimp_ros.mapping.output import thinning
from pcsimp_ros.mapping.route.anchors import Anchors
from pcsimp_ros.mapping.store.columns import ATTRIBUTES, Measured
from pcsimp_ros.mapping.store.points import FINEST, PointStore
from pcsimp_ros.settings import Settings
from support.clouds import room
from support.messages import cloud, driver_cloud, plain, scan
from support.rig import Rig

S = 10**9


def test_a_padded_cloud_is_placed_with_its_intensity_and_without_a_trail_of_zeros():
    rig, given = Rig(map_frame="map"), driver_cloud("ouster")
    rig.tf("map", "lidar", 0, (10, 0, 0), np.pi / 2, static=True)
    rig.frame(given)
    frame, real = read_message(plain(given), 2000), np.arange(2000) % 4 > 0
    x, y, z = frame.xyz[real].T
    assert np.allclose(rig.map.xyz, np.stack([10 - y, x, z], axis=1), atol=1e-5)
    assert np.array_equal(
        rig.map.records["intensity"], frame.column("intensity")[real], equal_nan=True
    )


def test_colour_is_kept_bit_for_bit():
    rig, given = Rig(map_frame="lidar"), cloud(room(500), 20, "rgb@16:f4")
    rig.frame(given)
    assert rig.map.records["rgb"].tobytes() == given["data"].reshape(-1, 20)[:, 16:].tobytes()


def test_a_map_at_utm_coordinates_is_exact():
    rig, xyz, offset = Rig(map_frame="map", map_points=300), room().astype("f4"), (5e5, 4e6, 0)
    rig.tf("map", "lidar", 0, offset, static=True)
    rig.frame(cloud(xyz))
    assert len(rig.map.xyz) == 300
    assert cKDTree(xyz).query(rig.map.xyz - offset)[0].max() < 1e-6


def test_the_range_limits_are_about_the_sensor():
    rig = Rig(map_frame="map", min_range=1, max_range=3)
    rig.tf("map", "lidar", 0, (100, 0, 0), static=True)
    rig.frame(cloud([[0.5, 0, 0], [2, 0, 0], [4, 0, 0]]))
    assert rig.map.xyz.tolist() == [[102, 0, 0]]


def test_a_scan_is_placed_beam_by_beam_and_needs_no_pose_past_its_last_beam():
    rig = Rig(map_frame="map")
    rig.tf("map", "lidar", S)
    rig.frame(scan(np.full(541, 5), S, time_increment=2.0**-15))
    assert len(rig.front.waiting) == 1
    rig.tf("map", "lidar", S + round(540 * 2.0**-15 * S), (0, 0, 0.54))
    rig.front.advance(0.04)
    rig.front.advance()
    assert np.allclose(rig.map.xyz[:, 2], np.arange(541) / 1000, atol=1e-6)


def test_a_nodding_scanner_gives_a_flat_road():
    rig = Rig()
    for _, kind, time, values in simulator.recording("lms100", 0.8):
        if "Odometry" in kind:
            rig.poses.add_pose(plain(values))
        else:
            rig.frame(values, time / 1e9)
    rig.front.advance()
    xyz = rig.map.xyz
    road = xyz[np.abs(xyz[:, 1]) < 3]
    assert (len(road) > 3000, rig.drops) == (True, [])
    assert road[:, 2].std() < 0.006


def test_frames_without_a_pose_wait_in_a_bounded_queue_and_are_explained():
    rig = Rig(map_frame="map")
    for n in range(MOST_WAITING_FRAMES + 50):
        rig.add(read_message(plain(cloud([[1, 2, 3]], stamp=n)), 1), 0)
    rig.front.advance(0)
    assert (len(rig.front.waiting), len(rig.drops)) == (MOST_WAITING_FRAMES, 50)
    assert "the queue of frames that wait for poses is full" in rig.drops[-1]
    rig.front.advance(5)
    assert len(rig.front.waiting) == 0
    assert "no transform links 'lidar' to 'map'" in rig.drops[-1]


def test_the_densest_sensor_can_wait_the_whole_default_time_for_its_poses():
    points, rate = 128 * 2048, 20
    columns = {"intensity": np.zeros(points, np.float32)}
    times = np.zeros(points, np.int64)
    frame = PointCloud.from_xyz(np.ones((points, 3), np.float32), columns, times=times)
    rig, count = Rig(map_frame="map", deskew="off"), int(Settings().pose_wait * rate)
    for step in range(count):
        rig.add(frame, step / rate)
        rig.front.advance(step / rate)
    assert (len(rig.front.waiting), rig.drops) == (count, [])


def test_a_sensor_without_a_pose_does_not_hold_up_another():
    rig = Rig(map_frame="map")
    rig.frame(cloud(room(10), frame_id="lost"))
    rig.frame(cloud(room(10), frame_id="map"), 1)
    assert (rig.mapper.placed, len(rig.front.waiting)) == (1, 1)


def test_a_topic_that_lags_another_is_no_jump_in_time():
    rig = Rig(map_frame="odom")
    for second in range(10):
        rig.tf("odom", "lidar", second * S, (second, 0, 0))
        for topic, stamp in ("prompt", second), ("late", max(second - 3, 0)):
            rig.add(read_message(plain(cloud(room(9), stamp=stamp * S)), 9), second, topic)
        rig.front.advance(second)
    assert (rig.mapper.placed, rig.drops) == (20, [])


def test_a_looping_bag_keeps_the_map_and_resumes():
    rig, sizes = Rig(map_frame="odom", keep_moving=True, map_resolution=FINEST), []
    rig.tf("base", "lidar", 0, (0, 0, 1), static=True)
    for lap in range(2):
        for second in range(100, 131):
            rig.tf("odom", "base", second * S, (second, 0, 0))
            rig.frame(cloud(room(50), stamp=second * S), lap * 31 + second)
        rig.frame(cloud(room(50), stamp=131 * S), lap * 31 + 130.5)
        sizes.append(rig.figures.points)
    assert (sizes, rig.mapper.placed) == ([1550, 1550], 62)
    assert len(rig.drops) == 1
    assert "time jumped back" in rig.told[-1]


@pytest.mark.parametrize(
    ("links", "sensor", "chosen"),
    [
        ([("odom", "lidar"), ("map", "odom")], "lidar", "map"),
        ([("robot/odom", "lidar")], "lidar", "robot/odom"),
        ([("camera_init", "body")], "camera_init", "camera_init"),
        ([], "odom", "odom"),
        ([], "lidar", ""),
    ],
)
def test_the_frame_is_chosen_once_the_tree_has_formed(links, sensor, chosen):
    rig = Rig()
    rig.frame(cloud(room(10), stamp=S, frame_id=sensor))
    for link in links:
        rig.tf(*link, S)
        rig.front.advance(0.1)
    rig.front.advance()
    assert (rig.mapper.frame, rig.mapper.placed) == (chosen, bool(chosen))
    assert (chosen or "make it the map's frame") in (rig.told or rig.drops)[0]


@pytest.mark.parametrize(
    ("odom_clock", "chosen", "placed"), [(S, "odom", 1), (10**6 * S, "odom", 0)]
)
def test_links_on_another_clock_are_passed_over_but_never_taken_as_standing_still(
    odom_clock, chosen, placed
):
    rig = Rig()
    rig.tf("base", "lidar", 0, static=True)
    rig.tf("odom", "base", odom_clock)
    rig.tf("map", "odom", 10**6 * S)
    rig.frame(cloud(room(10), stamp=S))
    rig.front.advance()
    assert (rig.front.world.name, rig.mapper.placed) == (chosen, placed)
    assert all("time_offset" in why for why in rig.drops)


def test_odometry_that_starts_late_takes_over_the_frame():
    rig = Rig()
    rig.tf("base", "lidar", 0, static=True)
    rig.frame(cloud(room(10), stamp=S))
    rig.front.advance(1.5)
    assert rig.mapper.frame == "base"
    rig.tf("odom", "base", 8 * S, (99, 0, 0))
    rig.tf("odom", "base", 9 * S, (100, 0, 0))
    rig.frame(cloud(room(20), stamp=9 * S), 9)
    rig.front.advance(10.5)
    assert (rig.mapper.frame, len(rig.map.xyz)) == ("odom", 20)
    assert rig.map.xyz[:, 0].min() > 99
    assert (rig.mapper.placed, len(rig.drops)) == (1, 1)


def test_a_parked_robot_does_not_grow_the_map_but_still_sees_what_changes():
    rig, parked = Rig(map_frame=simulator.WORLD), simulator.driving(0)
    rig.drive(parked, np.arange(20) / 10, beams=16)
    before = rig.map.xyz
    rig.drive(parked, np.arange(20, 120) / 10, beams=16)
    assert len(rig.map.xyz) < 1.02 * len(before) < 1.1 * 16 * 1920
    assert (cKDTree(rig.map.xyz).query(before)[0] == 0).mean() > 0.995

    rig.frame(cloud([[3, 0, 0]], stamp=simulator.START + 119 * 10**8, frame_id=simulator.FRAME), 12)
    rig.mapper.settings = rig.mapper.settings.changed(keep_moving=True)
    assert rig.map.xyz[-1, 2] == np.float32(1.8)
    rig.mapper.reset()
    rig.drive(parked, [12.0], beams=16)
    assert rig.figures.points > 0.9 * len(before)


def test_a_parked_robot_does_not_wear_down_a_full_map():
    rig, route = Rig(map_frame=simulator.WORLD, map_points=10_000), simulator.driving(10)
    rig.drive(route, range(10), beams=16)
    rig.drive(lambda _: route(9), range(10, 15), beams=16)  # These fill in distant walls.
    start = (rig.map.xyz[:, 0] < 50).sum()
    rig.drive(lambda _: route(9), range(15, 115), beams=16)
    assert (rig.map.xyz[:, 0] < 50).sum() == pytest.approx(start, rel=0.02)


def test_a_long_drive_fills_the_budget_and_keeps_its_start():
    rig = Rig(map_frame=simulator.WORLD, map_points=20_000)
    rig.drive(simulator.driving(10), range(50), beams=32, columns=900)
    x = rig.map.xyz[:, 0]
    assert len(x) == 20_000
    start, end = ((np.abs(x - middle) < 40).sum() for middle in (80, 440))
    assert start == pytest.approx(end, rel=0.2)


def test_thinning_in_parts_is_exact_and_about_as_good_as_at_once():
    xyz, settings = room(60_000), Settings(map_points=12_001)
    in_parts = thinning.thin(xyz, np.ones(60_000, "f4"), 0, settings)
    at_once = simplify(xyz, points=12_001).indices
    assert len(set(in_parts)) == 12_001
    means = [cKDTree(xyz[rows]).query(xyz)[0].mean() for rows in (at_once, in_parts)]
    assert means[1] < 1.03 * means[0]


def test_the_version_rises_when_only_the_hits_change():
    rig = Rig(map_frame="odom", keep_moving=True)
    versions = []
    for second, x in enumerate([0, 1, 0], start=1):
        rig.tf("odom", "lidar", second * S, (x, 0, 0))
        rig.frame(cloud(room(50), stamp=second * S))
        versions.append((rig.mapper.version, rig.figures.points))
    assert versions == [(1, 50), (2, 100), (3, 100)]


@pytest.mark.parametrize("far", [9e3, 1e7, 1e14])
def test_one_wild_point_costs_one_point(far):
    rig = Rig(map_frame="lidar")
    rig.frame(cloud([*room(100), [far, 0, 0]]))
    assert (len(rig.map.xyz), rig.map.xyz.dtype) == (100, np.float32)


def test_every_frame_that_is_left_out_is_counted():
    rig = Rig(map_frame="lidar", max_range=5)
    for xyz in [], [[np.nan, 0, 0]], [[9, 0, 0]], [[1, 0, 0]]:
        rig.frame(cloud(xyz))
    assert (rig.mapper.placed, len(rig.drops)) == (1, 3)


def test_coarsening_equals_having_used_the_coarse_grid_all_along():
    xyz, store = room(200_000), PointStore(5000, FINEST, Anchors())
    for part in np.split(np.arange(len(xyz)), 40):
        measured = Measured(xyz[part], np.rec.fromarrays([part, part], ATTRIBUTES), 1, 0)
        store.add(measured, lambda: store.make_room(np.zeros(store.size, bool)))
        assert 1500 <= store.size <= 5000
    direct = CellSet(FINEST, store.coarseness, 5000).visit(xyz, claim=True)
    _, first, counts = np.unique(direct, return_index=True, return_counts=True)
    kept, extra, hits = store.points.xyz, store.points.attributes, store.points.hits
    assert np.array_equal(kept, xyz[first])
    assert np.array_equal(extra["intensity"], first)
    assert np.array_equal(hits, counts)
