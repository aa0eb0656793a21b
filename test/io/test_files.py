import struct

import numpy as np
import pytest

from pcsimp_ros.cloud.attributes import packed_colour
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.settings import Settings
from support import require
from support.clouds import room

require("plyfile", "laspy", "DracoPy", "lzf", "rosbags")

WRITABLE = [".pcd", ".ply", ".las", ".laz", ".csv", ".xyz", ".npy", ".drc", ".PLY"]
SAMPLES = {
    "models/bun_zipper.ply": 35947,
    "models/horse.ply": 48485,
    "models/armadillo.obj": 49990,
    "models/fandisk.obj": 6475,
    "frames/kitti_00/000000.bin": 124668,
    "frames/kitti_00/000001.bin": 124605,
    "frames/gicp_pair/source.ply": 69792,
    "frames/velodyne_vlp16.pcd": 14831,
    "frames/hesai_xt32.pcd": 63021,
    "frames/nuscenes_lidar_top.pcd.bin": 34688,
    "frames/room_scan1.pcd": 112586,
    "frames/table_scene_lms400_downsampled.pcd": 41049,
    "frames/pointcloud2_step26.cdr": 64000,
    "frames/balm/full107.pcd": 68513,
    "frames/car_cloud400.csv": 24989,
    "formats/lamppost.pcd": 1771,
    "formats/colored_cloud.pcd": 1000,
    "formats/office1.pcd": 307200,
    "formats/milk_color.pcd": 13704,
    "formats/rgb_float_ascii.pcd": 213,
    "formats/samp11-utm.pcd": 38010,
    "formats/platonic_shelf_ascii.ply": 50,
    "formats/simple.las": 1065,
    "formats/autzen_trim.laz": 110000,
    "formats/1_4_w_evlr.las": 1000,
    "formats/kitten.xyz": 5210,
}


def sample(offset=(0, 0, 0)):
    rng, (x, y, z) = np.random.default_rng(0), (room(300) + offset).T
    colour = {name: rng.integers(0, 256, 300, np.uint8) for name in ("red", "green", "blue")}
    extra = {"intensity": rng.random(300, "f4"), "ring": np.arange(300, dtype="u2"), **colour}
    return PointCloud(join({"x": x, "y": y, "z": z, **extra}))


@pytest.mark.parametrize("offset", [(0, 0, 0), (5e5, 4e6, 100)], ids=["local", "utm"])
@pytest.mark.parametrize("suffix", WRITABLE)
def test_coordinates_attributes_and_colours_survive(tmp_path, suffix, offset):
    table, path = sample(offset), tmp_path / f"cloud{suffix}"
    notes = files.write(path, table)
    back = files.read(path)
    back = back.take(np.argsort(back.records["ring"]))
    rounded = suffix in (".las", ".laz", ".drc")
    assert any("were rounded" in note for note in notes) == rounded
    assert np.abs(back.xyz - table.xyz).max() <= (1e-6 if rounded else 0)
    assert np.array_equal(back.records["intensity"].astype("f4"), table.records["intensity"])
    assert np.array_equal(packed_colour(back.columns()), packed_colour(table.columns()))


@pytest.mark.parametrize("suffix", [".laz", ".drc"])
def test_precision_is_kept_at_utm_coordinates(tmp_path, suffix):
    table = sample((5e5, 4e6, 0))
    files.write(tmp_path / f"a{suffix}", table, Settings(precision=0.001))
    back = files.read(tmp_path / f"a{suffix}")
    assert 1e-4 < np.abs(back.xyz[np.argsort(back.records["ring"])] - table.xyz).max() < 0.000501


def test_what_a_format_cannot_hold_is_named(tmp_path):
    table = sample().with_columns({"t": np.arange(300) + 2**60 + 1, "label": np.array(["a"] * 300)})
    notes = files.write(tmp_path / "a.ply", table)
    assert ["'t'" in notes[0], "'label'" in notes[1]] == [True, True]
    assert files.write(tmp_path / "a.csv", table) == []
    assert np.array_equal(files.read(tmp_path / "a.csv").records["t"], table.records["t"])


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_are_read_and_converted(data, tmp_path, pcsimp, name):
    table = files.read(data / name)
    assert len(table.records) == SAMPLES[name]
    for suffix in ".pcd", ".ply", ".laz", ".csv", ".npy", ".drc":
        out = tmp_path / f"out{suffix}"
        assert pcsimp("simplify", data / name, "-o", out, "--points", 40)[0] == 0
        kept = files.read(out).xyz
        assert len(kept) == 40
        if suffix in (".pcd", ".ply", ".npy"):
            assert all(
                (table.xyz.astype(kept.dtype) == point).all(axis=1).any() for point in kept[::8]
            )


def test_nuscenes_is_told_from_kitti_by_its_content(data, tmp_path):
    (tmp_path / "renamed.bin").write_bytes(
        (data / "frames/nuscenes_lidar_top.pcd.bin").read_bytes()
    )
    assert files.read(tmp_path / "renamed.bin").records["ring"].max() == 31


def test_twins_in_other_encodings_agree(data):
    for a, b in (
        ("rgb_float_ascii.pcd", "rgb_float_binary.pcd"),
        ("platonic_shelf_ascii.ply", "platonic_shelf_big_endian.ply"),
    ):
        first, second = (files.read(data / "formats" / name) for name in (a, b))
        assert np.allclose(first.xyz, second.xyz, atol=1e-6)
        assert np.array_equal(packed_colour(first.columns()), packed_colour(second.columns()))


@pytest.mark.parametrize("name", ["autzen_trim.laz", "1_4_w_evlr.las"])
def test_las_to_las_keeps_records_and_coordinate_system(data, tmp_path, name):
    import laspy

    source, rows = laspy.read(data / "formats" / name), np.arange(0, 1000, 7)
    table = files.read(data / "formats" / name).take(rows)
    assert files.write(tmp_path / "a.laz", table) == []
    back = laspy.read(tmp_path / "a.laz")
    assert back.points.array.tobytes() == source.points.array[rows].tobytes()
    for kind in "vlrs", "evlrs":
        before, after = (
            [v.record_data_bytes() for v in getattr(f, kind) or ()] for f in (source, back)
        )
        assert before == after
    assert "coordinate system" in files.write(tmp_path / "a.ply", table)[-1]


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las", ".laz", ".npy", ".drc"])
def test_truncated_empty_and_foreign_files_are_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    files.write(path, sample())
    whole = path.read_bytes()
    for damaged in whole[: len(whole) * 2 // 3], whole[:20], b"", b"\x89PNG\r\n" * 500:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"^cannot read"):
            files.read(path)


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las", ".laz"])
def test_a_false_count_is_refused_before_memory_is_taken(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    files.write(path, sample())
    whole = path.read_bytes()
    if suffix.startswith(".la"):
        path.write_bytes(whole[:247] + struct.pack("<Q", 10**12) + whole[255:])
    else:
        path.write_bytes(whole.replace(b" 300\n", b" 1000000000000\n"))
    with pytest.raises(InputError, match="1,000,000,000,000"):
        files.read(path)


def test_pcd_padding_and_array_fields(tmp_path):
    header = "FIELDS x y z _ h _\nSIZE 4 4 4 1 2 1\nTYPE F F F U U U\n"
    header += "COUNT 1 1 1 4 2 1\nPOINTS 1\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(header.encode() + struct.pack("<3f4x2Hx", 1, 2, 3, 8, 9))
    files.write(tmp_path / "b.pcd", files.read(tmp_path / "a.pcd"))
    back = files.read(tmp_path / "b.pcd")
    assert (back.names, back.records["h"].tolist()) == (("x", "y", "z", "h"), [[8, 9]])


def test_a_pcd_colour_declared_as_a_float_but_written_as_an_integer(tmp_path):
    header = "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 2\nDATA ascii\n"
    (tmp_path / "a.pcd").write_text(header + "1 2 3 4294901760\n1 2 4 2.3418052e-38\n")
    assert (packed_colour(files.read(tmp_path / "a.pcd").columns()) & 0xFFFFFF).tolist() == [
        0xFF0000
    ] * 2


def test_las_puts_fields_where_viewers_look(tmp_path):
    import laspy

    columns = dict.fromkeys(("x", "y", "z", "red", "green", "blue", "is_exact"), np.array([1, 0.5]))
    files.write(
        tmp_path / "a.las", PointCloud(join(columns | {"Classification": np.array([2, 6])}))
    )
    las, back = laspy.read(tmp_path / "a.las"), files.read(tmp_path / "a.las").records
    assert (list(las.classification), list(las.red)) == ([2, 6], [65535, 32767])
    assert back["red"].tolist() == back["is_exact"].tolist() == [1, 0.5]


def test_writing_never_replaces_unless_told(tmp_path):
    (tmp_path / "a.pcd").write_text("mine")
    with pytest.raises(OutputError, match="exists"):
        files.write(tmp_path / "a.pcd", sample())
    assert [p.read_text() for p in tmp_path.iterdir()] == ["mine"]
