import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from pcsimp_ros.io.messages import CLOUD, SCAN
from pcsimp_ros.ros.launcher import wait_for
from support import bags
from support.clouds import room
from support.limits import run_limited
from support.messages import cloud, scan

COMMAND = [sys.executable, "-m", "pcsimp_ros.cli.main"]
BAGS = [
    "sick_lms1xx_static.bag",
    "ouster_os1_ros1_profile.mcap",
    "hokuyo_odom_tf.bag",
    "turtlebot4_rplidar",
    "neato_scan_and_cloud/finite_state_controller_demo_0.db3",
    "icp_clouds_mcap",
]


@pytest.fixture
def bag(tmp_path):
    return bags.record(tmp_path / "in", bags.frames())


@pytest.fixture
def points(tmp_path):
    np.save(tmp_path / "in.npy", room())
    return tmp_path / "in.npy"


@pytest.mark.parametrize("name", BAGS)
def test_real_bags_lose_no_message_and_pass_their_own_check(data, tmp_path, pcsimp, name):
    from pcsimp_ros.io.bags.reader import Bag

    source, out = data / "bags" / name, tmp_path / "out"
    code, _, errors = pcsimp("simplify", source, "-o", out)
    assert code == 0
    assert all("the bag grew" in line for line in errors.splitlines())
    written = bags.contents(out)
    originals = bags.contents(source) if source.is_dir() or source.suffix == ".db3" else {}
    with Bag(source) as given:
        for topic in filter(lambda topic: topic.count, given.topics):
            assert len(written[topic.name]) == topic.count
            if topic.type == SCAN:
                assert len(written[f"{topic.name}/points"]) == topic.count
            if topic.type != CLOUD and originals:
                assert written[topic.name] == originals[topic.name]
    assert pcsimp("check", source, "--against", out)[0] == 0


def test_a_bag_of_packets_says_what_to_do(data, tmp_path, pcsimp):
    code, _, errors = pcsimp("simplify", data / "bags/vlp16_packets_only", "-o", tmp_path / "out")
    assert code == 2
    assert "/velodyne_packets" in errors
    assert "velodyne_transform_node" in errors


def test_topics_markers_storage_and_threads(tmp_path, pcsimp):
    entries = [
        *bags.frames(),
        *bags.frames(topic="/rear"),
        ("/scan", SCAN, 9, scan(np.full(541, 3))),
    ]
    source = bags.record(tmp_path / "in", entries)
    flags = "--topic", "points", "--topic", "/scan", "--points", 50, "--markers"
    assert pcsimp("simplify", source, "-o", tmp_path / "a", *flags, "--threads", 1)[0] == 0
    assert pcsimp("simplify", source, "-o", tmp_path / "b", *flags, "--storage", "sqlite3")[0] == 0
    written = bags.contents(tmp_path / "a")
    assert written == bags.contents(tmp_path / "b")
    assert {t: len(m) for t, m in written.items() if "clusters" in t} == {
        "/points/clusters": 3,
        "/scan/clusters": 1,
    }
    widths = [
        bags.clouds(tmp_path / "a", topic)[0].width
        for topic in ("/points", "/rear", "/scan/points")
    ]
    assert widths == [50, 2000, 50]


def test_a_malformed_frame_is_copied_and_named(tmp_path, pcsimp):
    source = bags.record(
        tmp_path / "in", [("/points", CLOUD, 1, cloud(room(9), width=10)), *bags.frames()]
    )
    code, _, errors = pcsimp("simplify", source, "-o", tmp_path / "out")
    assert code == 0
    assert "1 of /points were copied unreduced" in errors
    assert [m.width for m in bags.clouds(tmp_path / "out", "/points")] == [10, 200, 200, 200]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.pcd -o out.pcd", "No such file"),
        ("absent -o out", "No such file"),
        ("in.npy -o out.docx", "must end in one of"),
        ("in.npy -o out.pcd --ratio 10", "ratio must be"),
        ("in.npy -o out.pcd --points many", "--points"),
        ("in.npy -o in.npy --force", "overwrite the input"),
        ("in.npy -o link.npy --force", "overwrite the input"),
        ("in.npy -o in.npy/out.pcd", "cannot write"),
        ("in.npy -o taken.pcd", "--force"),
        ("in -o . --force", "overwrite the input"),
        ("in/in.mcap -o in --force", "overwrite the input"),
        ("in -o in/in.mcap --force", "overwrite the input"),
        ("in -o papers --force", "more than a bag"),
        ("in -o out --topic /lidar", "use one of /points"),
        ("in -o out.pcd", "pcsimp map"),
        ("papers -o out", "no bag"),
        ("papers/thesis.tex -o out.pcd", "type is unknown"),
    ],
)
@pytest.mark.usefixtures("bag")
def test_bad_input_gets_one_line_and_changes_nothing(
    tmp_path, points, pcsimp, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "papers").mkdir()
    for name in "papers/thesis.tex", "taken.pcd":
        (tmp_path / name).write_text("mine")
    os.link(points, tmp_path / "link.npy")

    def state():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = state()
    code, output, errors = pcsimp("simplify", *arguments.split())
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert state() == before


def test_force_replaces_a_bag(bag, tmp_path, pcsimp):
    for count in 10, 20:
        assert pcsimp("simplify", bag, "-o", tmp_path / "out", "--points", count, "--force")[0] == 0
    assert bags.clouds(tmp_path / "out", "/points")[0].width == 20


@pytest.mark.parametrize(("package", "output"), [("plyfile", "a.ply"), ("rosbags", "")])
def test_a_missing_package_is_named_with_its_remedy(bag, points, tmp_path, package, output):
    code = "import sys; sys.modules.update(plyfile=None, rosbags=None, ruamel=None); "
    code += "from pcsimp_ros.cli.main import main; sys.exit(main())"
    arguments = ["simplify", points if output else bag, "-o", tmp_path / (output or "out")]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert done.stderr.startswith(f"pcsimp: error: this needs the package {package};")
    command = done.stderr.replace(" --user ", " ")  # That flag is there outside a venv.
    assert f"pip install numpy=={np.__version__} " in command
    assert "plyfile" in done.stderr
    assert "rosbags" in done.stderr


@pytest.mark.parametrize(
    "output", ["a.pcd", "a.ply", "a.laz", "a.npy", "a.drc", "a.csv", "mcap", "sqlite3"]
)
def test_a_full_disk_leaves_nothing(bag, points, tmp_path, output):
    arguments = [points] if "." in output else [bag, "--storage", output]
    command = [*COMMAND, "simplify", *arguments, "-o", tmp_path / output, "--ratio", "1"]
    done = run_limited("-f 8", command)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "cannot write" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "in.npy"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_an_interruption_leaves_nothing(tmp_path, number):
    source = bags.record(tmp_path / "in", bags.frames(300))
    command = [*COMMAND, "simplify", source, "-o", tmp_path / "out", "--method", "paper"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: any(tmp_path.glob(".out*/out/*")), "the draft")
        process.send_signal(number)
        assert process.communicate()[1] == "pcsimp: interrupted\n"
    assert process.returncode in (130, -signal.SIGINT)  # a shell shows both as 130
    assert list(tmp_path.iterdir()) == [source]
