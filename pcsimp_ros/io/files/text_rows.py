"""Has pandas parse a text file's rows in a known layout, and names the line of a fault."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pcsimp_ros.arrays import Column, Records
from pcsimp_ros.cloud.records import AXES, CHANNELS
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.headers import check_limit
from pcsimp_ros.io.files.text_header import COMMENTS, is_number, split
from pcsimp_ros.io.files.text_layout import Layout, open_text
from pcsimp_ros.io.files.text_numbers import MISSING, to_numbers

ROWS_AT_ONCE = 500_000
SPARE_COLUMNS = 2
"""Rows may end in this many more empty cells than the opening rows do."""
_MEASUREMENTS = (*AXES, "intensity", *CHANNELS)
_CODE = re.compile(r"0\d|.*\d_\d")
"""A cell such as 007 is kept as it was typed."""
_LONG_INTEGER = re.compile(r"[-+]?\d{16,}")
"""float64 would round such a number, which is usually a time stamp."""
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
_PANDAS_VERSION = tuple(int(part) for part in pd.__version__.split(".")[:2])
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_VERSION < (3, 1) else {}


class PointLines(io.TextIOBase):
    """A text file from its first point on, in which every line that holds no point is blank."""

    def __init__(self, file: TextIO, layout: Layout) -> None:
        self._file = file
        self._layout = layout
        self.claims: list[int] = []
        """The counts of points that the lines of a .pts file give."""
        for line in itertools.islice(file, layout.start):
            self._without_remarks(line)
        self._signs = [*COMMENTS, *filter(None, layout.header[-1:]), "otal", "OTAL", '""']
        """Text that a line without a point may hold."""
        starts = [re.escape(layout.delimiter)] if layout.delimiter else []
        starts += [r"\d+ *\n"] if layout.has_counts else []
        self._odd_start = re.compile(rf"\n *(?:{'|'.join(starts)})") if starts else None
        """Finds a line that starts with an empty cell, or is a count."""
        self.first_line = ""
        """A line to give before those of the file."""

    def read(self, size: int | None = -1) -> str:
        """Returns whole lines. Most blocks hold only points, and are not looked at line by line."""
        if first_line := self.first_line:
            self.first_line = ""
            return first_line
        block = self._file.read(-1 if size is None else size) + self._file.readline()
        # The search for a single character is many times faster, and usually settles it.
        has_sign = any(sign[0] in block and sign in block for sign in self._signs)
        if has_sign or (self._odd_start and self._odd_start.search(f"\n{block}\n")):
            return "".join(map(self._without_remarks, io.StringIO(block)))
        return block

    def _without_remarks(self, line: str) -> str:
        layout = self._layout
        row = split(line, layout.delimiter)
        if not any(row) or row == layout.header or layout.is_comment(row):
            return "\n"
        if layout.has_counts and len(row) == 1 and row[0].isdigit():
            self.claims.append(int(row[0]))
            return "\n"
        if layout.is_numbered and _TOTAL.fullmatch(row[0]):
            return "\n"
        if layout.delimiter is None and '"' not in line and " #" in line:
            return line.partition(" #")[0] + "\n"
        return line


def read_records(path: Path, layout: Layout) -> tuple[Records, list[int]]:
    """Returns the file's records, and any counts of points that its lines claim."""
    parts: dict[str, list[Column]] = {name: [] for name in layout.names}
    count = 0
    with open_text(path) as file:
        lines = PointLines(file, layout)
        try:
            for table in _parse(lines, layout):
                check_limit(count + len(table))
                _check_widths(path, layout, table, count)
                for place, name in enumerate(layout.names):
                    parts[name].append(_column(path, layout, name, table[place], count))
                count += len(table)
        except pd.errors.ParserError as error:
            _check_each_width(path, layout)
            raise InputError(
                f"its rows cannot be told apart ({error}); check its quotes"
            ) from error
    if count == 0:
        raise InputError("it has a header but no points")
    types = {name: np.result_type(*(part.dtype for part in parts[name])) for name in layout.names}
    records = np.empty(count, list(types.items()))
    for name in layout.names:
        np.concatenate(parts.pop(name), out=records[name])
    return records, lines.claims


def _parse(lines: PointLines, layout: Layout) -> Iterator[Any]:
    width = max(len(layout.names), *map(len, layout.sample), 0) + SPARE_COLUMNS
    texts = [place for place in range(len(layout.names)) if _may_be_text(layout, place)]
    # Without a header of the full width, pandas 1.5 refuses a single row that is narrower.
    lines.first_line = (layout.delimiter or " ").join(map(str, range(width))) + "\n"
    tables: Iterator[Any] = pd.read_csv(
        lines,
        sep=layout.delimiter or r"\s+",
        header=0,
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        decimal=layout.decimal,
        dtype=dict.fromkeys(texts, object),
        keep_default_na=False,
        na_values={place: ["", "nan", "NaN"] for place in range(width) if place not in texts},
        encoding_errors="surrogateescape",
        chunksize=ROWS_AT_ONCE,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    return tables


def _may_be_text(layout: Layout, place: int) -> bool:
    """Returns whether a column is to reach us as typed, going by its opening cells."""
    if layout.names[place] in _MEASUREMENTS:
        return False
    cells = [row[place] for row in layout.sample if place < len(row)]
    return any(_CODE.match(c) or _LONG_INTEGER.fullmatch(c) or not is_number(c) for c in cells)


def _column(path: Path, layout: Layout, name: str, series: Any, first_row: int) -> Column:
    """Returns a column as numbers if all its cells are numbers, and otherwise as text."""
    if series.dtype.kind in "fiu":
        values: Column = series.to_numpy(np.float64 if name in AXES else None)
        return values
    cells = series.astype(object).fillna("").map(lambda cell: str(cell).strip()).astype(object)
    if name not in _MEASUREMENTS and cells.str.match(_CODE).any():
        return np.array(cells.tolist())
    numbers = to_numbers(cells, layout.decimal)
    is_wrong = numbers.isna() & ~cells.str.lower().isin(MISSING)
    if name in AXES and is_wrong.any():
        row = int(is_wrong.to_numpy().argmax())
        line = next(itertools.islice(_numbered_rows(path, layout), first_row + row, None))[0]
        raise InputError(
            f"line {line} has {cells.iloc[row][:40]!r} for {name}, which is not a number with "
            f"{layout.decimal!r} as its decimal mark; mend or remove the line"
        )
    would_round = numbers.dtype.kind == "f" and cells.str.fullmatch(_LONG_INTEGER).any()
    if name not in AXES and (is_wrong.any() or would_round):
        return np.array(cells.tolist())
    return np.asarray(numbers, np.float64 if name in AXES else None)


def _check_widths(path: Path, layout: Layout, table: Any, first_row: int) -> None:
    """pandas fills a short row with blanks, so a row that ends in a blank is looked up."""
    is_long = table.iloc[:, len(layout.names) :].notna().any(axis=1)
    last = table[layout.needed - 1]
    may_be_short = (last.isna() | (last == "")) & table[0].notna()
    suspects = np.flatnonzero(is_long | may_be_short)
    if len(suspects):
        _check_each_width(
            path, layout, first_row + int(suspects[0]), first_row + int(suspects[-1]) + 1
        )


def _check_each_width(path: Path, layout: Layout, start: int = 0, stop: int | None = None) -> None:
    width = len(layout.names)
    for line, row in itertools.islice(_numbered_rows(path, layout), start, stop):
        if len(row) < layout.needed or any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"line {line} has {len(row)} values where {width} are expected; mend or remove it, "
                "and quote any value that holds the separator"
            )


def _numbered_rows(path: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yields each row with the number of its line. Only a doubtful file is read in this way."""
    with open_text(path) as file:
        source = PointLines(file, layout)
        blocks = iter(lambda: source.read(io.DEFAULT_BUFFER_SIZE), "")
        lines = (line for block in blocks for line in io.StringIO(block))
        if layout.delimiter is None:
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=layout.delimiter or " ", skipinitialspace=True)
        for row in reader:
            if any(cell.strip() for cell in row):
                yield layout.start + reader.line_num, row
