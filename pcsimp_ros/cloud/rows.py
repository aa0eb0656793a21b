"""Chooses rows of coordinates."""

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.kernels import copy_rows


def take_rows(xyz: Floats, rows: Ints) -> Floats:
    """Returns a packed copy of these rows, sooner than NumPy's take. None may be negative."""
    taken = np.empty((len(rows), xyz.shape[1]), xyz.dtype)
    copy_rows(xyz, rows, taken)
    return taken
