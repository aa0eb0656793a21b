import pytest

from support import bags, messages  # isort: skip
from rosbags.convert import convert

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags import mcap_file
from pcsimp_ros.io.bags.cut import Cut
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.poses.buffer import TF

START, TENTH = messages.STAMP, 10**8


def static(tenths, child, x=0):
    return "/tf_static", TF, START + tenths * TENTH, messages.transform("base", child, 0, (x, 0, 0))


def record(path, storage="MCAP", others=None):
    entries = [*(others or [static(0, "lidar")]), *bags.frames(20)]
    return bags.record(path, sorted(entries, key=lambda entry: entry[2]), storage)


def tenths(bag):
    return [(m.topic.name, round((m.time - START) / TENTH)) for m in bag.messages()]


@pytest.mark.parametrize("kind", ["MCAP", "SQLITE3", "ROS 1", "MCAP without an index"])
def test_a_cut_has_its_messages_and_the_static_transforms(tmp_path, kind):
    path = record(tmp_path / "a", "SQLITE3" if kind == "SQLITE3" else "MCAP")
    if kind == "ROS 1":
        convert(
            [path], path := tmp_path / "a.bag", None, None, None, "file", None, None, (), (), (), ()
        )
    elif kind == "MCAP without an index":
        (path / "a.mcap").write_bytes((path / "a.mcap").read_bytes()[:-8])
    with Bag(path, Cut(0.5, 0.2)) as bag:
        assert tenths(bag) == [("/tf_static", 5), ("/points", 5), ("/points", 6)]
        assert {topic.name: topic.count for topic in bag.topics} == {"/tf_static": 1, "/points": 2}
    with Bag(path, Cut(1.9)) as bag:
        assert tenths(bag) == [("/tf_static", 19), ("/points", 19)]
    with pytest.raises(InputError, match="no messages from 2 s after its start"):
        Bag(path, Cut(2))


def test_the_static_transforms_are_those_that_held_in_the_cut(tmp_path):
    history = [static(0, "lidar", 1), static(2, "lidar", 2), static(15, "lidar", 3)]
    with Bag(record(tmp_path / "a", others=[*history, static(16, "imu", 4)]), Cut(0.5, 0.2)) as bag:
        found = [m.decode().transforms[0] for m in bag.messages() if m.topic.type == TF]
    assert [(t.child_frame_id, t.transform.translation.x) for t in found] == [
        ("lidar", 2),
        ("imu", 4),
    ]


def test_only_the_chunks_of_the_cut_are_unpacked(tmp_path, monkeypatch):
    topic, unpacked = Topic("/large", "my/msg/Large"), []
    write_bag(
        tmp_path / "a", [topic], (Message(topic, n * 10**9, bytes(2 << 20)) for n in range(40))
    )
    decompress = mcap_file.decompress
    monkeypatch.setattr(
        mcap_file, "decompress", lambda *a, **k: unpacked.append(1) or decompress(*a, **k)
    )
    with Bag(tmp_path / "a", Cut(20, 1)) as bag:
        assert [message.time for message in bag.messages()] == [20 * 10**9]
    assert len(unpacked) <= 3
