"""`pcsimp map` with a folder of frames, a trajectory and a picture."""

import numpy as np
import pytest

from pcsimp_ros.io import files
from pcsimp_ros.poses.transform import Transform
from support import bags, drives, require, robots
from support.drives import DRIFTING, ROUTE

TIMES = robots.ticks(0, 1.1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "frames").mkdir()
    for number, t in enumerate(TIMES):  # Frame 10 sorts before frame 2 as text.
        files.write(tmp_path / "frames" / f"{number}.pcd", drives.sweep(t))
    return tmp_path / "frames"


def tum(times, start=0):
    return "".join(
        " ".join(map(repr, [float(start + t), *ROUTE(t).tolist()])) + "\n" for t in times
    )


def kitti(times):
    rows = Transform.from_poses(np.array([ROUTE(t) for t in times])).matrices.reshape(-1, 12)
    return "".join(" ".join(map(repr, row)) + "\n" for row in rows.tolist())


TRAJECTORIES = {
    "TUM": tum(TIMES),
    "KITTI": kitti(TIMES),
    "with a comment": "# timestamp tx ty tz qx qy qz qw\n" + tum(TIMES) + "\n",
    "from a spreadsheet": "\ufefft,x,y,z,qx,qy,qz,qw\r\n" + tum(TIMES).replace(" ", ","),
}


@pytest.mark.parametrize("name", TRAJECTORIES)
def test_a_folder_and_its_trajectory(folder, tmp_path, pcsimp, name):
    (folder / "poses.txt").write_text(TRAJECTORIES[name], encoding="utf-8")
    flags = "--trajectory", folder / "poses.txt", "-o", tmp_path / "map.pcd"
    code, output, errors = pcsimp("map", folder, *flags)
    assert (code, output.split()[0]) == (0, "12"), errors
    assert drives.off(files.read(tmp_path / "map.pcd").xyz) < 0.002


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kitti(TIMES[:5]), "5 poses"),
        (tum(TIMES[:5]), "one pose for each frame"),
        ("1 2 3\n", "3 numbers"),
        ("", "0 numbers"),
        ("0 0 0 0 0 0 0 1\n1 nan 0 0 0 0 0 1\n", "row 2"),
        ("0 0 0 0 0 0 0 1\n1 0 0\n", "not rows of numbers"),
    ],
)
def test_a_bad_trajectory_is_refused_with_its_cause(folder, tmp_path, pcsimp, text, cause):
    (tmp_path / "poses.txt").write_text(text)
    flags = "--trajectory", tmp_path / "poses.txt", "-o", tmp_path / "map.pcd"
    code, _, errors = pcsimp("map", folder, *flags)
    assert (code, cause in errors, (tmp_path / "map.pcd").exists()) == (2, True, False)


@pytest.mark.parametrize("notes", [[], ["calib.txt", "times.txt"]])
def test_frames_one_folder_down_are_pointed_out(folder, tmp_path, pcsimp, notes):
    for name in notes:
        (tmp_path / name).write_text("0.0\n")
    code, _, errors = pcsimp("map", tmp_path, "-o", tmp_path / "map.pcd")
    assert (code, f"in {folder};" in errors) == (2, True)


def test_frames_with_no_poses_are_registered_and_drawn(folder, tmp_path, pcsimp):
    require("matplotlib")
    flags = "-o", tmp_path / "map.pcd", "--picture", tmp_path / "map.png"
    assert pcsimp("map", folder, *flags)[0] == 0
    xyz = Transform.from_poses(ROUTE(0)[None]).apply(files.read(tmp_path / "map.pcd").xyz)
    assert drives.off(xyz) < 0.03
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("rate", [2, 10], ids=["keyframes", "every frame"])
def test_a_trajectory_corrects_a_bag(tmp_path, pcsimp, rate):
    frames = drives.frames(drives.sweep(t) for t in robots.ticks(0, 2))
    bag = bags.record(tmp_path / "bag", drives.in_order(drives.odometry(DRIFTING, 2), frames))
    (tmp_path / "poses.tum").write_text(tum(robots.ticks(0, 2, rate), robots.stamp(0) / 1e9))
    flags = "--trajectory", tmp_path / "poses.tum", "--refine-poses", "off"
    assert pcsimp("map", bag, "-o", tmp_path / "map.pcd", *flags)[0] == 0
    assert drives.off(files.read(tmp_path / "map.pcd").xyz) < 0.005
