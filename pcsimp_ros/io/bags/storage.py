"""What the readers of one storage file share. They give messages as stored."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Protocol

from rosbags.convert.converter import LATCH
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

from pcsimp_ros.io.bags.cut import Window
from pcsimp_ros.io.bags.topics import Message, Topic

LATCHED = dump_qos_v8(LATCH)
_SECTOR = 512
_BLOCK = 1 << 20


class Storage(Protocol):
    """One file of a bag. It is open only while it is read, since a bag may have thousands."""

    topics: dict[int, Topic]
    is_cut: bool
    """Whether the file was never closed, and so is read up to where it was cut off."""
    uncopied: list[str]
    """What the file holds besides messages."""

    def __init__(self, path: Path, scratch: Path) -> None:
        """Lists the topics. `scratch` is a folder for temporary files."""

    def messages(self, ids: Collection[int], window: Window) -> Iterator[Message]:
        """Yields the messages of these topics and times, in the order of recording."""


def portable_qos(profiles: Any) -> str:
    """Returns offered QoS profiles in the form that every ROS 2 release reads."""
    return dump_qos_v8(parse_qos(profiles))


def ros1_qos(topic: str, *, latching: bool) -> str:
    """Returns the ROS 2 profile that behaves as the ROS 1 publisher did."""
    return LATCHED if latching or topic.endswith("tf_static") else ""


def written_size(path: Path) -> int:
    """Returns the size of a cut file, less the zeros that a power loss can leave at its end."""
    size = end = path.stat().st_size
    with path.open("rb") as file:
        while end > 0:
            start = file.seek(max(end - _BLOCK, 0))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
    return end if size - end >= _SECTOR else size
