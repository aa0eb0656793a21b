"""Which of a frame's points are near enough to the sensor, and far enough, to enter the map."""

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.settings import Settings

PLAUSIBLE_RANGE = 1000.0
"""Metres. Without max_range, a point is wild if it lies beyond this and far beyond the others."""
WILD_FACTOR = 20
"""How many times farther than the frame's median point "far beyond" is."""
FEWEST_FOR_MEDIAN = 3


def within_range(xyz: Floats, origin: Floats | None, settings: Settings) -> Bools:
    """Returns which points to keep. `origin` is the sensor's position, if it is known."""
    centre = np.median(xyz, axis=0) if origin is None else origin
    x, y, z = (xyz - centre).T
    ranges = np.sqrt(x * x + y * y + z * z)
    nearest = 0.0 if origin is None else settings.min_range
    farthest = None if origin is None else settings.max_range
    if farthest is None:
        farthest = PLAUSIBLE_RANGE
        if len(ranges) >= FEWEST_FOR_MEDIAN and ranges.max() > farthest:
            farthest = max(farthest, WILD_FACTOR * float(np.median(ranges)))
    is_within: Bools = (ranges >= nearest) & (ranges <= farthest)
    return is_within
