"""Finds the step that coordinates have been rounded to, so that a file need not be any finer."""

import numpy as np

from pcsimp_ros.arrays import Floats

ROUND_STEPS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 1e-4, 1e-5)
"""These are tried besides the step that a file states."""
FLOAT_ERROR = 2
"""A multiple of a step may be off by this many units in the last place of its type."""
MOST_ERROR = 1 / 16
"""It may never be off by more than this share of the step."""
_SAMPLE = 100


def exact_step(xyz: Floats, stated: float | None = None, finest: float = 0) -> float | None:
    """Returns the coarsest step to which the coordinates round without change, if there is one.

    `stated` is the step of the file that they came from. Steps below `finest` are not tried.
    """
    if not len(xyz):
        return None
    steps = sorted([*ROUND_STEPS, stated] if stated else ROUND_STEPS, reverse=True)
    sample = xyz[:_SAMPLE].astype(np.float64)
    largest = max(max(along.max(), abs(along.min())) for along in xyz.T)
    float_error = FLOAT_ERROR * float(np.spacing(largest))
    for step in steps:
        tolerance = min(float_error, MOST_ERROR * step)
        is_likely = step >= finest and _rounding_error(sample, step) <= tolerance
        if is_likely and _rounding_error(xyz, step) <= tolerance:
            return step
    return None


def rounded(xyz: Floats, step: float) -> Floats:
    """Returns the nearest multiples of the step, in float64."""
    multiples: Floats = np.rint(np.divide(xyz, step, dtype=np.float64)) * step
    return multiples


def _rounding_error(xyz: Floats, step: float) -> float:
    return float(np.abs(rounded(xyz, step) - xyz).max())
