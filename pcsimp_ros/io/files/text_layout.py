"""Finds a text file's separator, its column names and the line where its points start."""

import csv
import re
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files import table

COMMENTS = ("#", "//", "%")
_DELIMITERS = (";", "\t", ",", "|", None)
"""None is any run of white space."""
_NUMBER = re.compile(
    r"[-+\u2212]?((\d[\d.,'\u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I
)
_CELL_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_AXIS_NAMES = (
    "{0}",
    "{0}1",
    "{0}_m",
    "pos_{0}",
    "position_{0}",
    "point_{0}",
    "coord._{0}",
    "points:{1}",
    "points_{1}",
    "points_m_xyz:{1}",
    "points_m_xyz_{1}",
)
"""As scripts, Ouster's tools, CloudCompare, ParaView and VeloView name an axis or its number."""
_SURVEY_NAMES = {"x": ("easting", "east"), "y": ("northing", "north"), "z": ("elevation", "height")}
_PROSE = re.compile(
    r"\b(of|by|the|in|from|with|for|and|at|on|is|are|to|this|my)\b|[.:!]( |$)", re.I
)
"""What a title or a remark has, and a row of column names does not."""
_COLUMN_WORDS = re.compile(
    r"\b(range|distance|azimuth|angle|theta|phi|lat|lon|latitude|longitude|time|id|row|intensity)\b",
    re.I,
)
_ROWS_TO_SEE_NUMBERING = 10
_NAME_THEM = "name the coordinates x, y and z, or give --columns, as in --columns time,x,y,z"
_ALIASES = {
    **{
        axis: (*(name.format(axis, number) for name in _AXIS_NAMES), *_SURVEY_NAMES[axis])
        for number, axis in enumerate("xyz")
    },
    "red": ("red", "r"),
    "green": ("green", "g"),
    "blue": ("blue", "b"),
}


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    names: list[str]
    start: int
    """How many lines come before the points."""
    header: list[str]
    needed: int
    """The fewest cells of a row. Spreadsheets leave out empty ones at its end."""

    def is_comment(self, row: list[str]) -> bool:
        """A row that starts like a comment is data if that is a label, as #12, or a cell error."""
        if _CELL_ERROR.fullmatch(row[0]):
            return False
        first_is_label = self.names[0] not in ("x", "y", "z") and len(row) >= self.needed
        return not (first_is_label and is_number(row[self.names.index("x")]))


def split(line: str, delimiter: str | None) -> list[str]:
    if '"' in line:
        line = line.strip("\n") if delimiter else line.strip().replace("\t", " ")
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
        return [cell.strip() for cell in cells]
    if delimiter is None:
        return line.partition(" #")[0].split()
    return [cell.strip() for cell in line.split(delimiter)]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_layout(lines: list[str], columns: tuple[str, ...] = ()) -> Layout:
    """From the opening lines: a header that names x, y and z, or else the first row of numbers."""
    if "\0" in "".join(lines[:3]):
        raise InputError("it is not UTF-8 text; save it again as UTF-8, not as UTF-16")
    if columns:
        return _with_given_columns(lines, table.field_names(list(columns)))
    named = None
    for start, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            row = split(line, delimiter)
            if named and delimiter == named[0] and not _is_remark(row):
                return _with_header(lines, start, *named)
            if len(row) >= 3 and all(map(is_number, row[:3])):
                if named and (
                    named[1][0].startswith(COMMENTS) or len(_trimmed(row)) == len(named[2])
                ):
                    return _with_header(lines, start, delimiter, *named[1:])
                return _without_header(lines, start, delimiter)
        named = _header(line) or named
    if named:
        return _with_header(lines, len(lines), *named)
    raise InputError(
        "it has neither a header with x, y and z nor rows that start with three numbers; "
        + _NAME_THEM
    )


def _with_given_columns(lines: list[str], names: list[str]) -> Layout:
    """The points start at the first row with numbers in the places of x, y and z."""
    places = [names.index(axis) for axis in "xyz"]
    for start, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            row = split(line, delimiter)
            if len(row) > max(places) and all(is_number(row[place]) for place in places):
                return Layout(delimiter, names, start, [], max(places) + 1)
    raise InputError("no row has numbers where --columns puts x, y and z; check their order")


def _is_remark(row: list[str]) -> bool:
    """A row of units, or a comment. A label such as #12 is one word."""
    is_comment = row and row[0].startswith(COMMENTS) and (" " in row[0] or row[0] in COMMENTS)
    return bool(is_comment) or sum(map(is_number, row)) < 2


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row = row[:-1]
    return row


def _uncommented(line: str) -> str:
    return re.sub(r"^[#/%]+ *((columns|fields|format):?\s+)?", "", line.lstrip(" "), flags=re.I)


def _header(line: str) -> tuple[str | None, list[str], list[str]] | None:
    """The separator, cells and field names, if the line names the three coordinates."""
    for delimiter in _DELIMITERS:
        bare = _uncommented(line)
        names = _trimmed(
            split(bare if delimiter else re.sub(r" [(\[].*?[)\]]", "", bare), delimiter)
        )
        keys = [re.sub(r"\s*[(\[].*[)\]]$", "", name).lower().replace(" ", "_") for name in names]
        found = {
            f: next((keys.index(a) for a in al if a in keys), None) for f, al in _ALIASES.items()
        }
        for fields in "xyz", table.CHANNELS:
            if all(found[field] is not None for field in fields):
                for field in fields:
                    names[found[field] or 0] = field
            elif fields == "xyz":
                break
        else:
            if twice := [axis for axis in "xyz" if keys.count(axis) > 1]:
                raise InputError(f"two columns are named {twice[0]}; rename one")
            return delimiter, split(line, delimiter), table.field_names(names)
    return None


def _with_header(
    lines: list[str], start: int, delimiter: str | None, header: list[str], names: list[str]
) -> Layout:
    first = split(lines[start], delimiter) if start < len(lines) else []
    if header[0].startswith(COMMENTS) and len(names) not in (len(first), len(_trimmed(first))):
        # Prose about the axes, or names with spaces in them: trust only what position confirms.
        places = [names.index(axis) for axis in "xyz"]
        if places != [0, 1, 2] and (max(places) < len(first) or places != sorted(places)):
            raise InputError(
                f"a comment names {len(names)} columns, but line {start + 1} has {len(first)}; "
                "give each column one name"
            )
        plain = _without_header(lines, start, delimiter, is_confirmed=True)
        known = [*takewhile({"x", "y", "z", "intensity", *table.CHANNELS}.__contains__, names)]
        return replace(plain, names=(known + plain.names[len(known) :])[: len(plain.names)])
    needed = max(map(names.index, "xyz")) + 1 if delimiter else len(names)
    return Layout(delimiter, names, start, header, needed)


def _may_name_columns(line: str, width: int) -> bool:
    """Returns whether a line that does not name x, y and z may name the columns all the same."""
    bare = re.sub(r" ?[(\[].*?[)\]]", "", _uncommented(line))
    for delimiter in _DELIMITERS:
        names = _trimmed(split(bare, delimiter))
        if len(names) == width and not any(map(is_number, names)):
            is_prose = _PROSE.search(bare) and not (delimiter and " " not in "".join(names))
            return bool(_COLUMN_WORDS.search(bare) or ((delimiter or width > 3) and not is_prose))
    return False


def _is_numbered(rows: list[list[str]]) -> bool:
    """Returns whether the rows start with consecutive whole numbers, as a survey's points do."""
    rows = [row for row in rows if len(row) > 3 and row[0].isdigit()]
    steps = {int(b[0]) - int(a[0]) for a, b in pairwise(rows)}
    has_decimals = all(
        any(not row[place].lstrip("-").isdigit() for row in rows) for place in (1, 2, 3)
    )
    return len(rows) > 2 and steps == {1} and has_decimals


def _without_header(
    lines: list[str], start: int, delimiter: str | None, *, is_confirmed: bool = False
) -> Layout:
    """`is_confirmed` says that a comment has put x, y and z in the first three columns."""
    if start == len(lines):
        raise InputError("it has no rows of numbers")
    width = len(_trimmed(split(lines[start], delimiter)))
    for number, line in enumerate(lines[:start], start=1):
        row = _trimmed(split(line, delimiter))
        if not row:
            continue
        is_comment = row[0].startswith(COMMENTS)
        if not is_comment and 2 * sum(map(is_number, row)) > max(len(row), 2):
            raise InputError(f"line {number} does not start with three numbers; mend or remove it")
        if not is_confirmed and _may_name_columns(line, width):
            raise InputError(
                f"line {number} looks like a header, but does not say which columns are the "
                f"coordinates; {_NAME_THEM}"
            )
    rows = [split(line, delimiter) for line in lines[start : start + _ROWS_TO_SEE_NUMBERING]]
    if not is_confirmed and width > 3 and _is_numbered(rows):
        raise InputError(f"its first column counts the rows, and it has no header; {_NAME_THEM}")
    return Layout(
        delimiter, table.field_names(["x", "y", "z"] + [""] * (width - 3)), start, [], width
    )
