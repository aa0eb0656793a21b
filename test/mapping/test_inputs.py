"""Bags and folders with pose files, viewpoints or no poses, through `pcsimp map`."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.linalg import inv
from scipy.spatial.transform import Rotation

from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.io import files
from pcsimp_ros.poses.trajectory_file import read_trajectory
from support import bags, drives, robots
from support.robots import base_pose, clouds, matrix, mount, odometry, sensor_pose, ticks, view


@pytest.fixture
def mapped(tmp_path, pcsimp):
    def call(source, *flags, code=0):
        if isinstance(source, list):
            source = bags.record(tmp_path / "bag", drives.in_order(source))
        found, _, call.errors = pcsimp("map", source, "-o", tmp_path / "map.pcd", "--force", *flags)
        assert found == code, call.errors
        return files.read(tmp_path / "map.pcd").xyz if code == 0 else None

    return call


def quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat()


def tum(folder, pose_at, times, late=0.0):
    rows = [
        [robots.stamp(t + late) / 1e9, *pose_at(t)[:3, 3], *quaternion(pose_at(t))] for t in times
    ]
    np.savetxt(folder / "poses.tum", rows, "%.9f")
    return folder / "poses.tum"


def folder_of(tmp_path, frames):
    (tmp_path / "frames").mkdir()
    for number, (xyz, pose) in enumerate(frames):
        cloud = PointCloud.from_xyz(xyz.astype("f4"))
        if pose is not None:
            viewpoint = " ".join(map(str, [*pose[:3, 3], *np.roll(quaternion(pose), 1)]))
            cloud = replace(cloud, file=FileDetails(viewpoint=viewpoint))
        files.write(tmp_path / f"frames/{number}.pcd", cloud)
    return tmp_path / "frames"


TURNED = robots.MOUNT @ matrix(yaw=1.0)


def turned_clouds():
    frames = [robots.cloud(t, robots.moved(matrix(yaw=-1.0), view(t))) for t in ticks(0, 3)]
    return [robots.link(0, "base_link", "lidar", TURNED, "/tf_static"), *frames]


@pytest.mark.parametrize("has_odometry", [True, False], ids=["odometry", "static tf"])
@pytest.mark.parametrize("part", [matrix(), TURNED], ids=["base", "lidar"])
@pytest.mark.parametrize("rate", [10, 25], ids=["paired", "timed"])
def test_a_file_may_hold_the_poses_of_the_base_or_the_lidar(
    tmp_path, mapped, has_odometry, part, rate
):
    poses = tum(tmp_path, lambda t: base_pose(t) @ part, ticks(0, 3, rate))
    robots.assert_true(mapped(turned_clouds() + odometry() * has_odometry, "--trajectory", poses))


@pytest.mark.parametrize("late", [0.13, -1e6], ids=["record times", "another clock"])
def test_one_row_for_each_frame_pairs_by_order(tmp_path, mapped, late):
    poses = tum(tmp_path, sensor_pose, ticks(0, 3), late)
    robots.assert_true(mapped(clouds(), "--trajectory", poses))


def test_rows_pair_with_frames_that_are_stamped_zero(tmp_path, mapped):
    frames = [robots.cloud(t, view(t), stamped=None) for t in ticks(0, 3)]
    robots.assert_true(mapped(frames, "--trajectory", tum(tmp_path, sensor_pose, ticks(0, 3))))


def test_a_row_that_is_stamped_on_receipt_is_the_pose_at_the_sweeps_end(tmp_path, mapped):
    times = ticks(0, 2)
    frames = drives.frames(drives.sweep(t, is_rolling=True) for t in times)
    rows = [[robots.stamp(t + 0.13) / 1e9, *drives.ROUTE(t + 0.1)] for t in times]
    np.savetxt(tmp_path / "poses.tum", rows, "%.9f")
    assert drives.off(mapped(frames, "--trajectory", tmp_path / "poses.tum")) < 0.01


def test_a_sparse_file_corrects_the_odometry_or_is_refused(tmp_path, mapped):
    drifting = robots.links(
        "odom", "base_link", lambda t: matrix(t / 4) @ base_pose(t), ticks(0, 3)
    )
    poses = tum(tmp_path, base_pose, ticks(0, 3, 1))
    entries = mount() + drifting + clouds()
    robots.assert_true(mapped(entries, "--trajectory", poses, "--refine-poses", "off"))
    mapped(tmp_path / "bag", "--trajectory", tum(tmp_path, base_pose, [0, 1], 50), code=2)
    assert "one clock" in mapped.errors


def test_the_saved_trajectory_gives_the_same_map_again(tmp_path, mapped):
    first = mapped(mount() + odometry() + clouds(), "--save-trajectory", tmp_path / "used.tum")
    used = read_trajectory(tmp_path / "used.tum")
    assert np.allclose(used.poses[:, :3], [sensor_pose(t)[:3, 3] for t in ticks(0, 3)])
    assert np.allclose(mapped(tmp_path / "bag", "--trajectory", tmp_path / "used.tum"), first)


def test_a_bag_that_lacks_the_mount_is_told_so(mapped):
    mapped(odometry(ticks(2, 3)) + clouds(), code=2)
    assert "no transform links 'lidar' to 'base_link'" in mapped.errors


def test_an_unusable_path_is_warned_of_and_tf_is_followed(mapped):
    topic, kind, time, values = robots.path(base_pose, 2)
    values["poses"] = [pose | {"header": values["header"]} for pose in values["poses"]]
    entries = [*mount(), *odometry(), *clouds(), (topic, kind, time, values)]
    robots.assert_true(mapped(entries, "--trajectory-topic", "/path"))
    assert "no stamps of their own" in mapped.errors
    assert "the map follows tf" in mapped.errors


def test_of_fast_lios_topics_the_one_with_poses_is_taken(mapped):
    def on(topic, frame, xyz_at):
        return [(topic, *robots.cloud(t, xyz_at(t), frame)[1:]) for t in ticks(0, 3)]

    entries = robots.links("camera_init", "body", sensor_pose, ticks(0, 3))
    entries += on("/cloud_registered_body", "body", view) + on("/livox/lidar", "livox_frame", view)
    entries += on("/Laser_map", "camera_init", lambda t: view(t) + 1)
    robots.assert_true(mapped(entries))
    assert "/Laser_map is left out" in mapped.errors


@pytest.mark.parametrize("is_placed", [False, True], ids=["as in PCL", "placed"])
@pytest.mark.parametrize("start", [matrix(-300), sensor_pose(1.5)], ids=["far", "near"])
def test_a_viewpoint_is_a_pose(tmp_path, mapped, is_placed, start):
    poses = {t: inv(start) @ sensor_pose(t) for t in ticks(0, 3)}
    frames = [(robots.moved(p, view(t)) if is_placed else view(t), p) for t, p in poses.items()]
    robots.assert_true(robots.moved(start, mapped(folder_of(tmp_path, frames))))


def test_frames_that_are_placed_already_are_stacked(tmp_path, mapped):
    frames = [(robots.moved(sensor_pose(t), view(t)), None) for t in ticks(0, 3)]
    xyz = mapped(folder_of(tmp_path, frames))
    robots.assert_true(xyz)
    assert drives.held(xyz, np.vstack([xyz for xyz, _ in frames])) == 1


def test_frames_from_a_moving_sensor_are_registered(tmp_path, mapped):
    xyz = mapped(
        folder_of(
            tmp_path, [(drives.seen(drives.sweep(t), np.eye(7)[6]), None) for t in ticks(0, 2)]
        )
    )
    assert drives.off(robots.moved(sensor_pose(0), xyz)) < 0.05


def test_frames_of_a_still_sensor_are_cleaned(tmp_path, mapped):
    ghost = view(0.0)[:50] / 2
    frames = [(np.vstack([view(0.0), ghost[: 50 * (n == 0)]]), None) for n in range(15)]
    assert drives.held(mapped(folder_of(tmp_path, frames)), ghost) < 0.5


def test_frames_that_leave_a_doubt_are_refused_and_stacked_on_request(tmp_path, mapped):
    frames = [(view(0.0) + np.array([0, 0, 50 * n]), None) for n in range(4)]
    mapped(folder_of(tmp_path, frames), code=2)
    assert "--refine-poses off" in mapped.errors
    assert len(mapped(tmp_path / "frames", "--refine-poses", "off")) > 3.9 * len(view(0.0))
