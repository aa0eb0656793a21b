"""References that hold their settings, limits without a reference, maps, and reports."""

import json
from dataclasses import replace

import numpy as np
import pytest

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import peers, simulator
from pcsimp_ros.evaluation.differences import Frame, Limits
from pcsimp_ros.io import files
from pcsimp_ros.io.messages import SCAN
from support import bags, require
from support.clouds import room

require("matplotlib", "fpsample", "plyfile", "laspy")


@pytest.fixture
def drive(tmp_path):
    return bags.record(tmp_path / "drive", bags.frames(4))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_reference_holds_its_flags_and_those_given_win(tmp_path, pcsimp, storage):
    entries = sorted([*bags.frames(2), *bags.frames(2, "/rear")], key=lambda entry: entry[2])
    drive, reference = bags.record(tmp_path / "drive", entries), tmp_path / "reference"
    flags = ["--points", 77, "--seed", 3, "--crop-range", 0.5, "inf", "--topic", "/rear"]
    assert pcsimp("simplify", drive, "-o", reference, "--storage", storage, *flags)[0] == 0
    assert pcsimp("check", drive, "--against", reference)[:2] == (0, "ok /rear: 2 frames\n")
    assert pcsimp("check", drive, "--against", reference, "--ratio", 0.2)[0] == 1
    assert [cloud.width for cloud in bags.clouds(reference, "/rear")] == [77, 77]


def test_a_sensor_that_only_the_reference_has_fails(tmp_path, pcsimp):
    entries = sorted([*bags.frames(2), *bags.frames(2, "/rear")], key=lambda entry: entry[2])
    pcsimp("simplify", bags.record(tmp_path / "both", entries), "-o", tmp_path / "reference")
    front = bags.record(tmp_path / "front", bags.frames(2))
    code, output, _ = pcsimp("check", front, "--against", tmp_path / "reference")
    assert (code, "FAIL /rear" in output) == (1, True)


@pytest.mark.parametrize("moved", [slice(None), slice(0, 100)], ids=["all", "a twentieth"])
def test_a_tolerance_does_not_pass_the_reference_of_another_input(moved):
    xyz = room(2000)
    other = xyz.copy()
    other[moved] += 30
    given, kept, wanted = map(PointCloud.from_xyz, (xyz, xyz[::10], other[::10]))
    assert "another input" in Frame(0, given, kept, wanted, True).problem(Limits(0.1, {}))


def test_settings_that_this_release_lacks_are_named(tmp_path, pcsimp, drive):
    pcsimp("simplify", drive, "-o", tmp_path / "reference", "--seed", 3)
    metadata = tmp_path / "reference/metadata.yaml"
    metadata.write_text(metadata.read_text().replace("seed", "magic"))
    code, _, errors = pcsimp("check", drive, "--against", tmp_path / "reference")
    assert (code, "no setting named magic" in errors) == (2, True)


@pytest.mark.parametrize(
    ("flags", "code"),
    [("--max-mean 1", 0), ("--max-mean 0.001", 1), ("", 2), ("--tolerance 1 --max-mean 1", 2)],
)
def test_limits_need_no_reference(pcsimp, drive, flags, code):
    assert pcsimp("check", drive, *flags.split())[0] == code


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".laz", ".pcsimp"])
def test_a_map_is_built_again_and_compared(tmp_path, pcsimp, drive, suffix):
    saved = tmp_path / f"map{suffix}"
    assert pcsimp("map", drive, "-o", saved, "--points", 1500)[0] == 0
    flags = [] if suffix in (".pcd", ".ply") else ["--points", 1500]
    assert pcsimp("check", drive, "--against", saved, *flags)[:2] == (0, "ok map: 1,500 points\n")
    assert pcsimp("check", drive, "--against", saved, "--points", 1480)[0] == 1
    assert pcsimp("check", drive, "--against", saved, "--points", 1480, "--tolerance", 0.05)[0] == 0


@pytest.mark.parametrize("limit", ["--tolerance 0.02", "--max-p99 0.1"])
def test_both_a_ghost_and_a_hole_fail_a_map(tmp_path, pcsimp, limit):
    clean = room(3000, 0)
    ghost = np.random.default_rng(0).normal(clean.mean(axis=0), 0.03, (90, 3))
    for name, xyz in ("clean", clean), ("haunted", np.vstack([clean[:-40], ghost])):
        files.write(tmp_path / f"{name}.npy", PointCloud.from_xyz(xyz))
    for built, wanted, code in (
        ("clean", "clean", 0),
        ("clean", "haunted", 1),
        ("haunted", "clean", 1),
    ):
        pair = tmp_path / f"{built}.npy", "--against", tmp_path / f"{wanted}.npy"
        assert pcsimp("check", *pair, *limit.split(), "--html", tmp_path / "page.html")[0] == code
        assert (tmp_path / "page.html").read_text().count("<img") == 2 * code


def test_the_page_of_a_failure_shows_the_worst_frame_and_not_the_first():
    from pcsimp_ros.evaluation.failure_pictures import of_frames

    given = PointCloud.from_xyz(room(2000, 0))
    frames = [
        Frame(number, replace(given), given.take(np.arange(0, 2000, step)), None, False)
        for number, step in enumerate([1, 10, 100, 20])
    ]
    pictures = of_frames("/points", frames, Limits(None, {"mean": 0.01}))
    assert "/points: the worst frame, number 2, before and after" in pictures
    assert all(png.startswith(b"\x89PNG") for png in pictures.values())


@pytest.mark.parametrize("flag", ["--junit", "--json", "--html"])
def test_our_reports_are_written_again_and_other_files_are_not(tmp_path, pcsimp, drive, flag):
    report = tmp_path / "report"
    for limit, code in (0.001, 1), (1, 0):
        assert pcsimp("check", drive, "--max-mean", limit, flag, report)[0] == code
        assert ("mean error is" in report.read_text()) == bool(code)
    assert pcsimp("check", drive, "--against", tmp_path / "lost", flag, report)[0] == 2
    assert "there is no reference" in report.read_text()
    report.write_text("My own notes.")
    assert pcsimp("check", drive, "--max-mean", 1, flag, report)[0] == 2
    assert report.read_text() == "My own notes."


def test_compare_covers_a_bag_and_leaves_a_grid_untimed_if_none_is_compiled(
    tmp_path, pcsimp, drive, monkeypatch
):
    monkeypatch.setattr(peers, "compiled_libraries", dict)
    reports = "--json", tmp_path / "a.json", "--html", tmp_path / "a.html"
    assert pcsimp("compare", drive, "--all", *reports)[0] == 0
    found = json.loads((tmp_path / "a.json").read_text())
    ours = [frame["methods"]["adaptive"] for frame in found["frames"]]
    assert len(ours) == 4
    assert found["methods"]["adaptive"]["mean"] == pytest.approx(np.mean([f["mean"] for f in ours]))
    assert found["methods"]["adaptive"]["worst"] == max(f["worst"] for f in ours)
    assert found["methods"]["voxel grid"]["seconds"] is None
    assert (tmp_path / "a.html").read_text().count("<img") == 5


def test_a_scan_bag_that_grows_says_so_and_its_scans_can_be_replaced(tmp_path, pcsimp):
    scans = [simulator.lms100_scan(simulator.nodding, n / 50) for n in range(50)]
    entries = [("/scan", SCAN, n + 1, scan) for n, scan in enumerate(scans)]
    source = bags.record(tmp_path / "in", entries, compression="FILE")
    _, summary, notes = pcsimp("simplify", source, "-o", tmp_path / "kept")
    sizes = [sum(map(len, bags.files_in(tmp_path / name).values())) for name in ("in", "kept")]
    assert f"{sizes[0]:,} bytes in, {sizes[1]:,} out" in summary
    assert sizes[1] > sizes[0]
    assert "the bag grew" in notes
    assert "--replace-scans" in notes
    assert pcsimp("simplify", source, "-o", tmp_path / "replaced", "--replace-scans")[0] == 0
    kept = bags.contents(tmp_path / "kept")
    assert bags.contents(tmp_path / "replaced") == {"/scan/points": kept["/scan/points"]}
