"""NumPy arrays: records with x, y and z, or rows whose first three columns are those."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table


def _column_names(count: int) -> list[str]:
    return table.field_names(["x", "y", "z"] + [""] * (count - 3))


def read(path: Path) -> Table:
    array = np.lib.format.open_memmap(path, "r")  # mapping refuses a shape that the file lacks
    if array.dtype.names:
        table.check_count(array.size, 0, 0)
        records = np.array(array).reshape(-1)
        records.dtype.names = tuple(table.field_names(list(array.dtype.names)))
        return Table(records)
    width = array.shape[-1] if array.ndim > 1 else 0
    if not 3 <= width <= 64 or array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.shape} of {array.dtype}; save numbers, one point a row")
    table.check_count(array.size // width, 0, 0)
    layout = [(name, array.dtype) for name in _column_names(width)]
    return Table(np.ascontiguousarray(array).reshape(-1).view(layout))


def write(path: Path, points: Table, _: float | None) -> list[str]:
    """Writes rows where that loses no name or type, and records otherwise."""
    array = table.join({name: points.records[name] for name in points.names})
    unnamed = list(points.names) == _column_names(len(points.names))
    if unnamed and len({array.dtype[name] for name in points.names}) == 1:
        array = structured_to_unstructured(array)
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)
    return []
