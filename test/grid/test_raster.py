import numpy as np
import pytest
from scipy.ndimage import grey_closing

from pcsimp_ros.grid.raster import Raster


@pytest.mark.parametrize("size", [1, 3, 7, 9, 21, 41])
def test_closing_gaps_gives_what_scipy_does(size):
    is_set = np.random.default_rng(size).random((50, 70)) < 0.5 / size**1.5
    expected = grey_closing(np.pad(is_set, size), size)[size:-size, size:-size]
    assert np.array_equal(Raster(np.zeros(2), 1, 70, 50).close_gaps(is_set, size), expected)
