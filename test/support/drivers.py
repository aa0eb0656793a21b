"""Messages as the Livox drivers and point_cloud_transport's plugins make them."""

import gzip
import sqlite3
from contextlib import closing

import numpy as np

from support import messages, require

require("rosbags", "zstandard", "DracoPy")

import DracoPy  # noqa: E402
import zstandard  # noqa: E402
from rosbags.rosbag1 import Writer as Ros1Writer  # noqa: E402
from rosbags.typesys import Stores, get_types_from_msg, get_typestore  # noqa: E402

from pcsimp_ros.io.compressed import COMPRESSED  # noqa: E402

LIVOX_POINT = {"offset_time": "u4", "x": "f4", "y": "f4", "z": "f4"}
LIVOX_POINT |= {"reflectivity": "u1", "tag": "u1", "line": "u1"}
LIVOX_FRAME = """std_msgs/Header header
uint64 timebase
uint32 point_num
uint8 lidar_id
uint8[3] rsvd
CustomPoint[] points"""


def livox_points(xyz):
    points = np.zeros(len(xyz), list(LIVOX_POINT.items()))
    points["x"], points["y"], points["z"] = np.transpose(xyz)
    points["offset_time"] = np.arange(len(xyz)) * (10**8 // len(xyz))
    for name in "reflectivity", "tag", "line":
        points[name] = np.random.default_rng(len(name)).integers(1, 256, len(xyz))
    return points


def _livox_message(points, package, store, frame_id):
    """Returns a typestore of rosbags' own, and the message with an object for each point."""
    types = get_typestore(store)
    fields = "\n".join(f"{points.dtype[name].name} {name}" for name in points.dtype.names)
    types.register(get_types_from_msg(fields, f"{package}/msg/CustomPoint"))
    types.register(get_types_from_msg(LIVOX_FRAME, f"{package}/msg/CustomMsg"))
    make = types.types
    stamp = make["builtin_interfaces/msg/Time"](*divmod(messages.STAMP, 10**9))
    sequence = [7] if store == Stores.ROS1_NOETIC else []
    header = make["std_msgs/msg/Header"](*sequence, stamp, frame_id)
    objects = [make[f"{package}/msg/CustomPoint"](*point) for point in points.tolist()]
    rest = messages.STAMP, len(points), 0, np.zeros(3, "u1"), objects
    return types, make[f"{package}/msg/CustomMsg"](header, *rest)


def livox_cdr(points, frame_id="lidar", *, little_endian=True):
    types, message = _livox_message(points, "livox_ros_driver2", Stores.ROS2_HUMBLE, frame_id)
    return bytes(types.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def livox_ros1_bag(path, frames, package, frame_id="lidar", cut=0):
    with Ros1Writer(path) as writer:
        connection = None
        for number, points in enumerate(frames):
            types, message = _livox_message(points, package, Stores.ROS1_NOETIC, frame_id)
            kind = message.__msgtype__
            connection = connection or writer.add_connection("/livox/lidar", kind, typestore=types)
            data = types.serialize_ros1(message, kind)
            writer.write(connection, messages.STAMP + number, data[: len(data) - cut])


def remove_definitions(file):
    """Leaves a .db3 file as Humble records it."""
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE message_definitions")


def _draco(values):
    rows = values["data"].reshape(-1, values["point_step"])
    xyz = np.ascontiguousarray(rows[:, :12]).view("f4")
    return DracoPy.encode(xyz, quantization_bits=20, preserve_order=True)


PACKERS = {
    "zstd": lambda values: zstandard.compress(values["data"].tobytes()),
    "zlib": lambda values: gzip.compress(values["data"].tobytes()),
    "draco": _draco,
    "cloudini": lambda _: b"a format that we do not read",
}


def compressed(values, form, data=None, **changes):
    """Returns the values of a PointCloud2 as those of a CompressedPointCloud2."""
    data = PACKERS[form](values) if data is None else data
    others = {name: value for name, value in values.items() if name != "data"}
    return others | {"compressed_data": np.frombuffer(data, "u1"), "format": form} | changes


def compressed_entries(entries, form):
    return [
        (f"{topic}/{form}", COMPRESSED, time, compressed(values, form))
        for topic, _, time, values in entries
    ]
