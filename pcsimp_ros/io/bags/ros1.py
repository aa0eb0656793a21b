"""Turns ROS 1 messages into ROS 2 ones."""

from collections.abc import Callable
from functools import partial

from rosbags.convert.converter import STATIC_MSGTYPE_RENAMES, is_same_wireformat, migrate_bytes
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pcsimp_ros.io import livox
from pcsimp_ros.io.bags.topics import Topic, standard_types

Converter = Callable[[bytes], bytes | memoryview]


def convert_topic(topic: Topic) -> tuple[Topic, Converter]:
    """Standard types take their ROS 2 form, and others keep the definition in the bag."""
    name = STATIC_MSGTYPE_RENAMES.get(topic.type, topic.type)
    types = get_types_from_msg(topic.definition, name)
    source, target = get_typestore(Stores.EMPTY), get_typestore(Stores.EMPTY)
    source.register(types)
    standard = standard_types().fielddefs
    if name in standard:
        target = standard_types()
    else:
        target.register({**types, **{n: standard[n] for n in types if n.startswith("std_msgs/")}})
    definition, _ = target.generate_msgdef(name, ros_version=2)
    converted = Topic(topic.name, name, definition, "ros2msg", topic.qos, count=topic.count)
    if is_same_wireformat(source, target, name, name):
        if name in livox.LIVOX_TYPES:
            return converted, livox.ros1_to_cdr
        return converted, partial(target.ros1_to_cdr, typename=name)
    migrate = partial(migrate_bytes, source, target, name, name, {}, src_is2=False, dst_is2=True)
    return converted, migrate
