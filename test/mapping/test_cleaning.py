from dataclasses import replace

import numpy as np
import pytest

from pcsimp_ros import kernels
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.evaluation.scene import Solid
from pcsimp_ros.poses.transform import Transform
from support import drives, robots
from support.rig import Rig

PARKED = simulator.driving(0)


def drive(route, seconds, traffic, rig=None, change=lambda frame: frame):
    clouds = [change(drives.sweep(t, route, traffic=traffic(t))) for t in robots.ticks(0, seconds)]
    return (rig or Rig()).play(drives.odometry(route, seconds), drives.frames(clouds))


def check_that_only_the_traffic_has_gone(rig):
    kept = rig.map.xyz
    rig.mapper.settings = rig.mapper.settings.changed(keep_moving=True)
    everything = rig.map.xyz
    is_static = scene.distance_to_surfaces(everything) < 0.08
    assert drives.off(kept) * len(kept) < 0.1 * (~is_static).sum()
    assert drives.held(kept, everything[is_static]) > 0.998


@pytest.mark.parametrize("route", [drives.ROUTE, PARKED], ids=["driving", "parked"])
def test_traffic_goes_and_the_street_stays(route):
    check_that_only_the_traffic_has_gone(drive(route, 5, simulator.traffic_at))


@pytest.mark.parametrize(
    "crop", [{"crop_box": (-1.3, 1)}, {"crop_range": (0, 12)}, {"max_range": 12}], ids=str
)
def test_traffic_goes_although_what_lies_behind_it_is_cropped(crop):
    check_that_only_the_traffic_has_gone(drive(drives.ROUTE, 5, simulator.traffic_at, Rig(**crop)))


def test_a_hurried_map_takes_a_third_of_the_views_and_still_loses_most_traffic(monkeypatch):
    views, range_image = [], kernels.RangeImage
    monkeypatch.setattr(kernels, "RangeImage", lambda *a: views.append(a) or range_image(*a))
    rig = Rig()
    rig.mapper.is_hurried = True
    check_that_only_the_traffic_has_gone(drive(drives.ROUTE, 5, simulator.traffic_at, rig))
    assert len(views) == pytest.approx(rig.mapper.placed / 3, abs=1)


def test_thin_poles_a_fence_and_a_cable_stay():
    poles = [Solid(20 + 3 * n, -2.5, 0.015, 0.015, top=2.5, is_round=True) for n in range(8)]
    fence = [Solid(20 + 0.2 * n, 3.2, 0.02, 0.01, top=1.5) for n in range(50)]
    cable = [Solid(35, 3.3, 5, 0.01, top=1.02, bottom=1.0)]
    rig = drive(drives.ROUTE, 5, lambda _: poles + fence + cable)
    kept = rig.map.xyz
    rig.mapper.settings = rig.mapper.settings.changed(keep_moving=True)
    thin = rig.map.xyz[scene.distance_to_surfaces(rig.map.xyz) > 0.2]
    for part in thin[:, 1] < 0, (thin[:, 1] > 0) & (thin[:, 0] < 30):
        assert drives.held(kept, thin[part]) > 0.95


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_van_that_has_left_is_forgotten(is_resumed):
    def van(seconds):
        return [Solid(20, -2, 2.5, 1, top=2.2, bottom=0.4)] if seconds < 3 else []

    rig = drive(PARKED, 2.9, van)
    with_van = drives.off(rig.map.xyz)
    if is_resumed:
        saved, rig = rig.map, Rig()
        rig.mapper.resume(saved)
        drive(PARKED, 2, lambda _: [], rig)
    else:
        rig = drive(PARKED, 5, van)
    assert drives.off(rig.map.xyz) < 0.05 * with_van
    assert rig.figures.removed > 0


def test_a_van_that_arrives_and_stays_enters_the_map():
    van = [Solid(20, -2, 2.5, 1, top=2.2, bottom=0.4)]
    rig = drive(PARKED, 5, lambda seconds: van if seconds > 2 else [])
    seen = drives.seen(drives.sweep(5, PARKED, traffic=van), PARKED(0))
    assert drives.held(rig.map.xyz, seen[scene.distance_to_surfaces(seen) > 0.3]) > 0.99


def test_dust_and_the_trail_of_the_robots_own_body_go():
    rng = np.random.default_rng(0)

    def dirty(frame):
        xyz = frame.xyz.copy()
        xyz[rng.choice(len(xyz), 20)] *= rng.uniform(0.3, 0.7, (20, 1))
        body = rng.uniform((-1.2, -0.3, -0.6), (-1, 0.3, -0.5), (40, 3))
        return PointCloud.from_xyz(np.vstack([xyz, body]).astype("f4"), header=frame.header)

    kept, everything = (
        drive(drives.ROUTE, 4, lambda _: [], Rig(keep_moving=keeps), dirty).map.xyz
        for keeps in (False, True)
    )
    assert drives.off(kept) < 0.25 * drives.off(everything)


def planar(frame):
    level = np.abs(frame.xyz[:, 2]) < 1e-6
    return replace(frame, records=frame.records[level])


def test_a_planar_scanner_forgets_a_passer_by():
    route = simulator.driving(1, height=1.2)
    clouds = [
        planar(simulator.spinning_frame(route, t, 7, 720, traffic=[scene.person(18, t - 3)]))
        for t in robots.ticks(0, 6)
    ]
    kept, everything = (
        Rig(keep_moving=keeps).play(drives.odometry(route, 6), drives.frames(clouds)).map.xyz
        for keeps in (False, True)
    )
    assert drives.off(kept) < 0.25 * drives.off(everything)
    assert drives.held(kept, everything[scene.distance_to_surfaces(everything) < 0.08]) > 0.99


@pytest.mark.parametrize("second_frame", [simulator.FRAME, "other"])
def test_what_one_frame_does_not_cover_is_not_taken_to_be_gone(second_frame):
    entries = [robots.link(0, simulator.FRAME, "other", np.eye(4), "/tf_static")]
    for t in robots.ticks(0, 3):
        frame = drives.sweep(t, PARKED)
        left, right = (frame.take(np.flatnonzero(side * frame.xyz[:, 1] > 0)) for side in (1, -1))
        right = replace(right, header=right.header._replace(frame_id=second_frame))
        entries += drives.frames([left, right])
    rig = Rig().play(drives.odometry(PARKED, 3), entries)
    assert drives.held(rig.map.xyz, drives.seen(frame, PARKED(0))) > 0.998


def test_the_map_is_the_same_for_any_number_of_threads():
    one, three = (drive(drives.ROUTE, 2, simulator.traffic_at, Rig(threads=n)) for n in (1, 3))
    assert np.array_equal(one.map.records, three.map.records)


def test_a_state_stays_whole_while_the_store_is_moved():
    rig = drive(drives.ROUTE, 1, simulator.traffic_at)
    state, before = rig.mapper.state(), rig.map.xyz
    turn = Transform.from_poses(np.array([[5.0, 0, 0, 0, 0, 1, 1]]))
    rig.mapper.builder.correct(turn @ rig.mapper.builder.anchors.corrections)
    assert np.array_equal(state.snapshot(rig.mapper.settings).xyz, before)
    assert not np.array_equal(rig.map.xyz, before)


def test_a_van_that_stood_in_a_large_map_goes_wholly(monkeypatch):
    monkeypatch.setattr("pcsimp_ros.mapping.cleaning.votes.FEWEST_REVIEWED", 0)

    def there_and_back(seconds):
        return drives.ROUTE(min(seconds, 8 - seconds) if seconds < 8 else 0)

    van = [Solid(25, -3, 2.5, 1, top=2.2, bottom=0.4)]
    with_van = drives.off(drive(there_and_back, 4, lambda _: van).map.xyz)
    rig = drive(there_and_back, 8, lambda seconds: van if seconds < 4 else [])
    assert drives.off(rig.map.xyz) < 0.03 * with_van


def test_poses_that_disagree_a_little_make_no_hole_in_the_road():
    def bobbing(seconds):
        return drives.ROUTE(seconds) + np.array([0, 0, 0.15 * np.sin(3 * seconds), 0, 0, 0, 0])

    frames = drives.frames(drives.sweep(t) for t in robots.ticks(0, 4))
    rig = Rig(refine_poses="off").play(drives.odometry(bobbing, 4), frames)
    kept = rig.map.xyz
    rig.mapper.settings = rig.mapper.settings.changed(keep_moving=True)
    road = rig.map.xyz[rig.map.xyz[:, 2] < 0.3]
    assert len(kept) > 0.9 * len(rig.map.xyz)
    assert drives.held(kept, road) > 0.995


def test_a_pane_that_returns_few_rays_stays():
    rng, pane = np.random.default_rng(0), [Solid(25, -3, 2, 0.01, top=2)]

    def frame(t):
        clear, with_pane = (drives.sweep(t, route, traffic=each) for each in ([], pane))
        xyz = np.where(rng.random((len(clear), 1)) < 0.2, with_pane.xyz, clear.xyz)
        return PointCloud.from_xyz(xyz, header=clear.header)

    route = simulator.driving(4)
    rig = Rig().play(drives.odometry(route, 6), drives.frames(map(frame, robots.ticks(0, 6))))
    kept = rig.map.xyz
    rig.mapper.settings = rig.mapper.settings.changed(keep_moving=True)
    assert drives.held(kept, rig.map.xyz[scene.distance_to_surfaces(rig.map.xyz) > 0.3]) > 0.9
