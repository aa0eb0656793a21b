"""The vertices of a PLY file."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

from plyfile import PlyData, PlyElement

from pcsimp_ros.cloud.attributes import colour_bytes
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import CHANNELS, field_names, join
from pcsimp_ros.io.files import headers
from pcsimp_ros.io.files.columns import fit_to_format, scalar_columns
from pcsimp_ros.settings import Settings

_TYPES = ("u1", "i1", "u2", "i2", "i4", "u4", "f4", "f8")
_LONGEST_HEADER = 1 << 20


def read(path: Path) -> PointCloud:
    """Returns the vertices with all their scalar properties."""
    with path.open("rb") as file:
        header = file.read(_LONGEST_HEADER).partition(b"end_header")[0]
    for element in re.split(rb"[\r\n]element ", header)[1:]:
        least_bytes = max(element.count(b"property "), 1)
        headers.check_claim(int(element.split()[1]), least_bytes, path.stat().st_size)
    ply = _read_text(path) if b"format ascii" in header else _read_binary(path)

    vertices = ply["vertex"].data
    kept = [name for name in vertices.dtype.names if not vertices.dtype[name].hasobject]
    left_out = [f"the list {name!r}" for name in vertices.dtype.names if name not in kept]
    left_out += [f"the {e.name} element" for e in ply.elements if e.name != "vertex" and e.count]
    notes = tuple(f"{what} was not kept: the output is points alone" for what in left_out)
    records = vertices[kept]
    records = records.view(records.dtype.newbyteorder("|"))  # This copies the dtype, to rename it.
    records.dtype.names = field_names(kept)
    frame_id = headers.from_comments(ply.comments, headers.FRAME_KEY)
    details = replace(headers.details_from(ply.comments), notes=notes)
    return PointCloud(records, Header(0, frame_id), file=details)


def _read_text(path: Path) -> Any:
    # plyfile insists on one kind of line ending, with no spaces before it.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = "".join(f"{line.strip()}\n" for line in file if line.strip())
    ply = PlyData.read(BytesIO(text.encode("ascii", "replace")))
    if text.partition("end_header\n")[2].count("\n") > sum(e.count for e in ply.elements):
        raise headers.more_than_claimed(ply["vertex"].count)
    return ply


def _read_binary(path: Path) -> Any:
    with path.open("rb") as file:
        ply = PlyData.read(file, mmap="r")
        headers.check_nothing_follows(file, ply["vertex"].count, ply["vertex"].data.itemsize)
    return ply


def write(path: Path, cloud: PointCloud, _: Settings) -> list[str]:
    """Writes the cloud as binary vertices."""
    notes: list[str] = []
    columns = scalar_columns(cloud)
    colour = colour_bytes(columns)
    if colour is not None:
        columns |= dict(zip(CHANNELS, colour.T, strict=True))
    vertices = PlyElement.describe(join(fit_to_format(columns, _TYPES, notes)), "vertex")
    comments = headers.comments_for(cloud)
    PlyData([vertices], byte_order="<", comments=comments).write(path)
    return notes
