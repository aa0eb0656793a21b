"""Headerless float32 rows, as KITTI and nuScenes store them."""

from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import field_names
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.headers import check_limit

KITTI = ("x", "y", "z", "intensity")
NUSCENES = (*KITTI, "ring")
VALUE_BYTES = 4
SAMPLE_VALUES = 120_000
WIDEST_ROW = 16
FEWEST_ROWS = 4
"""A width is considered only if the file has this many rows of it."""
MOST_RINGS = 256
PLAUSIBLE_MAGNITUDES = 1e-20, 1e8
"""Bytes of another type, read as float32, mostly lie outside these."""
MOST_IMPLAUSIBLE = 0.1
LEAST_PATTERN = 0.02
"""A width must explain this share of the values' variance, or there is no evidence for any."""
NEARLY_BEST = 0.9
"""Multiples of the true width explain a little more than it does."""


def read(path: Path, columns: tuple[str, ...] = ()) -> PointCloud:
    """Reads rows of the named columns, or else of KITTI's or nuScenes' if the values show it."""
    size = path.stat().st_size
    names = field_names(columns or _recognise(path))
    row_bytes = VALUE_BYTES * len(names)
    if size % row_bytes:
        raise InputError(
            f"its {size:,} bytes are not whole rows of {len(names)} float32 values; it is "
            "truncated or has other columns, so copy it again or name them with --columns"
        )
    check_limit(size // row_bytes)
    return PointCloud(np.fromfile(path, [(name, "<f4") for name in names]))


def _recognise(path: Path) -> tuple[str, ...]:
    values = np.nan_to_num(np.fromfile(path, "<f4", SAMPLE_VALUES), nan=0, posinf=0, neginf=0)
    magnitudes = np.abs(values[values != 0])
    least, most = PLAUSIBLE_MAGNITUDES
    is_float32 = np.sum((magnitudes < least) | (magnitudes > most)) <= MOST_IMPLAUSIBLE * len(
        values
    )
    width = _row_width(values) if is_float32 else None
    if width in (len(KITTI), len(NUSCENES)) and (values[3::width] >= 0).all():
        if width == len(KITTI):
            return KITTI
        if np.isin(values[4::width], np.arange(MOST_RINGS)).all():
            return NUSCENES
    seems = f"seems to have {width} float32 values a point" if width else "has an unknown layout"
    raise InputError(
        f"it {seems}, and is neither KITTI's nor nuScenes'; if it holds float32 rows, name their "
        "columns, as in --columns x,y,z,red,green,blue"
    )


def _row_width(values: Floats) -> int | None:
    """Returns the shortest period with which the values' sizes and signs repeat, if any does."""
    # Ranks make columns of any scale comparable.
    ranks = [np.searchsorted(np.sort(series), series) for series in (values, np.abs(values))]
    widths = range(2, min(WIDEST_ROW, len(values) // FEWEST_ROWS) + 1)
    patterns = {width: sum(_explained(series, width) for series in ranks) for width in widths}
    best = max(patterns.values(), default=0.0)
    if best < LEAST_PATTERN:
        return None
    return next(width for width, pattern in patterns.items() if pattern >= NEARLY_BEST * best)


def _explained(series: Ints, width: int) -> float:
    """Returns the share of the variance that lies between the columns, beyond chance."""
    rows = series[: len(series) // width * width].reshape(-1, width)
    variance = rows.var()
    return float(1 - rows.var(axis=0, ddof=1).mean() / variance) if variance else 0.0
