"""Refining odometry, and following SLAM."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.linalg import inv

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.mapping.output.saving import MapFile
from pcsimp_ros.mapping.route import anchors
from pcsimp_ros.mapping.route.tracker import Tracker
from pcsimp_ros.poses.transform import Transform
from support import drives, robots
from support.drives import DRIFTING, ROUTE
from support.rig import Rig

SECONDS = 4


@cache
def frames():
    return drives.frames(drives.sweep(t) for t in robots.ticks(0, SECONDS))


def error(xyz):
    return scene.distance_to_surfaces(xyz).mean()


def matrix(pose):
    return np.vstack([Transform.from_poses(pose[None]).matrices[0], [0, 0, 0, 1]])


def test_drift_is_refined_away_and_the_live_map_lines_up_with_the_robot():
    entries = drives.odometry(DRIFTING, SECONDS), frames()
    rig = Rig().play(*entries)
    assert error(rig.map.xyz) < 0.03 < 0.1 < error(Rig(refine_poses="off").play(*entries).map.xyz)
    assert rig.figures.correction > 0.5
    live = rig.mapper.state().lined_up(rig.map).xyz
    assert drives.held(live, drives.seen(drives.sweep(SECONDS), DRIFTING(SECONDS))) > 0.99


@pytest.mark.parametrize("speed", [0, 0.5], ids=["standing", "creeping"])
def test_a_slow_drift_of_the_heading_is_found(speed):
    route, seconds = simulator.driving(speed), 15

    def odometry(t):
        return matrix(route(t)) @ robots.matrix(0, 0, 0, np.radians(0.25) * t)

    links = robots.links("odom", simulator.FRAME, odometry, robots.ticks(0, seconds + 0.2, 20))
    clouds = drives.frames(drives.sweep(t, route) for t in robots.ticks(0, seconds, 4))
    rig = Rig().play(links, clouds)
    assert np.degrees(rig.figures.correction_angle) == pytest.approx(0.25 * seconds, abs=0.5)
    assert any("frames are registered" in note for note in rig.told)


def test_good_poses_are_not_touched():
    entries = drives.odometry(ROUTE, SECONDS), frames()
    rig = Rig().play(*entries)
    assert np.array_equal(rig.map.xyz, Rig(refine_poses="off").play(*entries).map.xyz)
    assert (rig.figures.correction, rig.figures.problem()) == (pytest.approx(0), None)


def test_good_poses_are_not_touched_on_open_ground_with_a_few_trunks():
    def route(seconds):
        return np.array([3 * seconds, 0, 1.8, 0, 0, 0, 1.0])

    rng, clouds = np.random.default_rng(0), []
    trunks = np.stack([np.arange(5, 100, 10), rng.uniform(4, 9, 10) * (-1) ** np.arange(10)], 1)
    slopes, angles = np.meshgrid(np.linspace(-0.27, 0.27, 16), np.radians(np.arange(0, 360, 0.2)))
    rays = np.stack([np.cos(angles), np.sin(angles), slopes], axis=-1).reshape(-1, 3)
    for t in robots.ticks(0, 20, 5):
        centres = trunks - route(t)[:2]
        along = rays[:, :2] @ centres.T
        inside = 0.2**2 - (np.square(centres).sum(axis=1) - np.square(along))
        to_trunks = np.where((along > 0) & (inside > 0), along - np.sqrt(np.abs(inside)), np.inf)
        ranges = np.minimum(to_trunks.min(axis=1), np.where(rays[:, 2] < 0, -1.8 / rays[:, 2], 99))
        xyz = (rays * (ranges + rng.normal(0, 0.01, len(rays)))[:, None])[ranges < 30]
        clouds.append(
            PointCloud.from_xyz(xyz.astype("f4"), header=Header(robots.stamp(t), simulator.FRAME))
        )
    assert Rig().play(drives.odometry(route, 20), drives.frames(clouds)).figures.correction < 1e-9


@pytest.mark.parametrize("has_walls", [True, False], ids=["corridor", "open field"])
def test_the_odometry_holds_in_directions_that_the_scene_cannot_fix(has_walls):
    def route(seconds):
        return np.array([seconds, 0, 1, 0, 0, 0, 1.0])

    rng, clouds = np.random.default_rng(0), []
    for t in robots.ticks(0, 5):
        rays = rng.normal(size=(8000, 3))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        to_walls = 1.5 / np.abs(rays[:, 1]) if has_walls else np.inf
        ranges = np.minimum(np.where(rays[:, 2] < 0, -1 / rays[:, 2], np.inf), to_walls)
        ranges += rng.normal(0, 0.01, len(rays))
        xyz = (rays * ranges[:, None])[ranges < 15].astype("f4")
        clouds.append(PointCloud.from_xyz(xyz, header=Header(robots.stamp(t), simulator.FRAME)))
    rig = Rig(refine_poses="on").play(drives.odometry(route, 5), drives.frames(clouds))
    assert rig.figures.correction < 0.05


def test_frames_that_disagree_give_a_warning_with_its_remedy():
    rig = Rig(refine_poses="off").play(drives.odometry(simulator.driving(2), SECONDS), frames())
    assert "refine_poses" in rig.figures.problem()


def tf_with_correction(odometry, correction):
    ticks = robots.ticks(0, SECONDS + 0.2, 50)
    return [
        *robots.links("odom", simulator.FRAME, odometry, ticks),
        *robots.links("map", "odom", lambda t: correction if t >= 3 else np.eye(4), ticks),
    ]


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_loop_closure_in_tf_is_spread_along_the_route(mode):
    closure = matrix(ROUTE(3)) @ inv(matrix(DRIFTING(3)))
    entries = tf_with_correction(lambda t: matrix(DRIFTING(min(t, 3))) @ step(3, t), closure)
    rig = Rig(refine_poses=mode).play(entries, frames())
    assert error(rig.map.xyz) < 0.04


def step(start, end):
    return inv(matrix(ROUTE(start))) @ matrix(ROUTE(max(start, end)))


def test_a_relocalisation_moves_the_whole_map():
    shift = robots.matrix(7, -3, 0, 0.5)
    rig = Rig().play(tf_with_correction(lambda t: inv(shift) @ matrix(ROUTE(t)), shift), frames())
    assert error(rig.map.xyz) < 0.02
    assert any("a relocalisation, so" in note for note in rig.told)


def test_a_reset_of_the_odometry_leaves_the_map_whole():
    def odometry(t):
        return matrix(ROUTE(t)) if t < 2 else step(2, t)

    links = robots.links("odom", simulator.FRAME, odometry, robots.ticks(0, SECONDS + 0.2, 50))
    assert error(Rig().play(links, frames()).map.xyz) < 0.03


@pytest.mark.parametrize(("pause", "stop"), [(0.5, 1), (1.5, 1), (1.5, 1.8), (1.5, 3)])
def test_so_does_a_restart_of_the_odometry_after_a_pause(pause, stop):
    def driven(t):
        return min(t, stop) + max(t - 3, 0)

    def odometry(t):
        return matrix(ROUTE(driven(t))) if t < 2 else step(driven(2 + pause / 2), driven(t))

    ticks = [t for t in robots.ticks(0, SECONDS + 0.2, 50) if abs(t - 2) > pause / 2 - 0.001]
    clouds = [
        replace(drives.sweep(driven(t)), header=Header(robots.stamp(t), simulator.FRAME))
        for t in robots.ticks(0, SECONDS)
    ]
    links = robots.links("odom", simulator.FRAME, odometry, ticks)
    assert error(Rig().play(links, drives.frames(clouds)).map.xyz) < 0.03


def test_a_robot_that_is_truly_back_at_the_origin_after_a_pause_is_left_there():
    def driven(t):
        return t if t < 1.5 else t - 3

    times = [t for t in robots.ticks(0, SECONDS + 0.2, 50) if not 1.4 < t < 3]
    links = robots.links("odom", simulator.FRAME, lambda t: step(0, driven(t)), times)
    clouds = [
        replace(drives.sweep(driven(t)), header=Header(robots.stamp(t), simulator.FRAME))
        for t in times[:-10:5]
    ]
    rig = Rig().play(links, drives.frames(clouds))
    assert error(Transform.from_poses(ROUTE(0)[None]).apply(rig.map.xyz)) < 0.02
    assert not rig.has_said("started again")


@pytest.mark.parametrize("start", [0, 1], ids=["same place", "elsewhere"])
def test_a_resumed_map_that_the_frames_contradict_is_kept_and_warned_of(tmp_path, start):
    def run(route):
        rig = Rig(map_file=str(tmp_path / "map.pcd"), resume=True)
        file = MapFile(rig.mapper.settings)
        file.resume(rig.mapper)
        rig.play(drives.odometry(route, SECONDS), frames())
        for _ in range(2):
            file.save(rig.mapper.state(), rig.map, rig.mapper.settings)
        return rig.figures.problem()

    run(ROUTE)
    saved = (tmp_path / "map.pcd").read_bytes()
    problem = run(lambda t: ROUTE(t) + start * np.array([5, 3, 0, 0, 0, 0, 0]))
    assert [path.read_bytes() for path in tmp_path.glob("map-*.pcd")] == [saved] * start
    assert ("resumed" in (problem or "")) == start


@pytest.mark.parametrize("long_route", [20, 1000])
def test_the_map_follows_a_corrected_path(monkeypatch, long_route):
    monkeypatch.setattr(anchors, "LONG_ROUTE", long_route)
    paths = [drives.path(DRIFTING, 1), drives.path(ROUTE, 3), drives.path(ROUTE, SECONDS)]
    rig = Rig(trajectory_topic="/path", refine_poses="off")
    rig.play(drives.odometry(DRIFTING, SECONDS), frames(), paths)
    assert (len(rig.mapper.builder.anchors) < 35) == (long_route == 20)
    assert rig.map.header.frame_id == "map"
    assert error(rig.map.xyz) < 0.02
    assert drives.held(rig.map.xyz, drives.seen(drives.sweep(1), ROUTE(1))) > 0.97


def test_thousands_of_corrections_leave_the_poses_rigid():
    tracker = Tracker()
    tracker.adjust(Transform.from_poses(ROUTE(1)[None]))
    for _ in range(2000):
        tracker.adjust(tracker.offsets @ tracker.offsets.inverse())
    assert np.linalg.det(tracker.offsets.rotation[0]) == pytest.approx(1)
