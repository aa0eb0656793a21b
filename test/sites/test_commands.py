"""Sites through the commands and the library."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcsimp_ros
from pcsimp_ros.evaluation.scene import Solid
from pcsimp_ros.io import files
from pcsimp_ros.io.sites.index import Site
from support import bags, drives, robots
from support.clouds import room
from support.robots import matrix, sensor_pose
from support.sites import GAP, drive, stack, tile_names, widest_gap

VERSION_1 = Path(__file__).parent / "version_1"
TIMES = range(0, 40, 2)


@pytest.fixture
def ok(pcsimp):
    def call(*words):
        code, output, errors = pcsimp(*words)
        assert code == 0, errors
        return output + errors

    return call


def bag(path, entries):
    path.parent.mkdir(exist_ok=True)
    return bags.record(path, drives.in_order(entries))


@pytest.fixture
def site(tmp_path, ok):
    ok(
        "map",
        bag(tmp_path / "bag", drive(TIMES)),
        "-o",
        tmp_path / "a.site",
        "--map-gap",
        GAP,
        "--keep-moving",
    )
    return tmp_path / "a.site"


def test_info_convert_check_and_the_library_take_a_site(tmp_path, site, ok):
    whole = pcsimp_ros.read(site)
    assert f"points: {len(whole):,}, in" in ok("info", site)
    ok("convert", site, "-o", tmp_path / "part.pcd", "--region", 40, -5, 70, 5)
    is_inside = ((whole.xyz[:, :2] >= (40, -5)) & (whole.xyz[:, :2] <= (70, 5))).all(axis=1)
    assert len(files.read(tmp_path / "part.pcd")) == is_inside.sum() > 0
    for command, name in (
        ("simplify", "few.pcd"),
        ("compress", "small.pcsimp"),
        ("convert", "a.yaml"),
    ):
        ok(command, site, "-o", tmp_path / "out" / name)
    assert "ok map" in ok("check", tmp_path / "bag", "--against", site)
    built = pcsimp_ros.build_map(tmp_path / "bag", map_gap=GAP, keep_moving=True)
    assert (len(built), built.frame) == (len(whole), whole.frame)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.site", "bag", "out", "part.pcd"]


def test_any_cloud_becomes_a_site_and_can_be_extended(tmp_path, ok):
    xyz = room(3000) * 20 + np.array([5e5, 4e6, 0])
    pcsimp_ros.write(tmp_path / "utm.pcd", xyz, {"ring": np.arange(3000, dtype="u2")}, frame="map")
    ok("convert", tmp_path / "utm.pcd", "-o", tmp_path / "utm.site")
    back = pcsimp_ros.read(tmp_path / "utm.site")
    assert np.abs(back.xyz - xyz[back.fields["ring"]]).max() < 0.00051
    for old in "utm.pcd", "utm.site":
        source = bag(tmp_path / f"bag_{old[4:]}", drive([0]))
        said = ok(
            "map", source, "--extend", tmp_path / old, "-o", tmp_path / "more.site", "--force"
        )
        assert "the field 'ring'" in said
        assert (
            widest_gap(files.read(tmp_path / "more.site").xyz, np.vstack([xyz, stack([0])])) <= 0.1
        )


def test_a_damaged_tile_is_named_and_the_rest_opens(tmp_path, site, ok):
    index = Site.open(site)
    torn, missing, *_ = index.tiles.values()
    (site / "tiles" / torn.file).write_bytes((site / "tiles" / torn.file).read_bytes()[:-3])
    (site / "tiles" / missing.file).unlink()
    for said in ok("info", site), ok("convert", site, "-o", tmp_path / "rest.pcd"):
        assert torn.file in said
        assert missing.file in said
    assert len(files.read(tmp_path / "rest.pcd")) == index.points - torn.points - missing.points


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade pcsimp"),
        ({"side": 0}, "damaged"),
        ({"tiles": 7}, "damaged"),
        ({"tiles": [{"x": 0, "y": 0, "file": "../../secret.pcsimp", "points": 1}]}, "is no tile"),
    ],
)
def test_a_bad_index_is_refused(tmp_path, pcsimp, change, cause):
    site = shutil.copytree(VERSION_1 / "room.site", tmp_path / "a.site")
    (site / "index.json").write_text(
        json.dumps(json.loads((site / "index.json").read_text()) | change)
    )
    code, _, errors = pcsimp("info", site)
    assert (code, cause in errors) == (2, True)


@pytest.mark.parametrize(("name", "offset"), [("room", (0, 0, 0)), ("utm", (5e5, 4e6, 0))])
def test_sites_of_version_1_open_for_good(name, offset):
    cloud = pcsimp_ros.read(VERSION_1 / f"{name}.site")
    numbers = cloud.fields["intensity"].astype(int)
    assert (cloud.frame, sorted(numbers)) == ("map", list(range(300)))
    lattice = np.stack(
        [numbers % 20 * 1.7 - 9, numbers // 20 * 2.3 - 11, numbers % 7 * 0.25], axis=1
    )
    assert np.abs(cloud.xyz - offset - lattice).max() < 1e-5


def test_force_replaces_a_site_but_no_folder_with_other_things(site, pcsimp):
    words = "map", site.parent / "bag", "-o", site, "--force", "--duration", 0.3
    assert pcsimp(*words)[0] == 0
    (site / "notes.txt").write_text("mine")
    assert (pcsimp(*words)[0], (site / "notes.txt").read_text()) == (2, "mine")


def fleet(folder, second_pose=sensor_pose, second_frame="map"):
    bag(folder / "one", drive(robots.ticks(0, 6, 2)))
    bag(folder / "two", drive(robots.ticks(4, 10, 2), second_pose, second_frame))
    return folder


def test_a_fleet_makes_one_site(tmp_path, ok):
    ok(
        "map",
        fleet(tmp_path / "fleet"),
        "-o",
        tmp_path / "a.site",
        "--map-gap",
        GAP,
        "--keep-moving",
    )
    xyz, seen = files.read(tmp_path / "a.site").xyz, stack(robots.ticks(0, 10, 2))
    assert widest_gap(xyz, seen) <= GAP
    assert len(xyz) < len(seen)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.site", "fleet"]


@pytest.mark.parametrize(
    ("shift", "frame", "cause"),
    [
        (matrix(), "odom", "is in the frame 'odom'"),
        (matrix(-16, 3, 0, 0.5), "map", "does not share"),
    ],
    ids=["name", "place"],
)
def test_a_fleet_that_shares_no_frame_is_refused(tmp_path, pcsimp, shift, frame, cause):
    folder = fleet(tmp_path / "fleet", lambda t: shift @ sensor_pose(t), frame)
    code, _, errors = pcsimp("map", folder, "-o", tmp_path / "a.site", "--jobs", 1)
    assert (code, cause in errors, (tmp_path / "a.site").exists()) == (2, True, False)


def visit(folder, van=(), shift=None):
    def pose(t):
        return (np.eye(4) if shift is None else shift) @ sensor_pose(t)

    times, route = robots.ticks(0, 5, 5), drives.simulator.driving(robots.SPEED)
    frames = drives.frames(drives.sweep(t, route, traffic=van) for t in times)
    return bag(folder, robots.links("map", drives.simulator.FRAME, pose, times) + frames)


def test_changes_are_what_came_and_went(tmp_path, ok, monkeypatch):
    monkeypatch.undo()
    old, new = ([Solid(x, -3, 2.5, 1, top=2.2, bottom=0.4)] for x in (17, 28))
    ok("map", visit(tmp_path / "monday", old), "-o", tmp_path / "a.site")
    words = "--extend", tmp_path / "a.site", "--changes", tmp_path / "changes"
    ok("map", visit(tmp_path / "friday", new), "-o", tmp_path / "b.site", *words)
    for name, middle in ("removed", 17), ("added", 28):
        xyz = files.read(tmp_path / f"changes/{name}.pcd").xyz
        is_van = (np.abs(xyz - (middle, -3, 1.3)) < (2.6, 1.1, 1)).all(axis=1)
        # What Monday's van hid from the road is seen for the first time, and counts as added.
        was_hidden = (xyz[:, 1] < -4) & (name == "added")
        assert is_van.sum() > max(300, 2 * was_hidden.sum())
        assert is_van[~was_hidden].mean() > 0.8
    assert (tmp_path / "changes/changes.png").read_bytes().startswith(b"\x89PNG")
    assert tile_names(tmp_path / "a.site") != tile_names(tmp_path / "b.site")


def test_a_recording_that_lies_off_the_site_is_refused_or_aligned(
    tmp_path, ok, pcsimp, monkeypatch
):
    monkeypatch.undo()
    ok("map", visit(tmp_path / "monday"), "-o", tmp_path / "a.site", "--map-gap", GAP)
    friday = visit(tmp_path / "friday", shift=matrix(0.5, -0.8, 0.2, 0.07))
    words = "map", friday, "--extend", tmp_path / "a.site", "-o", tmp_path / "b.site"
    code, _, errors = pcsimp(*words)
    assert (code, "4.0 degrees off the site; give --align" in errors) == (2, True)
    ok(*words, "--align")
    assert drives.off(files.read(tmp_path / "b.site").xyz) < 0.02


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a.yaml", "--map-gap", 0.1], "give that to pcsimp convert"),
        (["a.site", "--changes", "changes"], "give --extend"),
        (["a.site", "--align"], "give --extend"),
        (["a.site", "--bytes", 5000], "ends in .pcsimp"),
        (["a.site", "--precision", 0.1], "twice the precision"),
    ],
)
def test_flags_that_cannot_be_heeded_are_refused(tmp_path, pcsimp, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    code, _, errors = pcsimp("map", bag(tmp_path / "bag", drive([0])), "-o", *words)
    assert (code, cause in errors) == (2, True)
