"""Topics, messages and the ROS 2 type system that bags share."""

import dataclasses
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.convert.converter import default_message
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from pcsimp_ros.errors import InputError


@dataclass(eq=False)
class Topic:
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

    @classmethod
    def standard(cls, name: str, msgtype: str, qos: str = "") -> "Topic":
        definition, _ = standard_types().generate_msgdef(msgtype, ros_version=2)
        return cls(name, msgtype, definition, "ros2msg", qos, standard_types().hash_rihs01(msgtype))


class Message(NamedTuple):
    topic: Topic
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes
    sent: int | None = None
    """When it was published, where the bag says."""

    def decode(self) -> Any:
        try:
            return standard_types().deserialize_cdr(self.data, self.topic.type)
        except Exception as error:  # the generated decoders raise whatever the bytes lead to
            raise InputError(f"it is not a valid {self.topic.type} ({error})") from error


@cache
def standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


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
        elif detail[0][0] == Nodetype.NAME:
            changes[name] = [_build(detail[0][1], item) for item in value]
        else:
            changes[name] = np.asarray(value, detail[0][1][0])
    return dataclasses.replace(_blank(msgtype), **changes)
