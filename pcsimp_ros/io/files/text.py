"""Columns of text, as scanners, scripts and spreadsheets save them."""

import itertools
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table
from pcsimp_ros.io.files.text_cells import Cells
from pcsimp_ros.io.files.text_layout import COMMENTS, Layout, find_layout, is_number, split

_CHUNK = 50_000
_PTS_COUNT = re.compile(rb"^(?:\xef\xbb\xbf)? *(\d+)[ \t]*\r?$", re.MULTILINE)
PTS_COLUMNS = {
    len(names): names
    for names in [
        ("x", "y", "z", *intensity, *colour)
        for intensity in [(), ("intensity",)]
        for colour in [(), table.CHANNELS]
    ]
}
"""The columns that a .pts file has, by their number."""
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def read(path: Path, columns: tuple[str, ...] = ()) -> Table:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        opening = list(itertools.islice(file, 1000))
        layout = find_layout(opening, columns)
        is_pts = path.suffix.lower() == ".pts"
        if is_pts and not (layout.header or columns):
            layout = replace(layout, names=list(PTS_COLUMNS.get(len(layout.names), layout.names)))
        rows = _rows(itertools.chain(opening[layout.start :], file), layout, is_pts)
        cells, count = Cells(layout.names), 0
        while chunk := list(itertools.islice(rows, _CHUNK)):
            table.check_count(count := count + len(chunk), 0, 0)
            cells.add(chunk)
    if not count:
        raise InputError("it has a header but no points")
    if is_pts:
        _check_pts_count(path, count)
    return Table(table.join(cells.columns()))


def _check_pts_count(path: Path, count: int) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        claims = [int(claim) for claim in _PTS_COUNT.findall(data)]
    if claims and sum(claims) != count:
        raise InputError(
            f"it claims {sum(claims):,} points, but has {count:,}; copy it again, or mend its count"
        )


def _rows(lines: Iterator[str], layout: Layout, counted: bool) -> Iterator[tuple[int, list[str]]]:
    """In a `counted` file, each scan starts with a line that gives its size."""
    width = len(layout.names)
    unclosed = re.compile(rf'(^|[{layout.delimiter}]) *"([^"]|"")*\Z')
    for number, line in enumerate(lines, start=layout.start + 1):
        while (
            line.count('"') % 2
            and layout.delimiter
            and len(line) < 1 << 16
            and unclosed.search(line)
        ):
            if not (rest := next(lines, "")):  # a quoted cell goes on in the next line
                break
            line += rest
        row = split(line, layout.delimiter)
        if (
            not any(row)
            or row == layout.header
            or (row[0].startswith(COMMENTS) and layout.is_comment(row))
        ):
            continue
        if counted and len(row) == 1 and row[0].isdigit():
            continue
        if len(row) != width:
            if any(row[width:]) or len(row) < layout.needed:
                raise InputError(
                    f"line {number} has {len(row)} values where {width} are expected; mend or "
                    "remove it, and quote any value that holds the separator"
                )
            row = (row + [""] * width)[:width]
        yield number, row


def write(path: Path, points: Table, _: float | None) -> list[str]:
    """A .csv or .tsv always has a header. The others have one if there is more than x, y and z."""
    columns = table.plain_columns(points.records)
    columns = {axis: columns[axis] for axis in "xyz"} | columns
    delimiter = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
    notes = []
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        if path.suffix.lower() == ".pts":
            kept = max((names for names in PTS_COLUMNS.values() if {*names} <= {*columns}), key=len)
            lost = [name for name in columns if name not in kept]
            notes = [f"the field {name!r} was not kept: .pts has no column for it" for name in lost]
            columns = {name: columns[name] for name in kept}
            file.write(f"{len(points.records)}\n")
        elif delimiter != " " or len(columns) > 3:
            names = delimiter.join(_as_text(name, delimiter) for name in columns)
            file.write(f"# {names}\n" if delimiter == " " else f"{names}\n")
        for start in range(0, len(points.records), _CHUNK):
            parts = [values[start : start + _CHUNK] for values in columns.values()]
            texts = [
                map(str, part.astype(np.uint8) if part.dtype == bool else part)
                if part.dtype.kind in "fiub"
                else (_as_text(str(cell), delimiter) for cell in part.tolist())
                for part in parts
            ]
            file.writelines(delimiter.join(row) + "\n" for row in zip(*texts, strict=True))
    return notes


def _as_text(cell: str, delimiter: str) -> str:
    """Quotes a name or label where needed, and stops a spreadsheet running it as a formula."""
    if cell.startswith(_FORMULA) and not is_number(cell):
        cell = f"'{cell}"
    if re.search(f'[{delimiter}"#\r\n]', cell) or (
        delimiter == " " and not re.fullmatch(r"\S+", cell)
    ):
        return '"' + cell.replace('"', '""') + '"'
    return cell
