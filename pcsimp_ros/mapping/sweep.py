"""A frame cut down to what the map needs."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.io.frame import Frame

INTENSITY_FIELDS = ("intensity", "scalar_intensity", "i", "signal", "reflectivity")


@dataclass(frozen=True)
class Sweep:
    stamp: int
    stamps: Ints
    """One for each beam of a scan, or one for a whole cloud."""
    xyz: Floats
    extra: Ints
    """(n, 2): the bits of a float32 intensity, and a packed colour."""
    attributes: frozenset[str]

    @classmethod
    def of(cls, frame: Frame) -> "Sweep":
        """No-returns go before the transform, or they would trace the robot's path."""
        xyz = frame.xyz
        if xyz.dtype.kind != "f":
            xyz = xyz.astype(np.float64)
        rows = np.flatnonzero(is_valid(xyz, skip_origin=True))
        xyz = np.stack([axis.take(rows) for axis in xyz.T]).T

        extra, attributes = np.zeros((len(rows), 2), np.uint32), set()
        intensity = next((c for c in map(frame.column, INTENSITY_FIELDS) if c is not None), None)
        if intensity is not None:
            with np.errstate(all="ignore"):
                extra[:, 0] = intensity.take(rows).astype(np.float32).view(np.uint32)
            attributes.add("intensity")
        for colour in map(frame.column, ("rgb", "rgba")):
            if colour is not None and colour.itemsize == 4:
                extra[:, 1] = colour.view(colour.dtype.str[0] + "u4").take(rows)
                attributes.add("rgb")
        stamp = frame.header.stamp
        delays, beams = np.zeros(1), frame.column("index")
        if frame.beam_period and stamp and len(rows) and beams is not None:
            delays = np.rint(beams[rows] * (frame.beam_period * 1e9))
        return cls(stamp, stamp + delays.astype(np.int64), xyz, extra, frozenset(attributes))
