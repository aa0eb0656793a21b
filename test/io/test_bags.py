import shutil
import sqlite3

import pytest

from support import bags  # isort: skip
from mcap.reader import make_reader
from rosbags.convert.converter import LATCH
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import Reader

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic, encode
from pcsimp_ros.io.bags.writer import write_bag

EXPECTED = [(time, encode(kind, values)) for _, kind, time, values in bags.frames()]


def read(path):
    with Bag(path) as bag:
        return [(message.time, message.data) for message in bag.messages()]


@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_folders_and_bare_files_with_and_without_metadata(tmp_path, storage, compression):
    folder = bags.record(tmp_path / "bag", bags.frames(), storage, compression)
    folder = folder.rename(tmp_path / "run #1? 100%")
    assert read(folder) == read(folder / "metadata.yaml") == EXPECTED
    (folder / "metadata.yaml").unlink()
    assert read(folder) == read(*folder.iterdir()) == EXPECTED


def test_a_split_bag_is_read_in_order_and_keeps_its_durability(tmp_path):
    (tmp_path / "split").mkdir()
    for number, entry in zip((0, 2, 10), bags.frames(), strict=True):
        part = bags.record(tmp_path / f"p{number}", [entry], "SQLITE3", qos=LATCH)
        shutil.move(part / f"p{number}.db3", tmp_path / "split" / f"split_{number}.db3")
    assert read(tmp_path / "split") == EXPECTED
    with Bag(tmp_path / "split") as bag:
        write_bag(tmp_path / "out", bag.topics, bag.messages(), "sqlite3")
    with Reader(tmp_path / "out") as reader:
        assert [(c.msgcount, c.ext.offered_qos_profiles) for c in reader.connections] == [
            (3, LATCH)
        ]
    # Humble reads the profiles only as a string, with numbers for the policies.
    assert "durability: 1" in (tmp_path / "out/metadata.yaml").read_text()


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    file = bags.record(tmp_path / "bag", bags.frames(), "SQLITE3") / "bag.db3"
    recorder = sqlite3.connect(file)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages VALUES (NULL, 1, 1, x'0001')")
    recorder.commit()
    assert read(file) == [(1, b"\0\1"), *EXPECTED]
    recorder.close()


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_type_without_a_definition_passes_through(tmp_path, storage):
    topic = Topic("/odd", "my_msgs/msg/Odd")
    write_bag(tmp_path / "a", [topic], [Message(topic, 5, b"\0\1\0\0abc")], storage)
    assert read(tmp_path / "a") == bags.contents(tmp_path / "a")["/odd"] == [(5, b"\0\1\0\0abc")]


def test_publish_times_pass_through(tmp_path):
    topic = Topic("/odd", "my_msgs/msg/Odd")
    write_bag(tmp_path / "a", [topic], [Message(topic, 5, b"\0\1\0\0", 3)])
    with Bag(tmp_path / "a") as bag:
        write_bag(tmp_path / "b", bag.topics, bag.messages())
    with (tmp_path / "b/b_0.mcap").open("rb") as file:
        assert [(m.log_time, m.publish_time) for *_, m in make_reader(file).iter_messages()] == [
            (5, 3)
        ]


def test_ros1_messages_that_cannot_be_converted_are_counted(tmp_path):
    with Ros1Writer(tmp_path / "a.bag") as writer:
        for topic, definition, data in [
            ("/good", "int32 n", b"\7\0\0\0"),
            ("/short", "int32 n", b"\7"),
            ("/undefined", "other/Absent a", b""),
        ]:
            connection = writer.add_connection(
                topic, f"my/msg/T{topic[1:]}", msgdef=definition, md5sum="0"
            )
            writer.write(connection, 1, data)
    with Bag(tmp_path / "a.bag") as bag:
        assert [message.data for message in bag.messages()] == [b"\0\1\0\0\7\0\0\0"]
        assert sorted(name for name, _ in bag.lost) == ["/short", "/undefined"]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_damaged_file_gets_a_remedy(tmp_path, storage):
    folder = bags.record(tmp_path / "bag", bags.frames(), storage)
    file = next(folder.glob("bag.*"))
    for damaged in file.read_bytes()[:500], b"not a bag" * 99, b"":
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="again"):
            read(folder)
