"""Commands on a folder of recordings."""

import json
import os
import shutil
import signal
from argparse import Namespace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.local import DIED, run_locally
from pcsimp_ros.cli.batch.recordings import bags_in
from pcsimp_ros.cli.results import Result
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io import files
from support import bags
from support.clouds import room

NAMES = ["monday/run_1", "monday/run_2", "tuesday.mcap"]


def bare(path, first=0, count=3):
    """Records one file with no metadata."""
    folder = bags.record(path.with_name("recording"), bags.frames(count, first=first))
    next(folder.glob("*.mcap")).rename(path)
    shutil.rmtree(folder)


@pytest.fixture
def fleet(tmp_path):
    folder = tmp_path / "fleet"
    (folder / "monday").mkdir(parents=True)
    bags.record(folder / NAMES[0], bags.frames(2))
    bags.record(folder / NAMES[1], bags.frames(3), "SQLITE3")
    bare(folder / NAMES[2], count=4)
    (folder / "notes.txt").write_text("The sensor was cleaned on Monday.")
    return folder


@pytest.fixture
def statuses(pcsimp, tmp_path):
    def run(*arguments):
        pcsimp(*arguments, "--json", tmp_path / "report.json")
        report = json.loads((tmp_path / "report.json").read_text())
        return [entry["status"] for entry in report["recordings"]]

    return run


def test_the_layout_is_mirrored_and_a_bad_bag_fails_alone(fleet, tmp_path, pcsimp):
    (fleet / "monday/<broken>\x1b.bag").write_bytes(b"no bag")
    out, junit = tmp_path / "out", tmp_path / "junit.xml"
    code, table, _ = pcsimp("simplify", fleet, "-o", out, "--points", 150, "--junit", junit)
    assert code == 2
    assert "4 in all: 3 ok, 1 with an error" in table
    assert "\x1b" not in table
    assert table.split("\ntotal")[1].split()[:2] == ["18,000", "1,350"]
    suite = ElementTree.parse(junit).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "0", "1"]
    for name in NAMES:
        alone = tmp_path / "alone" / Path(name).with_suffix("")
        assert pcsimp("simplify", fleet / name, "-o", alone, "--points", 150)[0] == 0
    assert bags.files_in(out) == bags.files_in(tmp_path / "alone")


def test_only_what_has_changed_is_done_again(fleet, tmp_path, statuses):
    command = "simplify", fleet, "-o", tmp_path / "out"
    assert statuses(*command) == ["ok"] * 3
    assert statuses(*command, "--threads", 2) == ["skipped"] * 3
    bare(fleet / "tuesday.mcap", first=9)
    shutil.rmtree(tmp_path / "out/monday/run_2")
    assert statuses(*command) == ["ok", "skipped", "ok"]
    assert statuses(*command, "--points", 120) == ["ok"] * 3
    assert bags.clouds(tmp_path / "out/monday/run_1", "/points")[0].width == 120


def test_outputs_that_are_not_this_recordings_need_force(fleet, tmp_path, statuses):
    out = tmp_path / "out"
    statuses("simplify", fleet, "-o", out)
    with (out / "tuesday/metadata.yaml").open("a") as file:
        file.write("# Checked by hand.\n")
    before = bags.files_in(out)
    assert statuses("simplify", fleet, "-o", out) == ["error", "skipped", "skipped"]
    other = shutil.copytree(fleet, tmp_path / "another_robot")
    assert statuses("simplify", other, "-o", out, "--points", 7) == ["error"] * 3
    assert bags.files_in(out) == before
    assert statuses("simplify", other, "-o", out, "--force") == ["ok"] * 3


@pytest.mark.parametrize("output", ["fleet/out", "fleet", ".", "map.pcd"])
def test_the_output_must_be_a_folder_apart_from_the_input(fleet, tmp_path, pcsimp, output):
    before = bags.files_in(tmp_path)
    assert pcsimp("simplify", fleet, "-o", tmp_path / output, "--force")[0] == 2
    assert bags.files_in(tmp_path) == before


@pytest.mark.parametrize("maker", ["simplify --points 150", "compress", "map --points 1000"])
def test_check_finds_each_reference_and_never_skips_a_failure(fleet, tmp_path, statuses, maker):
    command, *flags = maker.split()
    assert statuses(command, fleet, "-o", tmp_path / "out", *flags) == ["ok"] * 3
    bare(fleet / "tuesday.mcap", first=9)
    check = "check", fleet, "--against", tmp_path / "out"
    assert statuses(*check) == ["failed", "ok", "ok"]
    bare(fleet / "wednesday.mcap")
    assert statuses(*check) == ["failed", "error", "skipped", "skipped"]


def test_info_counts_each_recording_and_writes_nothing_among_them(fleet, pcsimp):
    before = bags.files_in(fleet)
    code, table, _ = pcsimp("info", fleet)
    assert code == 0
    assert table.split("\ntotal")[1].split()[:5] == ["3", "9", "9", "0", "18,000"]
    assert pcsimp("info", fleet)[1].count("skipped") == 3
    assert bags.files_in(fleet) == before


def test_a_folder_of_files_is_compressed_one_by_one(tmp_path, pcsimp):
    for name in "a.pcd", "sub/b.npy":
        files.write(tmp_path / "in" / name, PointCloud.from_xyz(room(500, 0)))
    assert pcsimp("compress", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    assert sorted(bags.files_in(tmp_path / "out")) == ["a.pcsimp", "sub/b.pcsimp"]
    assert len(files.read(tmp_path / "out/sub/b.pcsimp")) == 500


@pytest.mark.parametrize(("firsts", "found"), [((0, 3, 6), 0), ((0, 0, 0), 3), ((0, 900, 1800), 3)])
def test_numbered_files_are_one_recording_only_if_their_times_follow_on(tmp_path, firsts, found):
    for number, first in enumerate(firsts):
        bare(tmp_path / f"run_{number}.mcap", first)
    assert len(bags_in(tmp_path)) == found


def test_no_two_recordings_share_an_output_and_links_make_no_loop(tmp_path):
    (tmp_path / "a").mkdir()
    for name in "a.bag", "a.mcap", "a_bag.db3", "a/b.bag", "._a.bag":
        (tmp_path / name).touch()
    (tmp_path / "a/back").symlink_to(tmp_path)
    assert [bag.stem for bag in bags_in(tmp_path)] == ["a_bag_", "a_mcap", "a_bag", "a/b"]


def test_a_link_does_not_take_a_recordings_name(fleet, tmp_path):
    bags.record(tmp_path / "elsewhere", bags.frames(1))
    (fleet / "remote").symlink_to(tmp_path / "elsewhere")
    expected = bags_in(fleet)
    links = {
        "latest": "monday/run_2",
        "last_day": "monday",
        "last_remote": "remote",
        "latest.mcap": "tuesday.mcap",
        "part.mcap": next((fleet / NAMES[0]).glob("*.mcap")),
    }
    for name, target in links.items():
        (fleet / name).symlink_to(target)
    assert sorted(bags_in(fleet)) == sorted(expected)
    assert len(expected) == 4


def test_a_folder_of_copc_files_gives_plain_laz(tmp_path, pcsimp):
    files.write(tmp_path / "in/a.laz", PointCloud.from_xyz(room(500, 0)))
    (tmp_path / "in/a.laz").rename(tmp_path / "in/a.copc.laz")
    assert pcsimp("simplify", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    assert sorted(bags.files_in(tmp_path / "out")) == ["a.laz"]


def die_if_asked(options):
    if options.dies:
        os.kill(os.getpid(), signal.SIGKILL)
    return Result()


def test_a_job_that_kills_its_process_fails_alone():
    jobs = [Job(str(n), die_if_asked, Namespace(dies=n == 2), [], []) for n in range(6)]
    errors = {outcome.name: outcome.error for outcome in run_locally(jobs, 2)}
    assert errors == {str(n): DIED if n == 2 else "" for n in range(6)}
