"""COPC, as laspy and PDAL read it. Neither shares code with the library that writes the index."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from pcsimp_ros import compress
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.files.copc_octree import MOST_IN_A_LEAF
from pcsimp_ros.settings import Settings
from support import missing, require
from support.clouds import room
from support.maps import gaps

require("laspy", "copclib")
import laspy  # noqa: E402

STEP = 0.001
UTM = np.array([500_000, 4_000_000, 100])
XYZ = np.round(room(200_000) * (20, 10, 2), 3) + UTM
ROWS = np.arange(len(XYZ), dtype=np.uint32)


@pytest.fixture(scope="module")
def copc(tmp_path_factory):
    path = tmp_path_factory.mktemp("copc") / "map.copc.laz"
    files.write(path, PointCloud.from_xyz(XYZ, {"row": ROWS}), Settings(precision=STEP))
    return path


def rows_from_pdal(path, **options):
    if not shutil.which("pdal"):
        missing("pdal is not on the PATH")
    table = path.with_suffix(".csv")
    writer = {"type": "writers.text", "filename": str(table), "order": "X,Y,Z,row"}
    stages = [{"type": "readers.copc", "filename": str(path), **options}, writer]
    subprocess.run(
        ["pdal", "pipeline", "--stdin"],
        input=json.dumps(stages).encode(),
        env=os.environ | {"PROJ_NETWORK": "OFF"},
        check=True,
    )
    found = np.loadtxt(table, delimiter=",", skiprows=1, usecols=range(4))
    rows = found[:, 3].astype(int)
    assert np.abs(found[:, :3] - XYZ[rows]).max() < STEP / 2
    return np.sort(rows)


def test_pdal_reads_every_point_once(copc):
    assert np.array_equal(rows_from_pdal(copc), ROWS)


def test_pdal_finds_a_box_through_the_index(copc):
    low, high = UTM[:2] + np.array([[11.0005, 7.0005], [43.0005, 22.0005]])
    inside = ((XYZ[:, :2] > low) & (XYZ[:, :2] < high)).all(axis=1)
    bounds = f"([{low[0]}, {high[0]}], [{low[1]}, {high[1]}])"
    assert np.array_equal(rows_from_pdal(copc, bounds=bounds), ROWS[inside])


def test_the_top_level_is_a_coarse_view_of_everything(copc):
    with laspy.CopcReader.open(copc) as reader:
        top, spacing = reader.query(level=0), reader.copc_info.spacing
    assert len(top) < len(XYZ) / 5
    assert gaps(XYZ[::10], XYZ[top["row"]]).max() <= np.sqrt(3) * spacing


def test_fields_of_every_type_stay_with_their_points(tmp_path):
    rng = np.random.default_rng(0)
    types = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
    names = {f"a_{kind}": kind for kind in types} | {"intensity": "f4", "gps_time": "f8"}
    fields = {name: rng.uniform(0, 100, 500).astype(kind) for name, kind in names.items()}
    files.write(tmp_path / "a.copc.laz", PointCloud.from_xyz(XYZ[:500], fields))
    found = files.read(tmp_path / "a.copc.laz")
    order = np.argsort(found.records["a_f8"])
    for name, values in fields.items():
        assert found.records[name].dtype == values.dtype
        assert np.array_equal(found.records[name][order], values[np.argsort(fields["a_f8"])])


@pytest.mark.parametrize("point_format", range(11))
def test_las_of_any_point_format_keeps_its_records_and_header(tmp_path, point_format):
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.scales, header.offsets = np.array([0.01, 0.01, 0.002]), UTM + 0.0037
    header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('LOCAL_CS["yard"]'))
    header.add_extra_dim(laspy.ExtraBytesParams("height", "i2", scales=[0.1], offsets=[5]))
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(100, header=header))
    las.xyz = XYZ[:100]
    for name in las.point_format.dimension_names:
        if name not in "XYZ":
            las[name] = np.arange(100) % 2
    las.write(tmp_path / "a.las")
    source = files.read(tmp_path / "a.las")

    assert files.write(tmp_path / "a.copc.laz", source) == []
    found = files.read(tmp_path / "a.copc.laz")
    for name in source.names:
        assert np.array_equal(found.records[name], source.records[name]), name
    if "scan_angle_rank" in source.names:
        degrees = 0.006 * found.records["scan_angle"]
        assert degrees == pytest.approx(source.records["scan_angle_rank"], abs=0.003)
    written = found.file.las.header
    assert written.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    assert written.evlrs.get("WktCoordinateSystemVlr")[0].string == 'LOCAL_CS["yard"]'


def test_a_coordinate_system_that_copc_cannot_hold_is_named(tmp_path):
    las = laspy.create(point_format=1, file_version="1.2")
    las.header.vlrs.append(laspy.vlrs.known.GeoKeyDirectoryVlr())
    las.xyz = room(100)
    las.write(tmp_path / "a.las")
    (note,) = files.write(tmp_path / "a.copc.laz", files.read(tmp_path / "a.las"))
    assert "coordinate system was not kept" in note


def test_filled_in_points_stay_marked(tmp_path):
    (tmp_path / "a.pcsimp").write_bytes(compress(room(), bytes=500))
    for source, target in ("a.pcsimp", "b.copc.laz"), ("b.copc.laz", "c.laz"):
        files.write(tmp_path / target, files.read(tmp_path / source))
        assert not files.read(tmp_path / target).file.is_measured


@pytest.mark.parametrize("count", [1, 2 * MOST_IN_A_LEAF])
def test_points_in_one_place_are_all_kept_and_invalid_ones_are_counted(tmp_path, count):
    xyz = np.vstack([np.tile(XYZ[0], (count, 1)), np.full((3, 3), np.nan)])
    notes = files.write(tmp_path / "a.COPC.LAZ", PointCloud.from_xyz(xyz))
    assert "3 points were not kept" in notes[0]
    with laspy.CopcReader.open(tmp_path / "a.COPC.LAZ") as reader:
        assert np.asarray(reader.query().x) == pytest.approx(xyz[:count, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "count", "cause"), [("a.copc.las", 9, "compressed"), ("a.copc.laz", 0, "one point")]
)
def test_what_cannot_be_copc_is_refused(tmp_path, name, count, cause):
    with pytest.raises(OutputError, match=cause):
        files.write(tmp_path / name, PointCloud.from_xyz(XYZ[:count]))
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_an_error_and_not_the_end_of_the_process(tmp_path):
    (tmp_path / "a.copc.laz").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        files.write_in_place(tmp_path / "a.copc.laz", PointCloud.from_xyz(XYZ[:9999]), Settings())
