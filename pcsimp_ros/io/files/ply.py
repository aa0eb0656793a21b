"""PLY vertices."""

import re
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from plyfile import PlyData, PlyElement

from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table

_TYPES = ("u1", "i1", "u2", "i2", "i4", "u4", "f4", "f8")


def read(path: Path) -> Table:
    with path.open("rb") as file:
        header = file.read(1 << 20).partition(b"end_header")[0]
    for element in re.split(rb"[\r\n]element ", header)[1:]:
        claimed = int(element.split()[1])
        table.check_count(claimed, max(element.count(b"property "), 1), path.stat().st_size)

    with path.open("rb") as file:
        source: BinaryIO = file
        if b"format ascii" in header:  # plyfile insists on one line ending, and no spaces before it
            with path.open(encoding="utf-8-sig", errors="replace") as text:
                lines = (f"{line.strip()}\n" for line in text if line.strip())
                source = BytesIO("".join(lines).encode("ascii", "replace"))
            rows = source.getvalue().partition(b"end_header\n")[2].count(b"\n")
        ply = PlyData.read(source, mmap="r")
        if source is file:
            table.check_nothing_follows(file, ply["vertex"].count, ply["vertex"].data.itemsize)
        elif rows > sum(element.count for element in ply.elements):
            raise table.more_than_claimed(ply["vertex"].count)
    vertices = ply["vertex"].data
    kept = [name for name in vertices.dtype.names if not vertices.dtype[name].hasobject]
    left = [f"the list {name!r}" for name in vertices.dtype.names if name not in kept]
    left += [f"the {e.name} element" for e in ply.elements if e.name != "vertex" and e.count]
    records = vertices[kept]
    records = records.view(records.dtype.newbyteorder("|"))  # a dtype of its own, to rename
    records.dtype.names = table.field_names(kept)
    notes = tuple(f"{what} was not kept: the output is points alone" for what in left)
    return Table(records, table.frame_from(ply.comments), notes=notes)


def write(path: Path, points: Table, _: float | None) -> list[str]:
    notes: list[str] = []
    columns = table.plain_columns(points.records)
    if (colour := table.colour_bytes(columns)) is not None:
        columns |= dict(zip(table.CHANNELS, colour.T, strict=True))
    records = table.join(table.as_words(table.fit_types(columns, _TYPES, notes)))
    comments = table.frame_comment(points.frame_id)
    PlyData([PlyElement.describe(records, "vertex")], byte_order="<", comments=comments).write(path)
    return notes
