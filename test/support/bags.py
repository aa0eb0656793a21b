"""Bags written and read by rosbags itself, independently of our own reader and writer."""

from support import require

require("rosbags", "mcap")

from rosbags.highlevel import AnyReader  # noqa: E402
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer  # noqa: E402

from pcsimp_ros.io.bags.topics import encode, standard_types  # noqa: E402
from pcsimp_ros.io.messages import CLOUD  # noqa: E402
from support import messages  # noqa: E402
from support.clouds import room  # noqa: E402


def record(path, entries, storage="MCAP", compression="NONE", qos=()):
    """`entries` are topic, type, time and values."""
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, kind, time, values in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, kind, typestore=standard_types(), offered_qos_profiles=qos
                )
            writer.write(connections[topic], time, encode(kind, values))
    return path


def frames(count=3, topic="/points", first=0):
    for n in range(first, first + count):
        stamp = messages.STAMP + n * 10**8
        yield topic, CLOUD, stamp, messages.cloud(room(2000, n), 16, "intensity@12:f4", stamp=stamp)


def contents(path):
    """Each topic's times and bytes."""
    found = {}
    with AnyReader([path], default_typestore=standard_types()) as reader:
        for connection, time, data in reader.messages():
            found.setdefault(connection.topic, []).append((time, bytes(data)))
    return found


def clouds(path, topic):
    return [standard_types().deserialize_cdr(data, CLOUD) for _, data in contents(path)[topic]]


def files_in(folder):
    """The bytes of every file below the folder, by its relative name, but for the ledger's."""
    paths = [path for path in folder.rglob("*") if ".pcsimp-done" not in path.parts]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}
