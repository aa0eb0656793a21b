"""check, compare and info."""

import json
from xml.etree import ElementTree

import pytest

from support import bags, require

HOSTILE = '/<script>alert("x")</script>\x1b[31m&'


@pytest.fixture
def pair(tmp_path, pcsimp):
    source = bags.record(tmp_path / "in", bags.frames(4))
    assert pcsimp("simplify", source, "-o", tmp_path / "reference")[0] == 0
    return source, "--against", tmp_path / "reference"


def test_check_names_the_first_frame_that_differs(tmp_path, pcsimp, pair):
    entries = list(bags.frames(4))
    entries[2][3]["data"][12::16] ^= 1
    changed = bags.record(tmp_path / "changed", entries)
    code, output, _ = pcsimp("check", changed, *pair[1:], "--junit", tmp_path / "junit.xml")
    assert code == 1
    assert "frame 2 (stamp 1455912720.987587873) differs: 200 of its 200 records" in output
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "frame 2" in suite.find("testcase/failure").get("message")


@pytest.mark.parametrize(("frames", "text"), [(3, "has more frames"), (5, "ends before it")])
def test_check_notices_missing_and_extra_frames(tmp_path, pcsimp, pair, frames, text):
    code, output, _ = pcsimp(
        "check", bags.record(tmp_path / "other", bags.frames(frames)), *pair[1:]
    )
    assert (code, text in output) == (1, True)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", 0),
        ("--ratio 0.2", 1),
        ("--feature-ratio 0.3", 1),
        ("--feature-ratio 0.45 --tolerance 0.2", 0),
        ("--feature-ratio 0 --tolerance 0.001", 1),
        ("--feature-ratio 0.3 --max-worst 2", 0),
        ("--max-mean 0.01", 1),
    ],
)
def test_check_exactly_and_within_limits(pcsimp, pair, flags, expected):
    assert pcsimp("check", *pair, *flags.split())[0] == expected


def test_compare_writes_figures_and_a_page_in_which_names_stay_text(tmp_path, pcsimp):
    require("fpsample", "matplotlib")
    source = bags.record(tmp_path / "in", bags.frames(2, HOSTILE))
    code, output, _ = pcsimp(
        "compare", source, "--json", tmp_path / "a.json", "--html", tmp_path / "a.html"
    )
    methods = json.loads((tmp_path / "a.json").read_text())["methods"]
    assert code == 0
    assert list(methods) == ["adaptive", "paper", "voxel grid", "random", "farthest point"]
    assert all(
        abs(m["points"] - 200) <= 1 and m["bytes"] == 16 * m["points"] for m in methods.values()
    )
    assert methods["adaptive"]["mean"] < methods["random"]["mean"]
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count('src="data:image/png') == page.count("src=") == 4
    assert "\x1b" not in output


def test_info_on_real_data(data, pcsimp):
    output = pcsimp("info", data / "bags/ouster_os1_ros1_profile.mcap")[1]
    for text in (
        "/os1_cloud_node/points: 2 x",
        "frame: os1_lidar",
        "ring uint8",
        "131,072 a message, 65.",
    ):
        assert text in output
    assert "307,200, 17.2% invalid" in pcsimp("info", data / "formats/office1.pcd")[1]
    assert "no PointCloud2" in pcsimp("info", data / "bags/vlp16_packets_only")[1]
