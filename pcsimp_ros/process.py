"""Process-wide tuning. The executables call it; importing the library never does."""

import ctypes
import os


def prepare_process() -> None:
    """Call before NumPy loads: idle BLAS and OpenMP workers would spin on every core."""
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = "1"


def prepare_for_maps() -> None:
    """Has glibc map large arrays singly, where it would come to keep up to 32 MB ones for reuse."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(mmap_threshold, 4 << 20)
    ctypes.CDLL(None).mallopt(trim_threshold, 16 << 20)


def release_memory() -> None:
    """Returns freed memory to the system. glibc would keep each thread's peak for ever."""
    ctypes.CDLL(None).malloc_trim(0)
