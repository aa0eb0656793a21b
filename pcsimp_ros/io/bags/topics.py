"""Topics, messages and the ROS 2 type system that bags share."""

import dataclasses
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.convert.converter import default_message
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import livox
from pcsimp_ros.io.compressed import COMPRESSED, DEFINITION, READABLE_FORMATS
from pcsimp_ros.io.messages import LIDAR_TYPES, RAW_TYPES, read_message
from pcsimp_ros.settings import MOST_POINTS

TF = "tf2_msgs/msg/TFMessage"


@dataclass(eq=False)
class Topic:
    """A topic of a bag, with all that is needed to write it to another."""

    name: str
    type: str
    definition: str = ""
    encoding: str = ""
    """Of the definition: ros2msg, ros2idl, ros1msg, or empty where there is none."""
    qos: str = ""
    """The offered profiles as Humble writes them, which later releases read too."""
    type_hash: str = ""
    count: int = 0
    serialization: str = "cdr"
    compression: str = ""
    """The `format` of its messages, if they are CompressedPointCloud2."""

    @classmethod
    def standard(cls, name: str, msgtype: str, qos: str = "") -> "Topic":
        """Returns a topic of one of ROS 2's standard types, with its definition."""
        definition, _ = standard_types().generate_msgdef(msgtype, ros_version=2)
        return cls(name, msgtype, definition, "ros2msg", qos, standard_types().hash_rihs01(msgtype))

    @property
    def is_lidar(self) -> bool:
        """Whether it has clouds or scans that can be read."""
        if self.type == COMPRESSED:
            return self.compression in READABLE_FORMATS
        return self.type in LIDAR_TYPES

    @property
    def is_static_tf(self) -> bool:
        """Whether its messages are transforms that hold at all times."""
        return self.type == TF and self.name.endswith("tf_static")

    @property
    def plain_name(self) -> str:
        """Its name before it was compressed: /points for /points/zstd or /points/compressed."""
        parent, _, last = self.name.rpartition("/")
        suffixes = ("compressed", self.compression, *READABLE_FORMATS)
        # The pieces of a map have a format of their own, and are no frames of the map's topic.
        holds_frames = not self.compression or self.is_lidar or last == self.compression
        is_renamed = self.type == COMPRESSED and holds_frames and last in suffixes
        return parent if is_renamed and parent else self.name


class Message(NamedTuple):
    """One serialized message of a bag."""

    topic: Topic
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes
    sent: int | None = None
    """When it was published, where the bag says."""

    def decode(self) -> Any:
        """Returns the message of a standard type as an object with its fields."""
        try:
            return standard_types().deserialize_cdr(self.data, self.topic.type)
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            raise InputError(f"it is not a valid {self.topic.type} ({error})") from error

    def read_cloud(self, limit: int = MOST_POINTS) -> PointCloud:
        """Returns the points of a cloud or scan message that has at most `limit` of them."""
        is_raw = self.topic.type in RAW_TYPES
        return read_message(self.data if is_raw else self.decode(), limit)


@cache
def standard_types() -> Typestore:
    """Returns the standard message types. Those that we use are the same in every release."""
    types = get_typestore(Stores.ROS2_HUMBLE)
    types.register(get_types_from_msg(DEFINITION, COMPRESSED))
    for package in livox.PACKAGES:
        for name, definition in livox.DEFINITIONS.items():
            types.register(get_types_from_msg(definition, f"{package}/msg/{name}"))
    return types


def encode(msgtype: str, values: dict[str, Any]) -> bytes:
    """Serializes nested plain values. Fields that are left out keep their zeros."""
    return bytes(standard_types().serialize_cdr(_build(msgtype, values), msgtype))


@cache
def _blank(msgtype: str) -> Any:
    return default_message(standard_types(), msgtype)


def _build(msgtype: str, values: dict[str, Any]) -> Any:
    changes = {}
    kinds: dict[str, Any] = dict(standard_types().fielddefs[msgtype][1])
    for name, value in values.items():
        kind, detail = kinds[name]
        if kind == Nodetype.NAME:
            changes[name] = _build(detail, value)
        elif kind == Nodetype.BASE:
            changes[name] = value
        else:
            (item_kind, item_detail), _ = detail
            if item_kind == Nodetype.NAME:
                changes[name] = [_build(item_detail, item) for item in value]
            else:
                changes[name] = np.asarray(value, item_detail[0])
    return dataclasses.replace(_blank(msgtype), **changes)
