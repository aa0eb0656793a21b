"""PCL's voxel grid as a peer. `pcl_grids.cpp` is compiled against PCL on first use."""

import ctypes
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats

FORMS = "PCL, typed", "PCL, as in pcl_ros"
"""`VoxelGrid<PointXYZI>` and `VoxelGrid<PCLPointCloud2>`."""
MISSING = "PCL is missing, and this benchmark times its voxel grid: apt install libpcl-dev pkgconf"


@cache
def library() -> ctypes.CDLL:
    """Compiles and loads the peer, or exits with what to install."""
    try:
        query = ["pkg-config", "--cflags", "--libs", "pcl_filters"]
        flags = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL).split()
    except (FileNotFoundError, subprocess.CalledProcessError):
        sys.exit(MISSING)
    source = Path(__file__).with_suffix(".cpp")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "pcl_grids.so")
        command = ["c++", "-std=c++17", "-O3", "-DNDEBUG", "-shared", "-fPIC", "-o", str(built)]
        subprocess.run([*command, str(source), *flags], check=True)
        peer = ctypes.CDLL(str(built))
    peer.make_input.argtypes = [np.ctypeslib.ndpointer(np.float32, flags="C"), ctypes.c_int]
    peer.make_input.restype = ctypes.c_void_p
    peer.free_input.argtypes = [ctypes.c_void_p]
    peer.filter_typed.argtypes = [ctypes.c_void_p, ctypes.c_float]
    peer.filter_message.argtypes = [ctypes.c_void_p, ctypes.c_float]
    return peer


class _Input:
    """A cloud in both of PCL's types, which ctypes passes as a pointer."""

    def __init__(self, points: Floats) -> None:
        packed = np.ascontiguousarray(points, np.float32)
        self._as_parameter_ = ctypes.c_void_p(library().make_input(packed, len(packed)))
        weakref.finalize(self, library().free_input, self._as_parameter_)


def calls(points: Floats, size: float) -> dict[str, Callable[[], int]]:
    """Returns a call to each form on these finite points. A call returns how many are kept."""
    cloud = _Input(points)
    functions = library().filter_typed, library().filter_message
    grids = [partial(function, cloud, size) for function in functions]
    # PCL numbers its voxels with 32 bits, and does not filter a cloud that has more.
    if not all(0 < grid() < len(points) for grid in grids):
        sys.exit(f"PCL cannot filter this cloud with voxels of {size:g}, so it cannot be timed")
    return dict(zip(FORMS, grids, strict=True))
