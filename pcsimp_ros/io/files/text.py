"""Columns of text, as scanners, scripts and spreadsheets save them."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Column
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.columns import scalar_columns
from pcsimp_ros.io.files.text_header import is_number
from pcsimp_ros.io.files.text_layout import PTS_COLUMNS, find_layout
from pcsimp_ros.io.files.text_rows import read_records
from pcsimp_ros.settings import Settings

_ROWS_AT_ONCE = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def read(path: Path, columns: tuple[str, ...] = ()) -> PointCloud:
    """Returns the file's points. `columns` names its columns, in place of any header."""
    records, claims = read_records(path, find_layout(path, columns))
    cloud = PointCloud(records)
    if claims and sum(claims) != len(cloud):
        raise InputError(
            f"it claims {sum(claims):,} points, but has {len(cloud):,}; "
            "copy it again, or mend its count"
        )
    return cloud


def write(path: Path, cloud: PointCloud, _: Settings) -> list[str]:
    """Writes a row for each point, after whatever the format's usual readers expect first."""
    columns = scalar_columns(cloud)
    columns = {axis: columns[axis] for axis in AXES} | columns
    delimiter = _DELIMITERS.get(path.suffix.lower(), " ")
    header = delimiter.join(_as_text(name, delimiter) for name in columns) + "\n"
    notes = []
    if path.suffix.lower() == ".pts":
        kept = max((names for names in PTS_COLUMNS.values() if {*names} <= {*columns}), key=len)
        lost = [name for name in columns if name not in kept]
        notes = [f"the field {name!r} was not kept: .pts has no column for it" for name in lost]
        columns = {name: columns[name] for name in kept}
        header = f"{len(cloud)}\n"
    elif delimiter == " ":
        header = f"# {header}" if len(columns) > len(AXES) else ""

    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(header)
        for start in range(0, len(cloud), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            cells = [_cells(values[rows], delimiter) for values in columns.values()]
            file.writelines(delimiter.join(row) + "\n" for row in zip(*cells, strict=True))
    return notes


def _cells(values: Column, delimiter: str) -> Iterable[str]:
    if values.dtype.kind not in "fiub":
        return (_as_text(str(cell), delimiter) for cell in values.tolist())
    if values.dtype == np.float64:
        return map(repr, values.tolist())  # Python's own floats give the same text much sooner.
    return map(str, values.astype(np.uint8) if values.dtype == bool else values)


def _as_text(cell: str, delimiter: str) -> str:
    """Quotes a name or label where needed, and stops a spreadsheet from running it as a formula."""
    if cell.startswith(_FORMULA_STARTS) and not is_number(cell):
        cell = f"'{cell}"
    is_not_one_word = delimiter == " " and not re.fullmatch(r"\S+", cell)
    if is_not_one_word or re.search(f'[{delimiter}"#\r\n]', cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell
