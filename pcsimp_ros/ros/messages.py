"""ROS message classes by name, and messages from nested plain values."""

import array
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from pcsimp_ros.extras import need


@cache
def message_class(msgtype: str) -> Any:
    """Returns rclpy's class for `package/msg/Name` or `package/Name`."""
    package, *_, name = msgtype.split("/")
    return getattr(need(f"{package}.msg"), name)


def is_installed(msgtype: str) -> bool:
    """Returns whether the package of this message type can be imported."""
    return find_spec(msgtype.partition("/")[0]) is not None


@cache
def _item_class(parent: Any, field: str) -> Any:
    sequence = parent.get_fields_and_field_types()[field]
    return message_class(sequence.removeprefix("sequence<").removesuffix(">"))


@cache
def _is_all_floats(kind: Any) -> bool:
    return set(kind.get_fields_and_field_types().values()) <= {"float", "double"}


def fill(message: Any, values: dict[str, Any]) -> Any:
    """Sets a message's fields and returns it. A NumPy scalar would fail rclpy's converter."""
    for name, value in values.items():
        if isinstance(value, dict):
            fill(getattr(message, name), value)
        elif isinstance(value, list):
            item = _item_class(message.__class__, name)
            if _is_all_floats(item):
                # A marker has thousands of points and colours, and repeats most of them.
                distinct = {id(entry): entry for entry in value}
                made = {key: item(**entry) for key, entry in distinct.items()}
                setattr(message, name, [made[id(entry)] for entry in value])
            else:
                setattr(message, name, [fill(item(), entry) for entry in value])
        elif isinstance(value, np.ndarray):
            # Anything but an array.array is checked element by element, in Python.
            packed = array.array(value.dtype.char)
            packed.frombytes(np.ascontiguousarray(value).view(np.uint8).data)
            setattr(message, name, packed)
        else:
            setattr(message, name, value)
    return message
