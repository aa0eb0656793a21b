"""The peers of the .pcsimp format. Each is given points of a whole-numbered lattice."""

import io

import DracoPy
import laspy
import numpy as np

from pcsimp_ros.arrays import Floats

ONE_THREAD = laspy.LazBackend.Lazrs


def draco(lattice: Floats, intensity: Floats | None = None) -> int:
    """Returns the size of Draco's file, at its highest level."""
    cells = lattice - lattice.min(axis=0)
    bits = int(cells.max()).bit_length()
    attributes = None if intensity is None else {"intensity": intensity[:, None].astype("u1")}
    return len(
        DracoPy.encode(
            cells.astype("f4"),
            quantization_bits=bits,
            quantization_range=2**bits - 1,
            quantization_origin=[0, 0, 0],
            compression_level=10,
            generic_attributes=attributes,
        )
    )


def laz_file(lattice: Floats, intensity: Floats | None = None) -> bytes:
    las = laspy.LasData(laspy.LasHeader(point_format=0))
    las.X, las.Y, las.Z = lattice.T.astype(np.int32)
    if intensity is not None:
        las.intensity = intensity.astype("u2")
    file = io.BytesIO()
    las.write(file, do_compress=True, laz_backend=ONE_THREAD)
    return file.getvalue()


def laz(lattice: Floats, intensity: Floats | None = None) -> int:
    return len(laz_file(lattice, intensity))


def read_laz(data: bytes) -> Floats:
    return laspy.read(io.BytesIO(data), laz_backend=ONE_THREAD).xyz
