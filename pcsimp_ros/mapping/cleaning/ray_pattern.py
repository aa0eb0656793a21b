"""Measures how a sensor spreads its rays, which sets the pixels of its range images."""

import math
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats

PIXEL_SHARE = 0.75
"""Pixels are a little smaller than the rays' spacing, so that few rays share one."""
PIXEL_LIMITS = math.radians(0.2), math.radians(3)
COARSE_CELL = math.radians(4)
"""The rays' spacing is found by counting them in cells of this size."""
PLANAR_HEIGHT = 1e-3
"""A frame is planar if no point's sine of elevation exceeds this."""
FEW_RAYS = 300
RECOUNT_CHANGE = 0.3
"""The spacing is measured again when the number of points has changed by this share."""


class Pattern(NamedTuple):
    """How a sensor spreads its rays."""

    pixel: float
    is_planar: bool
    is_one_layer: bool
    """Whether its rays are few or form one cone, which is too little to register in 3D."""
    points: int
    """The size of the frame in which this was measured."""

    @classmethod
    def of(cls, local: Floats) -> "Pattern":
        """Measures a frame whose points are in the sensor's own frame."""
        azimuths = np.arctan2(local[:, 1], local[:, 0])
        sines = local[:, 2] / np.maximum(np.linalg.norm(local, axis=1), PLANAR_HEIGHT)
        is_planar = bool(np.abs(sines).max() <= PLANAR_HEIGHT)
        if is_planar:
            spacing = float(np.median(np.diff(np.sort(azimuths))))
        else:
            rows, columns = (np.floor(a / COARSE_CELL) for a in (np.arcsin(sines), azimuths))
            counts = np.unique(rows + 1j * columns, return_counts=True)[1]
            spacing = COARSE_CELL / math.sqrt(float(np.median(counts)))
        is_one_layer = not is_planar and (len(local) < FEW_RAYS or np.ptp(sines) < COARSE_CELL)
        pixel = float(np.clip(PIXEL_SHARE * spacing, *PIXEL_LIMITS))
        return cls(pixel, is_planar, bool(is_one_layer), len(local))

    def suits(self, points: int) -> bool:
        """Returns whether a frame of this size can be taken to have the same pattern."""
        return abs(points - self.points) <= RECOUNT_CHANGE * self.points
