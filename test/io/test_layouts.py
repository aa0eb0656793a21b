"""No layout is guessed, no count is trusted, and output suits the format's usual readers."""

import struct

import numpy as np
import pytest

from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from support import require
from support.clouds import room, street

require("laspy", "plyfile")
import laspy  # noqa: E402

XYZ = room(500).round(3)


def converted(tmp_path, source, suffix):
    notes = files.write(tmp_path / f"out{suffix}", files.read(source))
    return files.read(tmp_path / f"out{suffix}"), notes


@pytest.mark.parametrize("offset", [0, 100], ids=["signed", "positive"])
@pytest.mark.parametrize("width", [3, 4, 5, 6, 7, 8, 12])
def test_a_bin_is_read_unasked_only_with_four_values_a_point(tmp_path, width, offset):
    xyz, rng = street()[:60_000] + offset, np.random.default_rng(0)
    rows = np.hstack([xyz, rng.random((len(xyz), width - 3))]).astype("<f4")
    rows.tofile(tmp_path / "a.bin")
    if width == 4:
        assert np.array_equal(files.read(tmp_path / "a.bin").xyz, rows[:, :3])
    else:
        with pytest.raises(InputError, match="--columns"):
            files.read(tmp_path / "a.bin")
    columns = ("x", "y", "z", *(f"c{n}" for n in range(3, width)))
    assert np.array_equal(files.read(tmp_path / "a.bin", columns).xyz, rows[:, :3])


def test_columns_are_named_on_the_command_line(tmp_path, pcsimp):
    (tmp_path / "a.csv").write_text("t,a,b,c\n9,1,2,3\n")
    flags = "-o", tmp_path / "b.pcd", "--columns", "time, X,y,z"
    assert pcsimp("simplify", tmp_path / "a.csv", *flags)[0] == 0
    assert files.read(tmp_path / "b.pcd").records.tolist() == [(9, 1, 2, 3)]


@pytest.mark.parametrize(
    ("xyz", "form", "dtype"),
    [
        (XYZ, "%.3f", "f4"),
        (XYZ.astype("f4"), "%.8f", "f4"),
        (room(500), "%.6g", "f4"),
        (XYZ + 5e5, "%.3f", "f8"),
        (room(500), "%.12f", "f8"),
    ],
)
def test_pcd_is_float32_wherever_that_keeps_the_precision(tmp_path, xyz, form, dtype):
    np.savetxt(tmp_path / "a.xyz", xyz, form)
    back, notes = converted(tmp_path, tmp_path / "a.xyz", ".pcd")
    assert (back.xyz.dtype, any("PCL" in note for note in notes)) == (dtype, dtype == "f8")


def test_numbers_with_leading_zeros_reach_a_binary_format(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,intensity,Ring (id)\n1,2,3,07,007\n")
    back, notes = converted(tmp_path, tmp_path / "a.csv", ".pcd")
    assert (back.names[3:], back.records.tolist(), notes) == (
        ("intensity", "Ring_id"),
        [(1, 2, 3, 7, 7)],
        [],
    )


def test_pts_has_its_count_and_its_standard_columns(tmp_path):
    (tmp_path / "a.pts").write_text("1\n1.5 2 3 -900 10 20 30\n")
    assert converted(tmp_path, tmp_path / "a.pts", ".pts")[0].names[3:5] == ("intensity", "red")
    assert (tmp_path / "out.pts").read_text() == "1\n1.5 2.0 3.0 -900 10 20 30\n"


def test_las_1_4_has_the_wkt_bit_and_copc_becomes_plain_laz(data, tmp_path):
    np.save(tmp_path / "a.npy", XYZ)
    converted(tmp_path, tmp_path / "a.npy", ".las")
    assert laspy.read(tmp_path / "out.las").header.global_encoding.wkt
    assert len(converted(tmp_path, data / "formats/simple.copc.laz", ".laz")[0].records) == 1065


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".las", ".laz", ".pts"])
def test_points_beyond_the_headers_count_are_not_lost_silently(tmp_path, suffix):
    np.save(tmp_path / "a.npy", XYZ)
    converted(tmp_path, tmp_path / "a.npy", suffix)
    path = tmp_path / f"out{suffix}"
    whole = path.read_bytes()
    if suffix.startswith(".la"):
        path.write_bytes(
            whole[:247] + struct.pack("<Q", 0 if suffix == ".laz" else 400) + whole[255:]
        )
    else:
        path.write_bytes(whole[:300].replace(b"500\n", b"400\n") + whole[300:])
    with pytest.raises(InputError, match=r"claims \d+ points"):
        files.read(path)
