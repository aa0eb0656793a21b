"""Planar scanners on wheels, and sensors with no poses at all."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pcsimp_ros import kernels
from pcsimp_ros.evaluation import scene, simulator
from pcsimp_ros.mapping.route import reference
from pcsimp_ros.mapping.route.refinement import Refiner
from pcsimp_ros.poses.registration import Fit, Surface
from pcsimp_ros.poses.transform import Transform
from support import drives, robots
from support.rig import Rig
from support.robots import links, matrix, ticks

WALLS = np.array([(-6.0, -4.0), (8.0, 5.0)])
SECONDS = 10
ANGLES = np.radians(np.arange(360))
BEAMS = np.stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES], axis=1)


def true_pose(t):
    return matrix(0.4 * t - 2, np.sin(t / 3), 0.3, 0.2 * t)


def wheels(t):
    return matrix(0.04 * t, 0, 0, 0.01 * t) @ true_pose(t)


def scan(t, pose, frame="laser", farthest=np.inf):
    rays = (BEAMS @ pose[:3, :3].T)[:, :2] + 1e-12
    ranges = (np.where(rays > 0, WALLS[1], WALLS[0]) - pose[:2, 3]) / rays
    ranges = ranges.min(axis=1) + np.random.default_rng(round(t * 10)).normal(0, 0.005, 360)
    return robots.cloud(t, BEAMS * np.minimum(ranges, farthest)[:, None], frame)


def error(rig):
    return np.abs(rig.map.xyz[:, None, :2] - WALLS).min(axis=(1, 2)).mean()


def run(given=wheels, true=true_pose, scans=None, more=(), **settings):
    scans = scans or [scan(t, true(t)) for t in ticks(0, SECONDS)]
    odometry = links("odom", "laser", given, ticks(0, SECONDS, 20))
    return Rig(**settings).play(odometry, scans, more)


def test_wheel_odometry_is_sharpened_and_good_poses_are_left_alone():
    assert error(run()) < 0.03 < 0.08 < error(run(refine_poses="off", keep_moving=True))
    assert run(true_pose).figures.correction < 1e-9


def test_one_bump_does_not_end_the_registration():
    def bump(t):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("y", 0.25 * max(0, 1 - abs(t - 1) / 0.4)).as_matrix()
        return pose

    assert error(run(lambda t: wheels(t) @ bump(t), lambda t: true_pose(t) @ bump(t))) < 0.03


def test_an_occluded_first_frame_does_not_set_the_scale_for_good():
    route = drives.ROUTE
    shell = drives.sweep(0).xyz
    first = robots.cloud(0, 0.4 * shell / np.linalg.norm(shell, axis=1)[:, None], simulator.FRAME)
    frames = drives.frames(drives.sweep(t, route) for t in ticks(0.1, 1))
    rig = Rig(refine_poses="on").play(drives.odometry(drives.DRIFTING, 4), [first], frames)
    assert np.median(scene.distance_to_surfaces(rig.map.xyz)) < 0.03
    assert rig.mapper.builder.router._references[False].voxel > 0.2


def test_a_second_scanner_that_lags_is_registered_too():
    fixed = [robots.link(0, "laser", "rear", matrix(), "/tf_static")]
    late = [scan(t + 0.05, true_pose(t + 0.2), "rear") for t in ticks(2, SECONDS - 0.1)]
    assert error(run(more=fixed + late, keep_moving=True)) < 0.03


def test_a_correction_beyond_what_drift_explains_is_rejected(monkeypatch):
    shifts = iter([0.1, 0.1, 5.0])

    def register(*_):
        return Fit(Transform.from_matrices(matrix(next(shifts, 0))[None, :3]), 0.9, 0.1)

    monkeypatch.setattr(Surface, "register", register)
    assert run(true_pose, refine_poses="on").figures.correction == pytest.approx(0.2)


def test_one_poor_pose_is_mended_without_registering_every_frame(monkeypatch):
    fits, refine = [], Refiner.refine
    monkeypatch.setattr(Refiner, "refine", lambda *a: fits.append(refine(*a)) or fits[-1])
    rig = run(lambda t: matrix(0.15 * (t > 3)) @ true_pose(t))
    assert sum(fit is not None for fit in fits) == 1
    assert len(fits) < rig.mapper.placed / 2
    assert error(rig) < 0.015


@pytest.mark.parametrize("limit", [{"LEAST_CAPACITY": 3000}, {"REACH": 40}], ids=str)
def test_registration_goes_on_when_the_reference_is_full_or_left_behind(monkeypatch, limit):
    monkeypatch.setattr(reference, *next(iter(limit.items())))
    made, start = [], reference.Reference.__init__
    monkeypatch.setattr(
        reference.Reference, "__init__", lambda *a, **k: made.append(start(*a, **k))
    )
    frames = drives.frames(drives.sweep(t) for t in ticks(0, 4))
    rig = Rig().play(drives.odometry(drives.DRIFTING, 4), frames)
    assert 1 < len(made) < rig.mapper.placed / 4
    assert np.median(scene.distance_to_surfaces(rig.map.xyz)) < 0.05


@pytest.mark.parametrize("sensors", [1, 2])
def test_with_no_poses_the_robot_coasts_between_frames_that_are_far_apart(sensors):
    def route(t):
        return simulator.driving(1)(6 * t**2)

    times = [t + n / 1000 for t in ticks(0, 4.5) for n in range(sensors)]
    rig = Rig(needs_poses=False).play(drives.frames(drives.sweep(t, route) for t in times))
    travelled = np.linalg.norm(rig.mapper.used_poses()[1].translation[-1])
    assert travelled == pytest.approx(np.linalg.norm((route(4.5) - route(0))[:3]), abs=1)


def test_a_nodding_scanner_is_not_registered():
    rig = Rig(refine_poses="on").play(list(simulator.recording("lms100", 1.5)))
    assert rig.figures.correction < 0.005


def test_frames_register_to_a_resumed_map():
    saved, rig = run(true_pose).map, Rig()
    rig.mapper.resume(saved)
    odometry = links("odom", "laser", lambda t: matrix(0.2, 0.1) @ true_pose(t), ticks(0, 3, 20))
    rig.play(odometry, [scan(t, true_pose(t)) for t in ticks(0, 3)])
    assert rig.figures.correction == pytest.approx(np.hypot(0.2, 0.1), abs=0.02)


def test_the_sums_of_a_step_are_those_of_a_plain_version():
    rng = np.random.default_rng(0)
    xyz, points, centre = rng.normal(size=(50, 3)), rng.normal(size=(20, 3)), rng.normal(size=3)
    normals, trust = rng.normal(size=(20, 3)).astype("f4"), rng.random(20).astype("f4")
    nearest = rng.integers(-1, 20, 50)
    sums = kernels.sum_planes(xyz, nearest, points, normals, trust, centre, 0.5)

    xyz, rows = xyz[nearest >= 0], nearest[nearest >= 0]
    residuals = np.sum((xyz - points[rows]) * normals[rows], axis=1)
    jacobian = np.hstack([normals[rows], np.cross(xyz - centre, normals[rows])])
    closeness = 1 / (1 + (residuals / 0.5) ** 2)
    weights = trust[rows] * closeness**2
    plain = (
        len(rows),
        np.sum((xyz - centre) ** 2),
        trust[rows].sum(dtype=float),
        trust[rows] @ closeness,
        weights.sum(),
        jacobian.T * weights @ jacobian,
        jacobian.T * weights @ residuals,
    )
    for found, wanted in zip(sums, plain, strict=True):
        assert found == pytest.approx(wanted)
