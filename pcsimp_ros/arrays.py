"""Names for the kinds of array that pass between modules. mypy tells them apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray["np.floating[Any]"]
Ints = NDArray["np.integer[Any]"]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Records = NDArray[np.void]
"""One structured record for each point, with the fields x, y and z among others."""
Column = NDArray[Any]
"""One field of such records. Its type is whatever the sensor or the file gave it."""
