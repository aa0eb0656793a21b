"""Numbers as spreadsheets write them, without guessing what a comma in one means."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pcsimp_ros.errors import InputError

MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-")
_PLAIN = str.maketrans({"\u2212": "-", "\u00a0": None, "\u202f": None, "'": None})
"""Replaces the typographic minus, and removes the spaces and apostrophes that group digits."""
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d?\d?(?:\{mark}\d\d\d)+(?:\{decimal}\d*)?")
    for mark, decimal in (",.", ".,")
}
"""A number whose thousands are separated by this mark."""


def decimal_mark(cells: Iterable[tuple[int, str]]) -> str:
    """Returns "," if a cell shows that to be the decimal mark, as 0,5 does and 1,234 does not.

    Each cell comes with the number of its line.
    """
    doubt = None
    has_point = False
    for line, given in cells:
        cell = given.translate(_PLAIN)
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


def to_numbers(cells: Any, decimal: str) -> Any:
    """Converts a pandas Series of text. A cell that is no number becomes NaN."""
    thousands = "," if decimal == "." else "."
    plain = cells.str.translate(_PLAIN).str.replace(r"(?<=\d) (?=\d\d\d\b)", "", regex=True)
    is_misgrouped = plain.str.contains(thousands, regex=False) & ~plain.str.fullmatch(
        _GROUPED[thousands]
    )
    plain = plain.str.replace(thousands, "", regex=False).str.replace(decimal, ".", regex=False)
    return pd.to_numeric(plain.mask(is_misgrouped), errors="coerce")
