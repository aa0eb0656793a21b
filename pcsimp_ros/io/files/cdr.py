"""One serialized PointCloud2."""

from dataclasses import replace
from pathlib import Path

from pcsimp_ros.cloud.message_layout import DATATYPES, MessageLayout
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.messages import CLOUD


def read(path: Path) -> PointCloud:
    """Returns the message's points."""
    cloud = Message(Topic("", CLOUD), 0, path.read_bytes()).read_cloud()
    fields = (cloud.layout or MessageLayout((), 0)).fields
    notes = tuple(
        f"the field {field.name!r} was not kept: its type is unknown"
        for field in fields
        if field.datatype not in DATATYPES
    )
    return replace(cloud, file=FileDetails(notes=notes))
