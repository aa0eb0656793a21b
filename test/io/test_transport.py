import gzip
import tracemalloc
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from support import bags, drivers, messages  # isort: skip
import zstandard

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.messages import CLOUD, read_message
from support.clouds import room

FORMATS = ["zstd", "zlib", "draco"]
DRACO_FIELDS = "rgb@12:f4 ring@16:u2 label@20:i4 timestamp@24:f8"
DRACO_RECORD = {
    "names": ["x", "y", "z", "rgb", "ring", "label", "timestamp"],
    "formats": ["f4", "f4", "f4", "u4", "u2", "i4", "f8"],
    "offsets": [0, 4, 8, 12, 16, 20, 24],
}


def read(values, limit=10**7):
    return read_message(messages.plain(values), limit)


def draco_records():
    """What the files in draco/ were made from, by Draco 1.5.5 with an attribute for each field."""
    records, n = np.zeros(20, DRACO_RECORD), np.arange(20)
    records["x"], records["y"], records["z"] = n + 1, n * n / 8, -n / 4
    records["rgb"], records["ring"], records["label"] = 0x010203 * n, 1000 + n, n - 2**30
    records["timestamp"] = 1.7e9 + n / 1000
    return records


def draco_message(name, extra=DRACO_FIELDS):
    data = Path(__file__).with_name("draco").joinpath(name).read_bytes()
    return drivers.compressed(messages.cloud(np.zeros((20, 3)), 32, extra), "draco", data)


@pytest.mark.parametrize("form", ["zstd", "zlib"])
@pytest.mark.parametrize("driver", ["ouster", "velodyne"])
def test_a_lossless_cloud_is_the_plain_one(form, driver):
    plain = messages.driver_cloud(driver)
    cloud, expected = read(drivers.compressed(plain, form)), read(plain)
    assert (cloud.header, cloud.layout) == (expected.header, expected.layout)
    assert np.array_equal(cloud.record_bytes, expected.record_bytes)


def test_padded_rows_and_a_zlib_header_are_read():
    plain = messages.cloud(room(6), height=2)
    padded = np.pad(plain["data"].reshape(2, -1), ((0, 0), (0, 4))).tobytes()
    cloud = read(drivers.compressed(plain, "zlib", zlib.compress(padded), row_step=40))
    assert np.array_equal(cloud.xyz, read(plain).xyz)


def test_the_draco_plugins_default_method_keeps_every_bit():
    assert read(draco_message("sequential.drc")).records.tobytes() == draco_records().tobytes()


def test_the_draco_plugins_kd_tree_gives_the_rounded_points():
    cloud = read(draco_message("kd_tree.drc", "rgb@12:f4 ring@16:u2"))
    records, expected = cloud.records[np.argsort(cloud.records["ring"])], draco_records()
    assert all(np.allclose(records[axis], expected[axis], atol=0.003) for axis in "xyz")
    assert np.array_equal(records["rgb"].view("u4"), expected["rgb"])


def test_a_field_that_draco_does_not_hold_is_not_made_up():
    plain = messages.cloud(room(100), 16, "intensity@12:f4")
    cloud = read(drivers.compressed(plain, "draco"))
    assert cloud.names == ("x", "y", "z")
    assert np.allclose(cloud.xyz, read(plain).xyz, atol=1e-4)


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_cloud_is_one(form):
    assert len(read(drivers.compressed(messages.cloud([]), form, b""))) == 0


@pytest.mark.parametrize("form", FORMATS)
def test_cut_or_foreign_data_are_refused(form):
    plain = messages.cloud(room(100))
    data = drivers.PACKERS[form](plain)
    for damaged in b"", data[:9], data[: len(data) // 2], data[:-5], b"not compressed" * 9:
        with pytest.raises(InputError):
            read(drivers.compressed(plain, form, damaged))


def test_changed_draco_bytes_give_points_or_a_refusal():
    random, refusals = np.random.default_rng(0), 0
    kinds = draco_message("sequential.drc"), draco_message("kd_tree.drc", "rgb@12:f4 ring@16:u2")
    for values in kinds * 200:
        data = values["compressed_data"].copy()
        data[random.integers(len(data))] = random.integers(256)
        refusals += 1
        with suppress(InputError):
            assert len(read(values | {"compressed_data": data})) <= 20
            refusals -= 1
    assert 0 < refusals < 400


def oversized():
    plain, zeros = messages.cloud(room(100)), bytes(64 << 20)
    for form in FORMATS:
        yield drivers.compressed(plain, form, width=10**7 + 1), "over max_message_points"
        yield drivers.compressed(plain, form, width=10**6, point_step=1000), "limit of 512 MiB"
    yield drivers.compressed(plain, "zstd", zstandard.compress(zeros)), "more than the 1,200 bytes"
    yield drivers.compressed(plain, "zlib", gzip.compress(zeros, 1)), "more than the 1,200 bytes"
    data = bytearray(drivers.PACKERS["draco"](plain))
    data[11:15] = (2**31 - 1).to_bytes(4, "little")
    yield drivers.compressed(plain, "draco", bytes(data)), "hold 2,147,483,647 points"


def test_an_oversized_message_is_refused_before_it_takes_memory():
    for values, cause in oversized():
        tracemalloc.start()
        with pytest.raises(InputError, match=cause):
            read(values)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2 << 20


def record(path, plain, **compressed):
    """Records so many frames as PointCloud2, and so many in each format."""
    entries = list(bags.frames(plain))
    for form, count in compressed.items():
        entries += drivers.compressed_entries(bags.frames(count), form)
    return bags.record(path, sorted(entries, key=lambda entry: entry[2]))


@pytest.mark.parametrize(
    ("counts", "taken"),
    [
        ({"plain": 10, "zstd": 11, "draco": 11}, "/points"),
        ({"plain": 0, "draco": 3, "zlib": 3}, "/points/zlib"),
        ({"plain": 1, "draco": 5}, "/points/draco"),
        ({"plain": 1, "cloudini": 5}, "/points"),
    ],
)
def test_of_twins_the_most_exact_that_is_complete_is_taken(tmp_path, counts, taken):
    with Bag(record(tmp_path / "a", **counts)) as bag:
        assert [topic.name for topic in bag.lidar_topics()] == [taken]
        assert [topic.name for topic in bag.lidar_topics(["points"])] == [taken]


def test_topics_that_follow_each_other_are_no_twins(tmp_path, pcsimp):
    later = drivers.compressed_entries(bags.frames(2, first=50), "zstd")
    source = bags.record(tmp_path / "a", [*bags.frames(2), *later])
    assert pcsimp("convert", source, "-o", tmp_path / "b")[0] == 0
    assert len(bags.clouds(tmp_path / "b", "/points")) == 4


def test_twins_are_mapped_once(tmp_path, pcsimp):
    source = record(tmp_path / "a", 3, zstd=3, draco=3)
    assert "3 frames gave" in pcsimp("map", source, "-o", tmp_path / "m.pcd", "--frame", "lidar")[1]


@pytest.mark.parametrize(
    "counts", [{"plain": 3, "zstd": 3, "cloudini": 3}, {"plain": 0, "zlib": 3}]
)
def test_simplify_gives_what_the_plain_bag_gives_and_no_twin(tmp_path, pcsimp, counts):
    pcsimp("simplify", record(tmp_path / "plain", 3), "-o", tmp_path / "expected")
    source = record(tmp_path / "a", **counts)
    assert pcsimp("simplify", source, "-o", tmp_path / "b")[0] == 0
    assert bags.contents(tmp_path / "b") == bags.contents(tmp_path / "expected")
    assert pcsimp("check", source, "--against", tmp_path / "expected")[0] == 0
    assert pcsimp("check", source, "--against", tmp_path / "b")[0] == 0


def test_convert_gives_back_an_organised_cloud_byte_for_byte(tmp_path, pcsimp):
    entry = "/points", CLOUD, 5, messages.driver_cloud("velodyne") | {"is_dense": False}
    source = bags.record(tmp_path / "a", drivers.compressed_entries([entry], "zstd"))
    assert pcsimp("convert", source, "-o", tmp_path / "b")[0] == 0
    assert bags.contents(tmp_path / "b") == {"/points": [(5, bags.encode(CLOUD, entry[3]))]}
