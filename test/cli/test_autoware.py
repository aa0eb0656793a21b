"""`pcsimp convert --format autoware`, held to what Autoware's pointcloud_map_loader demands."""

import numpy as np
import pytest

from pcsimp_ros import compress, read, write
from support import require
from support.bags import files_in
from support.maps import in_order, street

require("yaml", "plyfile")
import yaml  # noqa: E402

XYZ = street()[::10]


@pytest.fixture
def export(pcsimp, tmp_path):
    def call(xyz, *flags, fields=None, frame="map"):
        write(tmp_path / "map.ply", xyz, fields, frame=frame, overwrite=True)
        output = ["-o", tmp_path / "out", "--format", "autoware"]
        return pcsimp("convert", tmp_path / "map.ply", *output, *flags)

    return call


def load(folder):
    """Checks the folder, and returns the records of all its tiles."""
    listed = yaml.safe_load((folder / "pointcloud_map_metadata.yaml").read_text())
    sides = np.array([listed.pop("x_resolution"), listed.pop("y_resolution")])
    assert sides.tolist() == [20, 20]
    assert sorted(listed) == sorted(path.name for path in (folder / "pointcloud_map.pcd").iterdir())
    layouts, parts = set(), []
    for name, corner in listed.items():
        assert [type(value) for value in corner] == [int, int]
        header, data = (folder / "pointcloud_map.pcd" / name).read_bytes().split(b"DATA binary\n")
        lines = dict(line.split(" ", 1) for line in header.decode().splitlines())
        names = lines["FIELDS"].split()
        assert (set(lines["SIZE"].split()), set(lines["TYPE"].split())) == ({"4"}, {"F"})
        layouts.add(lines["FIELDS"])
        parts.append(np.frombuffer(data, "<f4").reshape(int(lines["POINTS"]), len(names)))
        assert ((parts[-1][:, :2] >= corner) & (parts[-1][:, :2] < corner + sides)).all()
    assert len(layouts) == 1
    return np.vstack(parts)


@pytest.mark.parametrize("offset", [0, -300, 99_000])
def test_each_point_is_in_its_one_tile_with_its_intensity(export, tmp_path, offset):
    xyz = XYZ + np.array([offset, offset, 0])
    fields = {"reflectivity": np.arange(len(xyz), dtype="u2"), "ring": np.zeros(len(xyz), "u1")}
    code, _, notes = export(xyz, fields=fields)
    assert code == 0
    assert "'ring'" in notes
    expected = in_order(xyz.astype("f4"), fields["reflectivity"])
    assert np.array_equal(in_order(load(tmp_path / "out")), expected)
    assert len(read(tmp_path / "out/pointcloud_map.pcd").xyz) == len(xyz)


def test_a_point_that_rounds_onto_an_edge_belongs_to_the_next_tile(export, tmp_path):
    assert export([[40 - 1e-9, 0, 0], [-1e-9, -20, 0], [np.nan, 0, 0]])[0] == 0
    assert len(load(tmp_path / "out")) == 2
    names = sorted(path.name for path in (tmp_path / "out/pointcloud_map.pcd").iterdir())
    assert names == ["tile_-20_-20.pcd", "tile_40_0.pcd"]


def test_a_map_that_float32_would_coarsen_needs_consent(export, tmp_path):
    far = XYZ + np.array([500_000, 4_000_000, 0])
    code, _, error = export(far)
    assert (code, "--precision" in error, (tmp_path / "out").exists()) == (2, True, False)
    assert export(far, "--precision", 0.25)[0] == 0
    assert len(load(tmp_path / "out")) == len(far)


def test_another_frame_and_filled_in_points_are_named(export, pcsimp, tmp_path):
    assert export(XYZ)[2] == ""
    assert "'odom'" in export(XYZ, "--force", frame="odom")[2]
    (tmp_path / "a.pcsimp").write_bytes(compress(XYZ, bytes=1000))
    notes = pcsimp("convert", tmp_path / "a.pcsimp", "-o", tmp_path / "b", "--format", "autoware")
    assert "not measurements" in notes[2]


def test_force_leaves_no_tile_of_the_earlier_map(export, tmp_path):
    assert export(XYZ)[0] == 0
    assert "--force" in export(XYZ)[2]
    assert export(XYZ, "--force", "--region", 0, 0, 10, 10)[0] == 0
    inside = (np.abs(XYZ[:, :2] - 5) <= 5).all(axis=1)
    assert len(load(tmp_path / "out")) == inside.sum()


@pytest.mark.parametrize("name", ["lanelet2_map.osm", "pointcloud_map.pcd/mine.pcd"])
def test_force_spares_a_folder_with_the_users_own_files(export, tmp_path, name):
    export(XYZ)
    (tmp_path / "out" / name).write_text("a week of work")
    before = files_in(tmp_path / "out")
    code, _, error = export(XYZ[:10], "--force")
    assert (code, "not replaced" in error) == (2, True)
    assert files_in(tmp_path / "out") == before


def test_force_spares_tiles_that_are_the_input(export, pcsimp, tmp_path):
    export(XYZ)
    flags = ["--format", "autoware", "--force", "--region", 0, 0, 10, 10]
    assert pcsimp("convert", tmp_path / "out/pointcloud_map.pcd", "-o", tmp_path / "out", *flags)[0]
    assert len(load(tmp_path / "out")) == len(XYZ)
