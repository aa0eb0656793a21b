"""One serialized PointCloud2."""

from pathlib import Path

from pcsimp_ros.io.bags.topics import Message, Topic
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table
from pcsimp_ros.io.frame import CLOUD, read_frame
from pcsimp_ros.settings import MOST_POINTS


def read(path: Path) -> Table:
    frame = read_frame(Message(Topic("", CLOUD), 0, path.read_bytes()).decode(), MOST_POINTS)
    found = {field.name.lower(): frame.column(field.name.lower()) for field in frame.fields}
    columns = {name: column for name, column in found.items() if column is not None}
    partial = [f.name for f in frame.fields if f.length > 1 or f.name.lower() not in columns]
    notes = tuple(f"the field {name!r} was not kept whole" for name in partial)
    return Table(table.join(columns), frame.header.frame_id, from_sensor=True, notes=notes)
