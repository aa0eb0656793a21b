"""Process-wide tuning. The executables call it; importing the library never does."""

import os


def prepare_process() -> None:
    """Call before NumPy loads: idle BLAS and OpenMP workers would spin on every core."""
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = "1"
