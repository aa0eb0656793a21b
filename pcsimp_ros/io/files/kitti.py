"""Headerless float32 rows: four values a point from KITTI, five from nuScenes."""

from pathlib import Path

import numpy as np

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table

_NAMES = ("x", "y", "z", "intensity", "ring")


def read(path: Path) -> Table:
    size = path.stat().st_size
    table.check_count(size // 20, 0, 0)
    start = np.fromfile(path, "<f4", 100_000)
    with np.errstate(all="ignore"):
        # Many sizes divide by both 16 and 20, but only a ring number is always a small integer.
        fifths = start[4::5]
        has_rings = len(fifths) > 1 and np.isin(fifths, np.arange(256)).all()
        width = 5 if has_rings and (fifths.any() or size % 16) else 4
        magnitudes = np.abs(start[start != 0])
        absurd = np.count_nonzero((magnitudes > 1e8) | (magnitudes < 1e-20))
    if size % (4 * width) or absurd > len(start) / 10:
        raise InputError(
            "it is not whole float32 points of four values (KITTI) or five (nuScenes); "
            "it is truncated or of another type, so copy it again or convert it to .npy"
        )
    return Table(np.fromfile(path, [(name, "<f4") for name in _NAMES[:width]]))
