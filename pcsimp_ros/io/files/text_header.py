"""Recognises the line of a text file that names its columns."""

import csv
import re
from typing import NamedTuple

from pcsimp_ros.cloud.records import AXES, CHANNELS, field_names
from pcsimp_ros.errors import InputError

COMMENTS = ("#", "//", "%")
DELIMITERS = (";", "\t", ",", "|", None)
"""None stands for any run of white space."""
_NUMBER = re.compile(
    r"[-+\u2212]?((\d[\d.,'\u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE
)
_LETTER_NAMES = ("{}", "{}1", "{}_m", "pos_{}", "position_{}", "point_{}", "coord._{}")
"""How scripts, Ouster's tools and CloudCompare name an axis by its letter."""
_NUMBER_NAMES = ("points:{}", "points_{}", "points_m_xyz:{}", "points_m_xyz_{}")
"""How ParaView and VeloView name an axis by its number."""
_SURVEY_NAMES = {"x": ("easting", "east"), "y": ("northing", "north"), "z": ("elevation", "height")}
_ALIASES = {
    axis: [
        *(name.format(axis) for name in _LETTER_NAMES),
        *(name.format(number) for name in _NUMBER_NAMES),
        *_SURVEY_NAMES[axis],
    ]
    for number, axis in enumerate(AXES)
} | {channel: [channel, channel[0]] for channel in CHANNELS}
_UNIT = re.compile(r" ?[(\[].*?[)\]]")
_PROSE = re.compile(
    r"\b(of|by|the|in|from|with|for|and|at|on|is|are|to|this|my)\b|[.:!]( |$)", re.IGNORECASE
)
"""What a title or a remark has, and a row of column names does not."""
_COLUMN_WORDS = re.compile(
    r"\b(range|distance|azimuth|angle|theta|phi|lat|lon|latitude|longitude|time|id|row|intensity)\b",
    re.IGNORECASE,
)


class HeaderLine(NamedTuple):
    """A line that names x, y and z."""

    delimiter: str | None
    cells: list[str]
    """As they are in the file."""
    names: list[str]
    """As the cloud's fields are to be called."""

    @property
    def is_comment(self) -> bool:
        """Whether the line is a comment, and so may be prose about the axes."""
        return self.cells[0].startswith(COMMENTS)


def split(line: str, delimiter: str | None) -> list[str]:
    """Returns the cells of one line."""
    if '"' in line:
        line = line.strip("\n") if delimiter else line.strip().replace("\t", " ")
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
        return [cell.strip() for cell in cells]
    if delimiter is None:
        return line.partition(" #")[0].split()
    return [cell.strip() for cell in line.split(delimiter)]


def trimmed(row: list[str]) -> list[str]:
    """Returns the row without the empty cells at its end."""
    while row and not row[-1]:
        row = row[:-1]
    return row


def is_number(cell: str) -> bool:
    """Returns whether the cell is a number, with either decimal mark and any grouping."""
    return bool(_NUMBER.fullmatch(cell))


def read_header(line: str) -> HeaderLine | None:
    """Returns the header, if the line names the three coordinates."""
    bare = _uncommented(line)
    for delimiter in DELIMITERS:
        names = trimmed(
            split(bare if delimiter else re.sub(r" [(\[].*?[)\]]", "", bare), delimiter)
        )
        keys = [re.sub(r"\s*[(\[].*[)\]]$", "", name).lower().replace(" ", "_") for name in names]
        if not _rename(names, keys, AXES):
            continue
        if twice := [axis for axis in AXES if keys.count(axis) > 1]:
            raise InputError(f"two columns are named {twice[0]}; rename one")
        _rename(names, keys, CHANNELS)
        return HeaderLine(delimiter, split(line, delimiter), field_names(names))
    return None


def _rename(names: list[str], keys: list[str], fields: tuple[str, ...]) -> bool:
    """Gives these fields their standard names, and returns True, if all of them are present."""
    found = [[keys.index(alias) for alias in _ALIASES[field] if alias in keys] for field in fields]
    if not all(found):
        return False
    for field, places in zip(fields, found, strict=True):
        names[places[0]] = field
    return True


def may_name_columns(line: str, width: int) -> bool:
    """Returns whether a line that does not name x, y and z may name the columns all the same."""
    bare = _UNIT.sub("", _uncommented(line))
    for delimiter in DELIMITERS:
        names = trimmed(split(bare, delimiter))
        if len(names) != width or any(map(is_number, names)):
            continue
        if _COLUMN_WORDS.search(bare):
            return True
        if delimiter:
            return " " not in "".join(names) or not _PROSE.search(bare)
        return width > len(AXES) and not _PROSE.search(bare)
    return False


def _uncommented(line: str) -> str:
    return re.sub(r"^[#/%]+ *((columns|fields|format):?\s+)?", "", line.lstrip(" "), flags=re.I)
