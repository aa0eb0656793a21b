"""What a file says of its points goes with them from one format to the next."""

import subprocess
import sys

import numpy as np
import pytest

from pcsimp_ros import compress
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io import files
from pcsimp_ros.settings import Settings
from support import require
from support.maps import gaps, room

require("plyfile", "laspy", "DracoPy")
XYZ = room(0)[0][::10]


def converted(path, suffix):
    target = path.with_name(path.name + suffix)
    files.write(target, files.read(path))
    return target


@pytest.mark.parametrize("suffix", [".pcsimp", ".pcd", ".ply", ".las", ".laz", ".drc"])
@pytest.mark.parametrize("settings", [{}, {"bytes": 500}], ids=["points", "surfaces"])
def test_a_file_says_whether_it_holds_measurements(tmp_path, suffix, settings):
    source = tmp_path / "map.pcsimp"
    source.write_bytes(compress(XYZ, **settings))
    between = converted(source, suffix)
    for path in between, converted(between, ".pcsimp"):
        cloud = files.read(path)
        assert cloud.file.is_measured == (not settings)
        assert "pcsimp" not in " ".join(cloud.names)
        assert gaps(files.read(source).xyz, cloud.xyz).max() < 0.001


@pytest.mark.parametrize("suffix", [".laz", ".drc", ".pcsimp"])
@pytest.mark.parametrize(("step", "way"), [(0.02, ".pcd"), (0.02, ".csv"), (0.03, ".pcsimp")])
@pytest.mark.parametrize("offset", [0, 4e6])
def test_rounded_coordinates_are_stored_no_finer_than_they_are(tmp_path, suffix, step, way, offset):
    source = tmp_path / "map.pcsimp"
    source.write_bytes(compress(XYZ + offset, precision=step))
    found = files.read(converted(converted(source, way), suffix))
    assert found.file.precision == step
    assert gaps(files.read(source).xyz, found.xyz).max() < 1e-5


def test_a_stated_step_that_the_points_have_left_is_not_used(tmp_path):
    (tmp_path / "map.pcsimp").write_bytes(compress(XYZ, precision=0.03))
    moved = PointCloud.from_xyz(XYZ, file=files.read(tmp_path / "map.pcsimp").file)
    files.write(tmp_path / "moved.laz", moved)
    assert gaps(XYZ, files.read(tmp_path / "moved.laz").xyz).max() < 1e-6


@pytest.mark.parametrize("suffix", [".laz", ".drc", ".pcsimp", ".pcd"])
@pytest.mark.parametrize(("step", "offset"), [(0.05, 0), (0.001, 0), (0.001, 12e3), (0.01, 4e6)])
def test_rounding_again_as_a_map_grows_moves_no_old_point(tmp_path, suffix, step, offset):
    xyz, first = XYZ + offset, None
    for run in range(6):
        path = tmp_path / f"{run}{suffix}"
        files.write(path, PointCloud.from_xyz(xyz), Settings(precision=step))
        found = files.read(path).xyz
        first = found if first is None else first
        assert gaps(first, found).max() < step / 4
        xyz = np.vstack([found, XYZ[:100] + offset - 37.7071 * (run + 1)])


@pytest.mark.parametrize("error", ["ImportError", "ValueError"])
def test_a_library_that_does_not_load_is_not_called_a_damaged_file(tmp_path, error):
    files.write(tmp_path / "a.ply", PointCloud.from_xyz(XYZ))
    (tmp_path / "plyfile.py").write_text(f"raise {error}('built for another NumPy')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); "
    code += "from pcsimp_ros.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "info", tmp_path / "a.ply"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "does not load (built for another NumPy)" in done.stderr
    assert "damaged" not in done.stderr


@pytest.mark.parametrize("failing", ["cli.main.import_module", "io.bags.reader._open_storage"])
def test_nor_is_one_that_a_command_or_a_bag_needs(pcsimp, tmp_path, monkeypatch, failing):
    def fail(*_):
        raise ImportError("built for another NumPy")

    require("rosbags", "mcap")
    (tmp_path / "a.mcap").touch()
    monkeypatch.setattr(f"pcsimp_ros.{failing}", fail)
    code, _, said = pcsimp("info", tmp_path / "a.mcap")
    assert code == 2
    assert "does not load (built for another NumPy)" in said


def test_a_draco_map_of_millions_of_steps_does_not_drift(tmp_path):
    xyz, saved = XYZ * 500, []
    for run in range(4):
        files.write(tmp_path / f"{run}.drc", PointCloud.from_xyz(xyz), Settings(precision=0.001))
        saved.append(files.read(tmp_path / f"{run}.drc").xyz)
        xyz = np.vstack([saved[-1], saved[-1].min(axis=0) - 17.7777])
    assert gaps(saved[0], saved[-1]).max() == 0
