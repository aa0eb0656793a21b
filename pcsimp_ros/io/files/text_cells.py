"""Turns cells of text into typed columns, without guessing what a comma in a number means."""

import re
from collections.abc import Sequence

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.table import Columns

_MEASUREMENTS = ("x", "y", "z", "intensity", "red", "green", "blue")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_PLAIN = str.maketrans({"\u2212": "-", "\u00a0": None, "\u202f": None, "'": None})
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d?\d?(\{mark}\d\d\d)+(\{decimal}\d*)?")
    for mark, decimal in (",.", ".,")
}


class Cells:
    def __init__(self, names: list[str]) -> None:
        self._parts: dict[str, list[Floats]] = {name: [] for name in names}
        self._decimal = ""

    def add(self, rows: Sequence[tuple[int, list[str]]]) -> None:
        """Takes rows with their line numbers."""
        numbers, cells = zip(*rows, strict=True)
        columns = dict(zip(self._parts, zip(*cells, strict=True), strict=True))
        self._decimal = self._decimal or _decimal_mark([columns[a] for a in "xyz"], numbers)
        for name, column in columns.items():
            self._parts[name].append(self._convert(name, column, numbers))

    def columns(self) -> Columns:
        return {name: np.concatenate(self._parts.pop(name)) for name in list(self._parts)}

    def _convert(self, name: str, column: Sequence[str], lines: Sequence[int]) -> Floats:
        is_coordinate = name in ("x", "y", "z")
        if name not in _MEASUREMENTS and re.search(r"(?m)^0\d|\d_\d", "\n".join(column)):
            return np.array(column)  # a code, such as 007
        for kind in [float] if is_coordinate else [int, float]:
            try:
                if self._decimal == "." or kind is int:
                    return np.fromiter(map(kind, column), kind, len(column))
            except ValueError:
                continue
            except OverflowError:
                return np.array(column)
        values = np.empty(len(column))
        for row, cell in enumerate(column):
            try:
                values[row] = self._number(cell)
            except ValueError:
                if not is_coordinate:
                    return np.array(column)
                raise InputError(
                    f"line {lines[row]} has {cell[:40]!r} for {name}, which is not a number with "
                    f"{self._decimal!r} as its decimal mark; mend or remove the line"
                ) from None
        rounded = not is_coordinate and re.search(r"(?m)^[-+]?\d{16,}$", "\n".join(column))
        return np.array(column) if rounded else values  # text keeps every digit of a time stamp

    def _number(self, cell: str) -> float:
        if cell.lower() in _MISSING:
            return np.nan
        cell = re.sub(r"(?<=\d) (?=\d\d\d\b)", "", cell.translate(_PLAIN))
        thousands = "," if self._decimal == "." else "."
        if thousands in cell and not _GROUPED[thousands].fullmatch(cell):
            raise ValueError(cell)
        return float(cell.replace(thousands, "").replace(self._decimal, "."))


def _decimal_mark(columns: list[Sequence[str]], lines: Sequence[int]) -> str:
    """A comma is decimal if some coordinate shows it, as 0,5 does and 1,234 does not."""
    doubt, has_point = None, False
    for column in columns:
        for line, given in zip(lines, column, strict=True):
            cell = given.translate(_PLAIN) if "," in given else given
            if "," not in cell:
                has_point |= "." in cell
            elif not _GROUPED[","].fullmatch(cell):
                return ","
            elif "." in cell or cell.count(",") > 1:
                return "."
            else:
                doubt = doubt or (line, given)
    if doubt and not has_point:
        raise InputError(
            f"line {doubt[0]} has {doubt[1]!r}, where the comma may mark decimals or thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    return "."
