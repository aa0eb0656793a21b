import numpy as np
import pytest

from pcsimp_ros import kernels
from pcsimp_ros.cloud.rows import take_rows
from pcsimp_ros.mapping.store.points import compress

ROWS = np.array([4, 0, 4, 9])


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", ">f4", "f8"])
@pytest.mark.parametrize("columns", [np.s_[:1], np.s_[1:4], np.s_[::2], np.s_[::-1]])
def test_rows_of_any_layout_are_those_that_numpy_takes(dtype, columns):
    table = np.arange(60).astype(dtype).reshape(10, 6)[::-1, columns]
    assert np.array_equal(take_rows(table, ROWS), table[ROWS])


def test_columns_are_compressed_in_place():
    columns = [np.arange(150_000.0).reshape(-1, 3), np.arange(50_000, dtype="i4")]
    is_kept = np.random.default_rng(0).random(50_000) < 0.9
    wanted = [column[is_kept] for column in columns]
    compress(columns, is_kept, columns)
    for column, kept in zip(columns, wanted, strict=True):
        assert np.array_equal(column[: len(kept)], kept)


@pytest.mark.parametrize("row", [-1, 10])
def test_a_row_that_is_not_there_is_an_error(row):
    with pytest.raises(IndexError):
        take_rows(np.zeros((10, 3)), np.array([row]))


@pytest.mark.parametrize("out", [np.zeros(3), np.zeros(4, "f4"), np.zeros(8)[::2], np.eye(4)])
def test_an_output_of_another_form_is_refused(out):
    with pytest.raises(ValueError, match="must"):
        kernels.copy_rows(np.zeros(10), ROWS, out)
