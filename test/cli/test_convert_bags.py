import numpy as np
import pytest

import pcsimp_ros
from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.poses.buffer import TF
from support import bags, messages
from support.clouds import room

START, TENTH = messages.STAMP, 10**8
WORLD = room(1500)


def drive(path, frames=20, posed=range(20)):
    """The robot goes along x at 1 m/s, with a LiDAR a metre up. Each frame is recorded late."""
    entries = [("/tf_static", TF, START, messages.transform("base_link", "lidar", 0, (0, 0, 1)))]
    for n in range(frames):
        stamp = START + n * TENTH
        if n in posed:
            pose = messages.transform("odom", "base_link", stamp, (n / 10, 0, 0))
            entries.append(("/tf", TF, stamp, pose))
        xyz = np.vstack([WORLD - (n / 10, 0, 1), np.zeros(3)])
        entries.append(("/points", CLOUD, stamp + TENTH // 2, messages.cloud(xyz, stamp=stamp)))
    return bags.record(path, entries)


def test_a_compressed_bag_comes_back_and_is_checked_as_a_plain_one(tmp_path, pcsimp):
    source, small, plain = drive(tmp_path / "a", 3), tmp_path / "small", tmp_path / "plain"
    pcsimp("compress", source, "-o", small)
    assert pcsimp("convert", small, "-o", plain, "--storage", "sqlite3")[0] == 0
    with pcsimp_ros.open_bag(plain) as bag:
        assert bag.topics == {"/tf_static": (TF, 1), "/tf": (TF, 3), "/points": (CLOUD, 3)}
        assert [len(cloud) for cloud in bag.frames()] == [len(WORLD)] * 3
    assert bags.contents(plain)["/tf"] == bags.contents(source)["/tf"]
    for made_from in small, plain:
        flags = "-o", tmp_path / "reference", "--force", "--topic", "/points"
        assert pcsimp("simplify", made_from, *flags)[0] == 0
        assert pcsimp("check", small, "--against", tmp_path / "reference")[0] == 0
    assert pcsimp("check", small, "--against", tmp_path / "reference", "--points", 120)[0] == 1
    pcsimp("simplify", source, "-o", tmp_path / "original")
    assert pcsimp("check", small, "--against", tmp_path / "original", "--tolerance", 0.2)[0] == 0


@pytest.mark.parametrize("extension", ["pcd", "ply", "csv"])
def test_frames_and_poses_map_again(tmp_path, pcsimp, extension):
    out = tmp_path / "frames"
    flags = "--format", extension, "--start", 0.52, "--duration", 0.5
    assert pcsimp("convert", drive(tmp_path / "a"), "-o", out, *flags)[0] == 0
    rows, paths = np.loadtxt(out / "poses.tum"), sorted(out.glob(f"*.{extension}"))
    assert np.allclose(rows[:, 1:], [(n / 10, 0, 1, 0, 0, 0, 1) for n in range(5, 10)])
    assert [int(path.stem.replace(".", "")) for path in paths] == [
        START + n * TENTH for n in range(5, 10)
    ]
    assert np.allclose(pcsimp_ros.read(paths[0]).xyz + rows[0, 1:4], WORLD, atol=1e-5)
    shown = pcsimp("map", out, "-o", tmp_path / "m.pcd", "--trajectory", out / "poses.tum")[1]
    assert "5 frames gave" in shown
    mapped = pcsimp_ros.read(tmp_path / "m.pcd").xyz
    assert np.linalg.norm(mapped[:, None] - WORLD, axis=2).min(axis=1).max() < 0.002


def test_frames_without_a_pose_are_kept_apart(tmp_path, pcsimp):
    source, out = drive(tmp_path / "a", posed=range(10, 20)), tmp_path / "frames"
    assert "10 frames have no pose" in pcsimp("convert", source, "-o", out, "--format", "pcd")[2]
    assert len(np.loadtxt(out / "poses.tum")) == len(list(out.glob("*.pcd"))) == 10
    assert len(list(out.glob("without_pose/*.pcd"))) == 10


def test_no_poses_are_made_up_and_frames_of_one_stamp_are_all_written(tmp_path, pcsimp):
    entries = [("/points", CLOUD, n, messages.cloud(room(9, n), stamp=0)) for n in range(3)]
    entries.append(("/tf_static", TF, 3, messages.transform("base_link", "lidar", 0)))
    out = tmp_path / "frames"
    errors = pcsimp("convert", bags.record(tmp_path / "a", entries), "-o", out, "--format", "npy")[
        2
    ]
    assert "there is no poses.tum" in errors
    assert np.allclose(
        [np.load(path) for path in sorted(out.iterdir())], [room(9, n) for n in range(3)]
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["info"], "/points: 5 x"),
        (["simplify", "-o", "out"], "5 frames"),
        (["compress", "-o", "out"], "5 frames"),
        (["map", "-o", "out.pcd"], "5 frames gave"),
        (["check", "--max-mean", 9], "5 frames"),
        (["compare", "--all"], "5 frames"),
    ],
)
def test_every_command_takes_a_cut(tmp_path, pcsimp, monkeypatch, command, expected):
    monkeypatch.chdir(tmp_path)
    code, shown, _ = pcsimp(*command, drive(tmp_path / "a"), "--start", 0.52, "--duration", 0.5)
    assert (code, expected in shown) == (0, True)


def test_a_short_bag_is_cut_from_a_long_one(tmp_path, pcsimp):
    source = drive(tmp_path / "a")
    assert pcsimp("convert", source, "-o", tmp_path / "b", "--start", 1, "--duration", 0.3)[0] == 0
    whole, short = bags.contents(source), bags.contents(tmp_path / "b")
    assert (short["/points"], short["/tf"]) == (whole["/points"][10:13], whole["/tf"][10:13])
    assert short["/tf_static"] == [(START + 10 * TENTH, whole["/tf_static"][0][1])]


@pytest.mark.parametrize(("command", "name"), [("simplify", "reference"), ("map", "reference.pcd")])
def test_a_reference_holds_its_cut(tmp_path, pcsimp, command, name):
    source, flags = bags.record(tmp_path / "a", bags.frames(20)), ("--map-frame", "lidar")
    pcsimp(command, source, "-o", tmp_path / name, "--start", 1, "--duration", 0.3, *flags)
    assert pcsimp("check", source, "--against", tmp_path / name)[0] == 0
    assert pcsimp("check", source, "--against", tmp_path / name, "--start", 0)[0] == 1


def test_a_cut_is_checked_against_a_reference_of_the_whole(tmp_path, pcsimp):
    source, reference = drive(tmp_path / "a"), tmp_path / "reference"
    pcsimp("simplify", source, "-o", reference)
    assert pcsimp("check", source, "--against", reference, "--start", 1, "--duration", 0.3)[0] == 0


def test_start_takes_seconds_and_the_word_for_the_kmeans(tmp_path, pcsimp):
    pcsimp(
        "simplify", drive(tmp_path / "a"), "-o", tmp_path / "b", "--start", 1, "--start", "random"
    )
    assert len(bags.clouds(tmp_path / "b", "/points")) == 10
    assert '"start":"random"' in (tmp_path / "b/metadata.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["convert", "a", "-o", "a"], "overwrite the input"),
        (["convert", "a", "-o", "f.pcd", "--force"], "for one cloud from a bag"),
        (["convert", "a", "-o", "b", "--region", 0, 0, 1, 1], "--region is for files"),
        (["convert", "a", "-o", "b", "--start", 99], "no messages from 99 s"),
        (["convert", "a", "-o", "b", "--start", "random"], "0 or more seconds"),
        (["convert", "a", "-o", "b", "--start", -1], "0 or more seconds"),
        (["convert", "f.pcd", "-o", "b.ply", "--format", "pcd"], "--format is for bags"),
        (["simplify", "f.pcd", "-o", "b.pcd", "--start", 1], "--start is for bags"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, pcsimp, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    drive(tmp_path / "a", 2)
    pcsimp_ros.write("f.pcd", WORLD.astype(np.float32))
    before = bags.files_in(tmp_path)
    code, _, errors = pcsimp(*arguments)
    assert (code, cause in errors, bags.files_in(tmp_path)) == (2, True, before)
