import numpy as np
import pytest
from ruamel.yaml import YAML

from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.writer import write_values
from pcsimp_ros.io.messages import CLOUD, SCAN, read_message
from pcsimp_ros.poses.buffer import TF
from pcsimp_ros.poses.transform import Transform
from support import bags, grids, messages
from support.clouds import room


def two_sensors(folder):
    mounts = [
        messages.transform("base_link", name, 0, (x, 0, 0)) for name, x in (("a", 0), ("b", 50))
    ]
    entries = [("/tf_static", TF, messages.STAMP, mount) for mount in mounts]
    for step in range(4):
        stamp = messages.STAMP + step * 10**8
        cloud = messages.cloud(room(2000), 16, "intensity@12:f4", stamp=stamp, frame_id="a")
        scan = messages.scan(np.full(500, 3.0), stamp + 10**7, "b")
        entries += [("/a", CLOUD, stamp, cloud), ("/b", SCAN, stamp + 10**7, scan)]
    write_values(folder, entries)
    return folder


def test_a_bags_sensors_are_merged_under_one_budget_and_can_be_checked(pcsimp, tmp_path):
    bag, flags = (
        two_sensors(tmp_path / "in"),
        ["--merge", "--target-frame", "base_link", "--points", 300],
    )
    assert pcsimp("simplify", bag, "-o", tmp_path / "out", "--scan", *flags)[0] == 0
    clouds = [read_message(m, 10**6) for m in bags.clouds(tmp_path / "out", "/pcsimp/points")]
    assert [(len(c), c.header.frame_id) for c in clouds] == [(300, "base_link")] * 4
    assert clouds[0].names == ("x", "y", "z", "intensity")
    assert 0 < np.mean(clouds[0].xyz[:, 0] > 40) < 1
    assert len(bags.contents(tmp_path / "out")["/pcsimp/scan"]) == 4
    assert pcsimp("check", bag, "--against", tmp_path / "out", *flags)[0] == 0


def test_a_bag_whose_stages_fall_short_gets_warnings(pcsimp, tmp_path):
    flags = "--deskew", "on", "--max-gap", 0.1, "--points", 5
    code, _, error = pcsimp("simplify", two_sensors(tmp_path / "in"), "-o", tmp_path / "o", *flags)
    assert code == 0
    assert "in 4 frames, /a is not de-skewed" in error
    assert "over max_gap" in error


def test_a_frame_that_tf_lacks_is_an_error_that_lists_the_known_ones(pcsimp, tmp_path):
    bag = two_sensors(tmp_path / "in")
    code, _, error = pcsimp("simplify", bag, "-o", tmp_path / "out", "--target-frame", "base")
    assert (code, (tmp_path / "out").exists()) == (2, False)
    assert "known frames: a, b, base_link" in error


def test_a_file_is_cropped_and_has_no_tf(pcsimp, tmp_path):
    np.save(tmp_path / "a.npy", room(2000))
    command = "simplify", tmp_path / "a.npy", "-o", tmp_path / "b.npy", "--force"
    assert pcsimp(*command, "--crop-box", -0.5, 1, "--max-gap", 0.5)[0] == 0
    assert np.load(tmp_path / "b.npy")[:, 2].max() <= 1 < room(2000)[:, 2].max()
    assert "passes the filters" in pcsimp(*command, "--crop-box", "90,91")[2]
    for bounds in ("-inf", 1), ("-1e3", 1), ("-.5,1",):
        assert pcsimp(*command, "--crop-box", *bounds)[0] == 0
    assert "over max_gap" in pcsimp(*command, "--max-gap", 0.5, "--points", 5)[2]
    assert "has no tf" in pcsimp(*command, "--target-frame", "map")[2]
    assert "lower bounds first" in pcsimp(*command, "--crop-box", 2, 1)[2]


def test_the_map_is_filtered_and_its_grid_reads_as_map_server_reads_it(pcsimp, tmp_path):
    write_values(tmp_path / "bag", simulator.recording("spinning", 0.3))
    assert pcsimp("map", tmp_path / "bag", "-o", tmp_path / "a.npy", "--crop-range", 0, 9)[0] == 0
    assert np.abs(np.load(tmp_path / "a.npy")["x"] - 13).max() < 10.1

    path = tmp_path / "my map: 1.yaml"
    assert pcsimp("map", tmp_path / "bag", "-o", path, "--crop-range", 0, 30)[0] == 0
    entries = YAML(typ="safe").load(path)
    _, size, _, pixels = (tmp_path / entries["image"]).read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    occupancy = 1 - np.frombuffer(pixels, "u1").reshape(height, width)[::-1] / 255
    is_occupied, is_free = (
        occupancy > entries["occupied_thresh"],
        occupancy < entries["free_thresh"],
    )
    corner, resolution = np.array(entries["origin"][:2]), entries["resolution"]
    x, y = ((np.array([20, 1.2]) - corner) / resolution).astype(int)
    assert is_free[y - 5 : y + 5, x - 20 : x + 60].all()
    assert not (is_free | is_occupied)[0, 0]
    xyz = np.load(tmp_path / "a.npy")
    walls = xyz[(xyz["z"] > 0.5) & (xyz["z"] < 1.5)]
    cells = ((np.stack([walls["y"], walls["x"]], 1) - corner[::-1]) / resolution).astype(int)
    assert is_occupied[tuple(cells.T)].mean() > 0.99


def test_a_leaning_saved_map_gives_a_level_grid_and_its_transform(pcsimp, tmp_path):
    mount = grids.turn(10, 25)
    xyz = grids.in_first_pose(grids.drive(grids.ROOM, grids.WIDE, 0.6), mount).xyz
    np.save(tmp_path / "map.npy", np.vstack([xyz, [np.nan] * 3]))
    command = "convert", tmp_path / "map.npy", "-o", tmp_path / "map.yaml"
    code, _, said = pcsimp(*command)
    assert code == 0
    comment = (tmp_path / "map.yaml").read_text().splitlines()[-1].removeprefix("# ")
    assert comment in said
    words = comment.split()
    assert words[-4:] == ["--frame-id", "map", "--child-frame-id", "map_level"]
    pose = [
        float(words[words.index(f"--{n}") + 1]) for n in ("x", "y", "z", "qx", "qy", "qz", "qw")
    ]
    level = Transform.from_poses(np.array([pose])).inverse().apply(xyz)
    assert np.allclose(
        np.percentile(level, (0.1, 99.9), axis=0), [(-2, -4, 0), (10, 4, 2.8)], atol=0.05
    )
    assert YAML(typ="safe").load(tmp_path / "map.yaml")["origin"][0] == pytest.approx(
        -2.5, abs=0.15
    )

    (tmp_path / "map.yaml").unlink()
    assert "map.pgm exists" in pcsimp(*command)[2]


@pytest.mark.parametrize(("east", "dtype"), [(99_000, "f4"), (500_000, "f8")])
def test_frames_and_maps_become_float64_at_one_limit(pcsimp, tmp_path, east, dtype):
    link = messages.transform("map", "lidar", 0, (east, 0, 0))
    cloud = messages.cloud(room(2000), stamp=messages.STAMP)
    bag = tmp_path / "bag"
    write_values(
        bag, [("/tf_static", TF, messages.STAMP, link), ("/a", CLOUD, messages.STAMP, cloud)]
    )
    assert pcsimp("simplify", bag, "-o", tmp_path / "out", "--target-frame", "map")[0] == 0
    assert pcsimp("map", bag, "-o", tmp_path / "map.pcd", "--frame", "map")[0] == 0
    (frame,) = bags.clouds(tmp_path / "out", "/a")
    assert (
        read_message(frame, 10**6).xyz.dtype == files.read(tmp_path / "map.pcd").xyz.dtype == dtype
    )
