"""Rotation matrices to and from other forms.

SciPy takes as long to load as dozens of frames take to map, so it is loaded at the first call.
"""

from typing import Any

import numpy as np

from pcsimp_ros.arrays import Floats


def rotations_by(turns: Floats) -> Floats:
    """Returns the matrix of each turn, which is a vector along its axis, as long as its angle."""
    return np.asarray(_scipy_rotation().from_rotvec(turns).as_matrix())


def turns_of(rotations: Floats) -> Floats:
    """Returns the turn of each matrix."""
    return np.asarray(_scipy_rotation().from_matrix(rotations).as_rotvec())


def quaternions_of(rotations: Floats) -> Floats:
    """Returns the x, y, z and w of each matrix."""
    return np.asarray(_scipy_rotation().from_matrix(rotations).as_quat())


def _scipy_rotation() -> Any:
    from scipy.spatial.transform import Rotation

    return Rotation
