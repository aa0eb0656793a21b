"""Finds the float64 columns that lose nothing as float32, which is all that PCL and RViz read."""

import numpy as np

from pcsimp_ros.arrays import Floats

MOST_DECIMALS = 20
ROUNDING_ERROR = 1e-15
"""The relative error of a decimal number in float64, with room for one more rounding."""


def fits_float32(values: Floats, step: float | None = None) -> bool:
    """Returns whether float32 keeps the values to half a `step`, or to every decimal they have."""
    wide = values[np.isfinite(values)].astype(np.float64)
    with np.errstate(over="ignore"):
        narrow = wide.astype(np.float32).astype(np.float64)
    differs = np.abs(narrow - wide) > (step or 0) / 2
    for decimals in range(MOST_DECIMALS + 1):
        wide, narrow = wide[differs], narrow[differs]
        differs = np.abs(np.round(narrow, decimals) - wide) > ROUNDING_ERROR * np.abs(wide)
    return not differs.any()
