"""Finds a text file's separator, its column names and the line where its points start."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import TextIO

from pcsimp_ros.cloud.records import AXES, CHANNELS, default_names, field_names
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.text_header import (
    COMMENTS,
    DELIMITERS,
    HeaderLine,
    is_number,
    may_name_columns,
    read_header,
    split,
    trimmed,
)
from pcsimp_ros.io.files.text_numbers import decimal_mark

OPENING_LINES = 1000
"""The layout is found from this many lines."""
PTS_COLUMNS = {
    len(names): names
    for names in [AXES, (*AXES, "intensity"), (*AXES, *CHANNELS), (*AXES, "intensity", *CHANNELS)]
}
"""The columns that a .pts file has, by their number."""
_CELL_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_FEWEST_NUMBERS = 2
"""A row with fewer numbers than this is a row of units or a remark."""
_NUMBERED_ROWS = 3, 10
"""The fewest and the most rows that are looked at to see whether they are numbered."""
_NAME_THEM = "name the coordinates x, y and z, or give --columns, as in --columns time,x,y,z"


@dataclass(frozen=True)
class Layout:
    """How a text file holds its points."""

    delimiter: str | None
    names: list[str]
    start: int
    """How many lines come before the points."""
    needed: int
    """The fewest cells of a row. Spreadsheets leave out empty ones at its end."""
    header: list[str] = field(default_factory=list)
    """The header's cells, which files that were joined together repeat."""
    has_counts: bool = False
    """Whether each scan starts with a line that gives its size, as in a .pts file."""
    decimal: str = "."
    sample: list[list[str]] = field(default_factory=list)
    """The opening rows."""

    @property
    def is_numbered(self) -> bool:
        """Whether the first column holds numbers, and no coordinate."""
        return self.names[0] not in AXES and bool(self.sample) and is_number(self.sample[0][0])

    def is_comment(self, row: list[str]) -> bool:
        """Returns whether the row is a comment, and not a label such as #12 or a cell's error."""
        if not row[0].startswith(COMMENTS) or _CELL_ERROR.fullmatch(row[0]):
            return False
        starts_with_label = self.names[0] not in AXES and len(row) >= self.needed
        return not (starts_with_label and is_number(row[self.names.index("x")]))


def open_text(path: Path) -> TextIO:
    """Opens a text file. Bytes that are not UTF-8 pass through unchanged."""
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def find_layout(path: Path, columns: tuple[str, ...] = ()) -> Layout:
    """Returns the file's layout, or raises an error that says what leaves it in doubt."""
    with open_text(path) as file:
        lines = list(islice(file, OPENING_LINES))
    if "\0" in "".join(lines[:3]):
        raise InputError("it is not UTF-8 text; save it again as UTF-8, not as UTF-16")
    layout = _with_given_columns(lines, field_names(columns)) if columns else _recognise(lines)
    if path.suffix.lower() == ".pts":
        is_unnamed = layout.names == default_names(len(layout.names))
        names = PTS_COLUMNS.get(len(layout.names)) if is_unnamed else None
        layout = replace(layout, names=list(names or layout.names), has_counts=True)

    numbered = enumerate(lines[layout.start :], start=layout.start + 1)
    rows = {number: split(line, layout.delimiter) for number, line in numbered}
    rows = {
        number: row
        for number, row in rows.items()
        if any(row) and row != layout.header and not layout.is_comment(row)
    }
    coordinates = (
        (number, row[place])
        for place in map(layout.names.index, AXES)
        for number, row in rows.items()
        if place < len(row)
    )
    return replace(layout, decimal=decimal_mark(coordinates), sample=list(rows.values()))


def _recognise(lines: list[str]) -> Layout:
    """Goes by a header that names x, y and z, or else by the first row of numbers."""
    header = None
    for start, line in enumerate(lines):
        for delimiter in DELIMITERS:
            row = split(line, delimiter)
            if header and delimiter == header.delimiter and not _is_remark(row):
                return _with_header(lines, start, header)
            if len(row) >= len(AXES) and all(map(is_number, row[: len(AXES)])):
                if header and (header.is_comment or len(trimmed(row)) == len(header.names)):
                    return _with_header(lines, start, header._replace(delimiter=delimiter))
                return _without_header(lines, start, delimiter)
        header = read_header(line) or header
    if header:
        return _with_header(lines, len(lines), header)
    raise InputError(
        "it has neither a header with x, y and z nor rows that start with three numbers; "
        + _NAME_THEM
    )


def _is_remark(row: list[str]) -> bool:
    """Returns whether the row holds units or a comment. A label such as #12 is one word."""
    is_comment = row and row[0].startswith(COMMENTS) and (" " in row[0] or row[0] in COMMENTS)
    return bool(is_comment) or sum(map(is_number, row)) < _FEWEST_NUMBERS


def _with_given_columns(lines: list[str], names: list[str]) -> Layout:
    """The points start at the first row with numbers in the places of x, y and z."""
    places = [names.index(axis) for axis in AXES]
    for start, line in enumerate(lines):
        for delimiter in DELIMITERS:
            row = split(line, delimiter)
            if len(row) > max(places) and all(is_number(row[place]) for place in places):
                return Layout(delimiter, names, start, max(places) + 1)
    raise InputError("no row has numbers where --columns puts x, y and z; check their order")


def _with_header(lines: list[str], start: int, header: HeaderLine) -> Layout:
    delimiter, names = header.delimiter, header.names
    first = split(lines[start], delimiter) if start < len(lines) else []
    places = [names.index(axis) for axis in AXES]
    if not header.is_comment or len(names) in (len(first), len(trimmed(first))):
        needed = max(places) + 1 if delimiter else len(names)
        return Layout(delimiter, names, start, needed, header.cells)

    # This is prose about the axes, or has names with spaces in them. Only their order is trusted.
    if places != [0, 1, 2] and (max(places) < len(first) or places != sorted(places)):
        raise InputError(
            f"a comment names {len(names)} columns, but line {start + 1} has {len(first)}; "
            "give each column one name"
        )
    plain = _without_header(lines, start, delimiter, is_confirmed=True)
    known = list(takewhile(lambda name: name in (*AXES, "intensity", *CHANNELS), names))
    return replace(plain, names=(known + plain.names[len(known) :])[: len(plain.names)])


def _without_header(
    lines: list[str], start: int, delimiter: str | None, *, is_confirmed: bool = False
) -> Layout:
    """`is_confirmed` says that a comment has put x, y and z in the first three columns."""
    if start == len(lines):
        raise InputError("it has no rows of numbers")
    width = len(trimmed(split(lines[start], delimiter)))
    for number, line in enumerate(lines[:start], start=1):
        row = trimmed(split(line, delimiter))
        is_mostly_numbers = 2 * sum(map(is_number, row)) > max(len(row), _FEWEST_NUMBERS)
        if is_mostly_numbers and not row[0].startswith(COMMENTS):
            raise InputError(f"line {number} does not start with three numbers; mend or remove it")
        if not is_confirmed and may_name_columns(line, width):
            raise InputError(
                f"line {number} looks like a header, but does not say which columns are the "
                f"coordinates; {_NAME_THEM}"
            )
    rows = [split(line, delimiter) for line in lines[start : start + _NUMBERED_ROWS[1]]]
    if not is_confirmed and _counts_rows(rows):
        raise InputError(f"its first column counts the rows, and it has no header; {_NAME_THEM}")
    return Layout(delimiter, default_names(width), start, width)


def _counts_rows(rows: list[list[str]]) -> bool:
    """Returns whether the rows are a survey's: consecutive numbers, each before three decimals."""
    rows = [row for row in rows if len(row) > len(AXES) and row[0].isdigit()]
    steps = {int(after[0]) - int(before[0]) for before, after in pairwise(rows)}
    has_decimals = all(
        any(not row[place].lstrip("-").isdigit() for row in rows) for place in (1, 2, 3)
    )
    return len(rows) >= _NUMBERED_ROWS[0] and steps == {1} and has_decimals
