"""NumPy arrays: records with x, y and z, or rows whose first three columns are those."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, default_names, field_names, join
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.headers import check_limit
from pcsimp_ros.settings import Settings

MOST_COLUMNS = 64
"""A wider array has probably been saved with a point in each column."""


def read(path: Path) -> PointCloud:
    """Returns the array's points."""
    array = np.lib.format.open_memmap(path, "r")  # Mapping refuses a shape that the file lacks.
    if array.dtype.names:
        check_limit(array.size)
        records = np.array(array).reshape(-1)
        records.dtype.names = tuple(field_names(array.dtype.names))
        return PointCloud(records)
    width = array.shape[-1] if array.ndim > 1 else 0
    if not len(AXES) <= width <= MOST_COLUMNS or array.dtype.kind not in "fiu":
        raise InputError(f"it holds {array.shape} of {array.dtype}; save numbers, one point a row")
    check_limit(array.size // width)
    layout = [(name, array.dtype) for name in default_names(width)]
    return PointCloud(np.ascontiguousarray(array).reshape(-1).view(layout))


def write(path: Path, cloud: PointCloud, _: Settings) -> list[str]:
    """Writes rows where that loses no name or type, and records otherwise."""
    array = join(cloud.columns())
    is_unnamed = list(cloud.names) == default_names(len(cloud.names))
    if is_unnamed and len({array.dtype[name] for name in cloud.names}) == 1:
        array = structured_to_unstructured(array)
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)
    return []
