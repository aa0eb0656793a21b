import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import pcsimp_ros
from pcsimp_ros import (
    Cloud,
    InputError,
    OutputError,
    PcsimpWarning,
    SettingError,
    open_bag,
    read,
    write,
)
from pcsimp_ros.io.messages import CLOUD, SCAN
from support import bags, messages, require
from support.clouds import room

require("plyfile", "laspy")
XYZ = room(500).astype(np.float32)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    monkeypatch.chdir(tmp_path)
    bags.record(tmp_path / "my_bag", bags.frames(3))
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert len(list(tmp_path.glob("frames/*.pcd"))) == 2


def test_every_public_name_loads_and_is_documented():
    assert set(pcsimp_ros.__all__) <= set(dir(pcsimp_ros))
    assert all(getattr(pcsimp_ros, name).__doc__ for name in pcsimp_ros.__all__)


@pytest.mark.parametrize("suffix", [".pcd", ".ply"])
def test_a_file_goes_out_and_comes_back(tmp_path, suffix):
    ring = np.arange(500, dtype=np.uint16)
    write(str(tmp_path / f"a{suffix}"), XYZ, {"ring": ring}, frame="map")
    cloud = read(str(tmp_path / f"a{suffix}"))
    assert np.array_equal(cloud.xyz, XYZ)
    assert np.array_equal(cloud.fields["ring"], ring)
    assert (cloud.frame, cloud.stamp, len(cloud)) == ("map", 0, 500)


def test_tiles_and_a_region_are_read(tmp_path):
    write(tmp_path / "0.pcd", XYZ[:200])
    write(tmp_path / "1.pcd", XYZ[200:])
    assert np.array_equal(read(tmp_path, region=[[1, -99], [99, 99]]).xyz, XYZ[XYZ[:, 0] >= 1])


def test_tiles_are_found_at_any_depth_and_other_files_are_named(tmp_path):
    write(tmp_path / "west.pcd", XYZ[:200])
    write(tmp_path / "east/0.npy", XYZ[200:] + np.array([1000, 0, 0]))
    (tmp_path / "old.e57").touch()
    with pytest.warns(PcsimpWarning, match=r"not taken as tiles: old\.e57"):
        assert len(read(tmp_path)) == len(XYZ)


def test_nothing_is_overwritten_unasked_and_a_folder_never(tmp_path):
    write(tmp_path / "a.pcd", XYZ)
    with pytest.raises(OutputError, match="overwrite=True"):
        write(tmp_path / "a.pcd", XYZ[:5])
    assert len(read(tmp_path / "a.pcd")) == 500
    write(tmp_path / "a.pcd", XYZ[:5], overwrite=True)
    assert len(read(tmp_path / "a.pcd")) == 5
    (tmp_path / "b.pcd").mkdir()
    with pytest.raises(OutputError, match="not an ordinary file"):
        write(tmp_path / "b.pcd", XYZ, overwrite=True)


def test_a_coordinate_system_is_kept_until_the_cloud_is_changed(tmp_path):
    import laspy

    las = laspy.create()
    las.xyz = XYZ
    las.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('LOCAL_CS["site"]'))
    las.write(tmp_path / "a.las")
    cloud = read(tmp_path / "a.las")
    write(tmp_path / "b.las", cloud)
    assert "site" in laspy.read(tmp_path / "b.las").header.vlrs[0].string
    cloud.xyz[:] += 5
    with pytest.warns(PcsimpWarning) as caught:
        write(tmp_path / "c.las", cloud)
    assert "coordinate system was not kept" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert np.allclose(read(tmp_path / "c.las").xyz, XYZ + 5, atol=0.01)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: read("absent.pcd"), InputError, "No such file"),
        (lambda: read("bag"), InputError, "use open_bag"),
        (lambda: read("a.csv", columns="x,y,z"), SettingError, "a list of names"),
        (lambda: write("a.jpg", XYZ), OutputError, "must end in"),
        (lambda: write("a.pcd", XYZ[:, :2]), InputError, r"must be \(N, 3\)"),
        (lambda: write("a.pcd", XYZ, {"ring": [1, 2]}), InputError, "each of the 500 points"),
        (lambda: write("a.pcd", XYZ, {"X": XYZ[:, 0]}), InputError, "other than x, y and z"),
        (lambda: write("a.pcd", XYZ, ratio=0.5), SettingError, "does not use ratio"),
        (lambda: open_bag("absent"), InputError, "No such file"),
        (lambda: open_bag("bag", start=-1), SettingError, "start must be"),
        (lambda: open_bag("bag", duration="2"), SettingError, "duration must be"),
        (lambda: open_bag("bag").frames("/lidar"), InputError, "use one of /points, /scan"),
        (lambda: open_bag("bag").frames(), SettingError, "name one of /points, /scan"),
    ],
)
def test_an_error_names_its_cause(tmp_path, monkeypatch, call, error, cause):
    monkeypatch.chdir(tmp_path)
    bags.record(tmp_path / "bag", [*bags.frames(1), ("/scan", SCAN, 1, messages.scan([1, 2]))])
    with pytest.raises(error, match=cause):
        call()
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]


def test_frames_are_the_callers_own_and_outlive_the_bag(tmp_path, capsys):
    with open_bag(bags.record(tmp_path / "bag", bags.frames())) as bag:
        frames = list(bag.frames())
        assert capsys.readouterr().err == ""
        unfinished = bag.frames(progress=True)
        next(unfinished)
        assert "0/3" in capsys.readouterr().err
    assert [frame.stamp - messages.STAMP for frame in frames] == [0, 10**8, 2 * 10**8]
    frames[1].xyz[:] *= 2
    assert np.allclose(frames[1].xyz, 2 * room(2000, 1))
    with pytest.raises(InputError, match="is closed"):
        next(unfinished)


def test_a_damaged_frame_raises_unless_it_is_to_be_skipped(tmp_path):
    damaged = "/points", CLOUD, 1, messages.cloud(XYZ, width=501)
    with open_bag(bags.record(tmp_path / "bag", [damaged, *bags.frames()])) as bag:
        with pytest.raises(InputError, match="do not fit 501"):
            list(bag.frames())
        with pytest.warns(PcsimpWarning, match="1 messages of /points were left out"):
            assert len(list(bag.frames(skip_damaged=True))) == 3


@pytest.mark.parametrize("xyz", [XYZ, np.zeros((0, 3)), np.full((2, 3), np.nan), np.ones((1, 3))])
def test_in_a_notebook_names_stay_text(xyz):
    name = '<script>"&</script>'
    fields = {name: xyz[:, 0], "label": np.full(len(xyz), name)}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        html = Cloud(xyz, fields, name)._repr_html_()
    page = ElementTree.fromstring(html.replace("<br>", ""))
    assert page.find(".//script") is None
    assert page.find("b").text.endswith(f"in {name}")
    assert name in [cell.text for cell in page.iter("td")]
    assert ("h1" in html) == bool(np.isfinite(xyz).any())
