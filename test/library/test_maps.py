import numpy as np
import pytest

from pcsimp_ros import InputError, Mapper, PcsimpWarning, SettingError, build_map, read
from support import bags, drives, robots


@pytest.fixture
def bag(tmp_path):
    return bags.record(tmp_path / "bag", robots.recording("outage"))


def test_build_map_gives_the_commands_map_and_its_warnings(tmp_path, bag, pcsimp):
    assert pcsimp("map", bag, "-o", tmp_path / "map.pcd", "--points", 5000)[0] == 0
    with pytest.warns(PcsimpWarning, match="7 frames were left out"):
        cloud = build_map(bag, map_points=5000)
    assert np.array_equal(cloud.xyz, read(tmp_path / "map.pcd").xyz)
    assert cloud.frame == "odom"


@pytest.mark.parametrize(
    ("given", "error", "text"),
    [
        ({"ratio": 0.5}, SettingError, "does not use ratio"),
        ({"topics": "/points"}, SettingError, "lists of names"),
        ({"map_frame": "nowhere"}, InputError, "no transform links"),
        ({"trajectory": "missing.tum"}, InputError, "cannot read missing.tum"),
    ],
)
def test_build_map_names_the_cause(bag, given, error, text):
    with pytest.raises(error, match=text):
        build_map(bag, **given)


def test_a_mapper_places_cleans_and_thins():
    mapper, ghost = Mapper(map_points=20_000), robots.view(0.0)[:50] / 2
    for t in robots.ticks(0, 3):
        xyz = np.vstack([robots.view(t), ghost[: 50 * (t == 0)], np.zeros((5, 3))])
        mapper.add(xyz, robots.sensor_pose(t), {"intensity": np.full(len(xyz), 7)})
    cloud = mapper.map()
    assert (len(cloud), cloud.frame, set(cloud.fields["intensity"])) == (20_000, "map", {7})
    assert drives.off(cloud.xyz) < 0.001
    robots.assert_true(cloud.xyz)


def test_an_empty_mapper_has_an_empty_map_and_warns_of_an_empty_frame():
    mapper = Mapper()
    with pytest.warns(PcsimpWarning, match="no valid points"):
        mapper.add(np.full((3, 3), np.nan), np.eye(4))
    assert mapper.map().xyz.shape == (0, 3)


@pytest.mark.parametrize(
    "pose",
    [np.eye(3), "pose", robots.matrix(1, 2).T, np.diag([2, 2, 2, 1]), np.full((4, 4), np.nan)],
)
def test_what_is_no_pose_is_refused(pose):
    with pytest.raises(InputError, match="the pose must be"):
        Mapper().add(np.ones((5, 3)), pose)
