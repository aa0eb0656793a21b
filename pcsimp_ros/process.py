"""Process-wide tuning. The executables call it, and importing the library never does."""

import ctypes
import os
import signal

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
"""The numbers of three options of glibc's mallopt."""
_PR_SET_PDEATHSIG = 1
"""The number of an option of Linux's prctl."""
LARGE_ARRAY, LARGE_MAP_ARRAY = 32 << 20, 4 << 20
"""Bytes. Memory for an array this large comes straight from the system, and goes straight back."""
MOST_KEPT_FREE, MOST_KEPT_FREE_BY_MAPS = 192 << 20, 16 << 20
BACKGROUND_NICENESS = 6
"""Where they share a core, a thread this nice gets about a quarter of a normal thread's time."""


def prepare_process() -> None:
    """Keeps idle BLAS and OpenMP workers from spinning. Call it before NumPy loads.

    It also has glibc keep one frame's memory for the next, since fresh pages are slow.
    """
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = "1"
    _limit_free_memory(LARGE_ARRAY, MOST_KEPT_FREE)


def share_one_heap() -> None:
    """Has all threads reuse each other's freed memory. Call it before any thread starts."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def prepare_for_maps() -> None:
    """Has glibc keep less, because a map's large arrays would leave holes in the heap."""
    _limit_free_memory(LARGE_MAP_ARRAY, MOST_KEPT_FREE_BY_MAPS)


def _limit_free_memory(large_array: int, most_kept: int) -> None:
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, large_array)
    ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, most_kept)


def lower_thread_priority() -> None:
    """Lowers the priority of this thread, and of any that it starts."""
    os.nice(BACKGROUND_NICENESS)  # On Linux, each thread has a niceness of its own.


def release_memory() -> None:
    """Returns freed memory to the system. glibc would keep each thread's peak for ever."""
    ctypes.CDLL(None).malloc_trim(0)


def end_with_parent() -> None:
    """Has the system kill this process when its parent ends, even if that is killed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
