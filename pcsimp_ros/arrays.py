"""Names for the kinds of array that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# NumPy's own stubs lose the element type in most arithmetic, so only the reader is told it.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]
Records = NDArray[Any]
"""One structured record a point, with the fields x, y and z among others."""
