"""Ordinary robots give a true map with no flag."""

import re

import numpy as np
import pytest

from pcsimp_ros.io import files
from support import bags, robots


@pytest.mark.parametrize("name", robots.ROBOTS)
def test_the_map_is_true_and_every_frame_is_accounted_for(tmp_path, pcsimp, name):
    _, frame, without_pose = robots.ROBOTS[name]
    entries = robots.recording(name)
    bag = bags.record(tmp_path / "bag", entries)
    code, output, errors = pcsimp("map", bag, "-o", tmp_path / "map.pcd")
    assert code == 0, errors
    saved = files.read(tmp_path / "map.pcd")
    assert saved.header.frame_id == frame
    robots.assert_true(saved.xyz)
    assert int(output.split()[0]) == sum(entry[0] == "/points" for entry in entries) - without_pose
    assert re.findall(r"(\d+) frames were left out", errors) == [str(without_pose)] * bool(
        without_pose
    )


def test_ranges_go_by_the_sensor_for_clouds_in_a_world_frame(tmp_path, pcsimp):
    bag = bags.record(tmp_path / "bag", robots.recording("clouds in the world frame"))
    assert pcsimp("map", bag, "-o", tmp_path / "map.pcd", "--max-range", 10)[0] == 0
    xyz = files.read(tmp_path / "map.pcd").xyz
    robots.assert_true(xyz, reach=10)
    assert np.ptp(xyz[:, 0]) < 3 * robots.SPEED + 20
