import numpy as np
import pytest

from support import bags, drivers, messages  # isort: skip

import pcsimp_ros
from pcsimp_ros.cloud.point_times import point_times
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.bags.writer import write_bag
from pcsimp_ros.io.messages import CLOUD, read_message
from support.clouds import room

POINTS = drivers.livox_points(room(300))


def assert_is_the_frame(cloud, points=POINTS):
    assert (cloud.frame, cloud.stamp) == ("lidar", messages.STAMP)
    assert np.array_equal(cloud.xyz, np.stack([points[axis] for axis in "xyz"], axis=1))
    assert list(cloud.fields) == ["offset_time", "reflectivity", "tag", "line"]
    assert all(np.array_equal(values, points[name]) for name, values in cloud.fields.items())


def only_frame(path):
    with pcsimp_ros.open_bag(path) as bag:
        (cloud,) = bag.frames()
    return cloud


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize("count", [0, 1, 300])
def test_the_bytes_give_what_rosbags_wrote_at_every_alignment(count, little_endian):
    for length in range(9):
        data = drivers.livox_cdr(POINTS[:count], frame_id="f" * length, little_endian=little_endian)
        for padding in b"", b"\xff":
            cloud = read_message(data + padding, 300)
            assert cloud.header == (messages.STAMP, "f" * length)
            assert cloud.records.tolist() == POINTS[:count].tolist()
            assert not cloud.record_bytes[:, -1].any()


def test_each_point_has_its_time():
    times = point_times(read_message(drivers.livox_cdr(POINTS), 300))
    assert np.array_equal(times, POINTS["offset_time"])


@pytest.mark.parametrize("package", ["livox_ros_driver", "livox_ros_driver2", "livox_interfaces"])
def test_a_ros2_bag_needs_no_definitions(tmp_path, package):
    topic = Topic("/livox/lidar", f"{package}/msg/CustomMsg")
    write_bag(tmp_path / "a", [topic], [Message(topic, 1, drivers.livox_cdr(POINTS))], "sqlite3")
    drivers.remove_definitions(tmp_path / "a/a_0.db3")
    assert_is_the_frame(only_frame(tmp_path / "a"))


@pytest.mark.parametrize("package", ["livox_ros_driver", "livox_ros_driver2"])
def test_a_ros1_message_becomes_the_ros2_one(tmp_path, package):
    for length in range(9):
        for count in 0, 300:
            path = tmp_path / f"{length}_{count}.bag"
            drivers.livox_ros1_bag(path, [POINTS[:count]], package, "f" * length)
            with Bag(path) as bag:
                (message,) = bag.messages()
            assert message.data == drivers.livox_cdr(POINTS[:count], frame_id="f" * length)


def test_the_first_drivers_points_had_no_tag(tmp_path):
    older = POINTS[[name for name in POINTS.dtype.names if name != "tag"]]
    drivers.livox_ros1_bag(tmp_path / "a.bag", [older], "livox_ros_driver")
    expected = POINTS.copy()
    expected["tag"] = 0
    assert_is_the_frame(only_frame(tmp_path / "a.bag"), expected)


def test_a_damaged_or_oversized_message_is_refused():
    data = drivers.livox_cdr(POINTS[:5])
    for length in range(len(data)):
        with pytest.raises(InputError):
            read_message(data[:length], 300)
    with pytest.raises(InputError, match="do not fit 5 Livox points"):
        read_message(data + bytes(20), 300)
    with pytest.raises(InputError, match=r"5 points, over max_message_points \(4\)"):
        read_message(data, 4)
    claim = data[:-103] + b"\xff" * 4 + data[-99:]
    with pytest.raises(InputError, match="4,294,967,295 points"):
        read_message(claim, 10**7)


def test_a_damaged_ros1_message_is_named(tmp_path):
    drivers.livox_ros1_bag(tmp_path / "a.bag", [POINTS], "livox_ros_driver", cut=19)
    with pytest.raises(InputError, match="do not match its definition"):
        only_frame(tmp_path / "a.bag")


def livox_bag(path, *others, damaged=()):
    topic = Topic("/livox/lidar", "livox_ros_driver2/msg/CustomMsg")
    recorded = [Message(topic, messages.STAMP, drivers.livox_cdr(POINTS))]
    recorded += [Message(topic, messages.STAMP + 1, data) for data in damaged]
    for name, values in others:
        recorded.append(Message(Topic(name, CLOUD), messages.STAMP + 2, bags.encode(CLOUD, values)))
    write_bag(path, list(dict.fromkeys(message.topic for message in recorded)), recorded)
    return path


def test_simplify_writes_point_cloud2_on_the_same_topic(tmp_path, pcsimp):
    source = livox_bag(tmp_path / "a", damaged=[b"\0\1\0\0"])
    code, _, errors = pcsimp("simplify", source, "-o", tmp_path / "b", "--points", 50)
    assert (code, "1 of /livox/lidar were left out" in errors) == (0, True)
    with pcsimp_ros.open_bag(tmp_path / "b") as bag:
        assert bag.topics == {"/livox/lidar": (CLOUD, 1)}
    kept = only_frame(tmp_path / "b")
    assert len(kept) == 50
    assert_is_the_frame(kept, POINTS[np.isin(POINTS["offset_time"], kept.fields["offset_time"])])
    assert pcsimp("check", source, "--against", tmp_path / "b")[0] == 0


def test_convert_keeps_every_point(tmp_path, pcsimp):
    assert pcsimp("convert", livox_bag(tmp_path / "a"), "-o", tmp_path / "b")[0] == 0
    assert [message.width for message in bags.clouds(tmp_path / "b", "/livox/lidar")] == [300]
    assert_is_the_frame(only_frame(tmp_path / "b"))


@pytest.mark.parametrize("command", ["simplify", "convert"])
def test_no_bag_is_written_if_no_message_can_be_read(tmp_path, pcsimp, command):
    flags = "-o", tmp_path / "b", "--max-message-points", 9
    code, _, errors = pcsimp(command, livox_bag(tmp_path / "a"), *flags)
    assert (code, "over max_message_points" in errors) == (2, True)
    assert not (tmp_path / "b").exists()


def test_a_converted_twin_is_told_from_a_second_sensor_by_its_points(tmp_path):
    twin, second = messages.cloud(room(300)), messages.cloud(room(300, 1))
    with Bag(livox_bag(tmp_path / "a", ("/twin", twin), ("/second", second))) as bag:
        assert [topic.name for topic in bag.lidar_topics()] == ["/livox/lidar", "/second"]
