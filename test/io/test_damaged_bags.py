"""Bags after a power loss, behind links, in many parts, or past a limit."""

import shutil
import sqlite3
import subprocess
import sys

import pytest

from support.limits import run_limited

from support import bags  # isort: skip
import zstandard
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags import decompression
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag

EXPECTED = [encode(kind, values) for _, kind, _, values in bags.frames(40)]


def read(path):
    with Bag(path) as bag:
        return [message.data for message in bag.messages()], " ".join(bag.warnings)


def mcap(path, messages, compression, chunk_size=200_000):
    with path.open("wb") as file:
        writer = McapWriter(file, chunk_size=chunk_size, compression=CompressionType[compression])
        writer.start()
        channel = writer.register_channel("/a", "cdr", writer.register_schema("a/msg/A", "", b""))
        for time, data in messages:
            writer.add_message(channel, time, data, time)
        writer.finish()
    return path


@pytest.mark.parametrize("padding", [0, 4096])
@pytest.mark.parametrize("chunk_size", [200_000, 10**7])
@pytest.mark.parametrize("compression", ["NONE", "ZSTD", "LZ4"])
def test_a_cut_mcap_is_read_up_to_the_cut(tmp_path, compression, chunk_size, padding):
    path = mcap(tmp_path / "a.mcap", enumerate(EXPECTED), compression, chunk_size)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4] + bytes(padding))
    found, warnings = read(path)
    assert len(found) >= 24
    assert found == EXPECTED[: len(found)]
    assert "was cut off" in warnings


def test_chunks_whose_times_overlap_are_merged(tmp_path):
    times = [5, 1, 9, 3, 7, 2, 8, 4, 6, 0]
    path = mcap(tmp_path / "a.mcap", [(t, EXPECTED[t]) for t in times], "NONE", 80_000)
    assert read(path) == (EXPECTED[:10], "")


def test_a_cut_db3_is_read_up_to_the_cut(tmp_path):
    file = bags.record(tmp_path / "bag", bags.frames(40), "SQLITE3") / "bag.db3"
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    found, warnings = read(file.parent)
    assert found == EXPECTED[: max(len(found), 25)]
    assert "was cut off" in warnings
    assert "metadata.yaml says 40" in warnings


@pytest.mark.parametrize("compression", [None, "LZ4", "BZ2"])
def test_an_active_ros1_bag_is_read_up_to_the_cut(tmp_path, compression):
    writer = Ros1Writer(tmp_path / "a.bag")
    writer.chunk_threshold = 100_000
    if compression:
        writer.set_compression(Ros1Writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("/a", "my/msg/A", msgdef="uint8[] data", md5sum="0")
        for time, data in enumerate(EXPECTED, start=1):
            writer.write(connection, time, len(data).to_bytes(4, "little") + data)
    whole = (tmp_path / "a.bag").read_bytes()
    (tmp_path / "b.bag.active").write_bytes(whole[: len(whole) * 3 // 4])
    found, warnings = read(tmp_path / "b.bag.active")
    assert [data[8:] for data in found] == EXPECTED[: max(len(found), 25)]
    assert "was cut off" in warnings


def test_parts_that_the_metadata_lack_are_read_and_an_empty_last_one_is_named(tmp_path):
    entries = list(bags.frames(4))
    folder = bags.record(tmp_path / "bag", entries[:2])
    shutil.move(bags.record(tmp_path / "rest", entries[2:]) / "rest.mcap", folder / "bag_1.mcap")
    (folder / "bag_2.mcap").touch()
    found, warnings = read(folder)
    assert found == EXPECTED[:4]
    assert "bag_1.mcap is not listed" in warnings
    assert "bag_2.mcap, the last part, is empty" in warnings


@pytest.mark.parametrize("log_is_linked", [False, True])
def test_a_write_ahead_log_behind_a_link(tmp_path, log_is_linked):
    file = bags.record(tmp_path / "bag", bags.frames(), "SQLITE3") / "bag.db3"
    recorder = sqlite3.connect(file)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages VALUES (NULL, 1, 1, x'0001')")
    recorder.commit()
    shutil.copy(file, tmp_path / "stored")
    shutil.copy(f"{file}-wal", tmp_path / ("log" if log_is_linked else "stored-wal"))
    recorder.close()
    (tmp_path / "link.db3").symlink_to("stored")
    if log_is_linked:
        (tmp_path / "link.db3-wal").symlink_to("log")
    assert read(tmp_path / "link.db3")[0] == [b"\0\1", *EXPECTED[:3]]


def test_the_definition_of_a_service_event_is_kept(tmp_path):
    topic = Topic("/add/_service_event", "my/srv/Add_Event", "int32 a\n---\nint32 b", "ros2msg")
    write_bag(tmp_path / "a", [topic], [Message(topic, 1, b"\0\1\0\0")], "sqlite3")
    database = sqlite3.connect(tmp_path / "a/a_0.db3")
    assert list(database.execute("SELECT topic_type FROM message_definitions")) == [("my/srv/Add",)]
    database.close()
    with Bag(tmp_path / "a") as bag:
        assert bag.topics[0].definition == topic.definition


@pytest.mark.parametrize("place", ["message", "ZSTD", "LZ4", "file"])
def test_decompression_has_a_limit(tmp_path, monkeypatch, place):
    monkeypatch.setattr(decompression, "LARGEST_UNPACKED", 1 << 20)
    zeros, path = bytes(8 << 20), tmp_path / "a.mcap"
    data = zstandard.compress(zeros) if place == "message" else zeros
    mcap(path, [(1, data)], place if place.isupper() else "NONE")
    if place == "file":
        path = tmp_path / "a.mcap.zstd"
        path.write_bytes(zstandard.compress((tmp_path / "a.mcap").read_bytes()))
    with pytest.raises(InputError, match="which is the limit"):
        read(path)


def info(path, limit):
    return run_limited(limit, [sys.executable, "-m", "pcsimp_ros.cli.main", "info", path])


def test_more_parts_than_files_may_be_open(tmp_path):
    file = bags.record(tmp_path / "one", bags.frames(1), "SQLITE3") / "one.db3"
    (tmp_path / "many").mkdir()
    for number in range(150):
        shutil.copy(file, tmp_path / f"many/many_{number}.db3")
    assert "/points: 150 x" in info(tmp_path / "many", "-n 64").stdout


def test_a_full_temporary_folder_is_named(tmp_path):
    errors = info(bags.record(tmp_path / "bag", bags.frames(), compression="FILE"), "-f 8").stderr
    assert "TMPDIR" in errors
    assert "damaged" not in errors


def test_force_never_replaces_what_the_inputs_links_lead_to(tmp_path, pcsimp):
    original = bags.record(tmp_path / "original", bags.frames())
    subprocess.run(["cp", "-rs", original, tmp_path / "links"], check=True)
    code, _, errors = pcsimp("simplify", tmp_path / "links", "-o", original, "--force")
    assert (code, "overwrite the input" in errors, read(original)[0]) == (2, True, EXPECTED[:3])
