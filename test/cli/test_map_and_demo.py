import subprocess
import sys

import numpy as np
import pytest

from pcsimp_ros.io import files
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.poses.buffer import TF
from support import bags, require
from support.messages import cloud, transform

S = 10**9


@pytest.mark.parametrize(
    ("name", "flags", "frame", "frames"),
    [
        ("turtlebot4_rplidar", "", "odom", 357),
        ("turtlebot4_rplidar", "--pose-topic odom", "odom", 357),
        ("hokuyo_odom_tf.bag", "", "odom", 857),
        ("neato_scan_and_cloud", "--topic /projected_stable_scan", "odom", 217),
    ],
)
def test_real_bags_fill_the_budget(data, tmp_path, pcsimp, name, flags, frame, frames):
    arguments = data / "bags" / name, "-o", tmp_path / "map.pcd", "--points", 1500, *flags.split()
    code, output, _ = pcsimp("map", *arguments)
    saved = files.read(tmp_path / "map.pcd")
    assert (code, len(saved.records), saved.header.frame_id) == (0, 1500, frame)
    assert 0.95 * frames <= int(output.split()[0]) <= frames


def test_stamps_far_from_record_time_late_static_tf_and_extending(tmp_path, pcsimp):
    day = 86400 * S
    source = bags.record(
        tmp_path / "in",
        [
            ("/tf", TF, day, transform("odom", "base", S)),
            ("/points", CLOUD, day + 1, cloud([[1, 2, 3]], stamp=2 * S)),
            ("/tf", TF, day + 2, transform("odom", "base", 3 * S, (4, 0, 0))),
            ("/tf_static", TF, day + 60 * S, transform("base", "lidar", 0, (0, 0, 1))),
        ],
    )
    np.save(tmp_path / "old.npy", np.ones((1, 3)))
    assert pcsimp("map", source, "-o", tmp_path / "a.ply", "--extend", tmp_path / "old.npy")[0] == 0
    assert files.read(tmp_path / "a.ply").xyz.tolist() == [[1, 1, 1], [3, 2, 4]]


def test_each_robot_in_a_bag_is_placed_by_its_own_tf(tmp_path, pcsimp):
    entries = [(f"/r{n}/tf", TF, S, transform("odom", "lidar", S, (n, 0, 0))) for n in (1, 2)]
    entries += [(f"/r{n}/points", CLOUD, S, cloud([[0, 5, 0]], stamp=S)) for n in (1, 2)]
    arguments = "map", bags.record(tmp_path / "in", entries), "-o", tmp_path / "a.pcd"
    assert "choose topics in one" in pcsimp(*arguments)[2]
    assert pcsimp(*arguments, "--topic", "/r1/points")[0] == 0
    assert files.read(tmp_path / "a.pcd").xyz.tolist() == [[1, 5, 0]]


def test_a_map_made_without_odometry_is_not_extended_by_a_drive(tmp_path, pcsimp):
    still = [
        ("/tf_static", TF, S, transform("base", "lidar", 0)),
        ("/points", CLOUD, S, cloud([[0, 5, 0]], stamp=S)),
    ]
    moving = [("/tf", TF, 0, transform("odom", "base", S, (9, 0, 0))), *still]
    assert pcsimp("map", bags.record(tmp_path / "still", still), "-o", tmp_path / "a.pcd")[0] == 0
    drive = bags.record(tmp_path / "drive", moving)
    code, _, errors = pcsimp("map", drive, "--extend", tmp_path / "a.pcd", "-o", tmp_path / "b.pcd")
    assert (code, "not known to be in 'odom'" in errors) == (2, True)


def test_a_bag_without_poses_gives_no_smeared_map_if_it_may_not_be_registered(tmp_path, pcsimp):
    source = bags.record(tmp_path / "in", bags.frames())
    code, _, errors = pcsimp("map", source, "-o", tmp_path / "map.pcd", "--refine-poses", "off")
    assert (code, errors.count("\n"), "--frame" in errors) == (2, 1, True)
    assert pcsimp("map", source, "-o", tmp_path / "map.pcd", "--frame", "lidar")[0] == 0


@pytest.mark.parametrize("own_bag", [False, True], ids=["simulated", "a user's bag"])
def test_the_demo(tmp_path, own_bag):
    require("rclpy", "matplotlib")
    arguments = [bags.record(tmp_path / "in", bags.frames())] if own_bag else ["--seconds", "0.25"]
    command = [sys.executable, "-m", "pcsimp_ros.cli.main", "demo", *arguments]
    output = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)
    folder = tmp_path / "pcsimp_demo/1"
    assert "3 frames" in output
    assert "voxel grid" in output
    assert ("simulated" in output) == (folder / "map.png").exists() != own_bag
    assert (folder / "before_after.png").read_bytes().startswith(b"\x89PNG")
    assert len(bags.clouds(folder / "reduced", "/pcsimp/points")) == 3
