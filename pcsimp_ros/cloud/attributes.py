"""Intensity and colour, which drivers and formats name and pack in many ways."""

import numpy as np

from pcsimp_ros.arrays import Bytes, Column
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import CHANNELS, Columns, holds

INTENSITY_FIELDS = ("intensity", "scalar_intensity", "i", "signal", "reflectivity")
"""What drivers and programs call the intensity, in the order in which we look for it."""
PACKED_COLOUR_FIELDS = ("rgb", "rgba")
_PACKED_COLOUR_BYTES = 4
_SHIFTS = {"alpha": 24, "red": 16, "green": 8, "blue": 0}
"""PCL packs a colour as 0xAARRGGBB."""
BRIGHTEST = 255
LAS_COLOUR_FACTORS = (257, 256)
"""LAS files stretch a byte of colour to sixteen bits in either of these ways."""


def standard_attributes(cloud: PointCloud) -> Columns:
    """Returns the cloud's `intensity` and `rgb`, if it has them, as PCL stores them in float32."""
    attributes: Columns = {}
    for name in INTENSITY_FIELDS:
        intensity = cloud.column(name)
        if intensity is not None and intensity.ndim == 1 and intensity.dtype.kind in "fiu":
            with np.errstate(all="ignore"):
                attributes["intensity"] = intensity.astype(np.float32)
            break
    colour = packed_colour(cloud.columns())
    if colour is not None:
        attributes["rgb"] = colour.astype(np.uint32).view(np.float32)
    return attributes


def packed_colour_field(columns: Columns) -> str | None:
    """Returns the name of the column that holds a packed colour, if there is one."""
    for name in PACKED_COLOUR_FIELDS:
        column = columns.get(name)
        if column is not None and column.ndim == 1 and column.itemsize == _PACKED_COLOUR_BYTES:
            return name
    return None


def packed_colour(columns: Columns) -> Column | None:
    """Returns each point's colour as a packed uint32, if the columns hold a colour."""
    if name := packed_colour_field(columns):
        byte_order = columns[name].dtype.str[0]
        return columns[name].view(f"{byte_order}u4")
    levels = colour_bytes(columns)
    return None if levels is None else pack_colour(dict(zip(CHANNELS, levels.T, strict=True)))


def pack_colour(channels: Columns) -> Column:
    """Packs the channels red, green, blue and perhaps alpha, from 0 to 255, into a uint32."""
    packed: Column = sum(
        (levels.astype(np.uint32) << _SHIFTS[name] for name, levels in channels.items()),
        start=np.zeros(1, np.uint32),
    )
    return packed


def unpack_colour(packed: Column, *, with_alpha: bool) -> Columns:
    """Returns the channels of a packed colour as bytes."""
    names = (*CHANNELS, "alpha") if with_alpha else CHANNELS
    return {name: (packed >> _SHIFTS[name]).astype(np.uint8) for name in names}


def colour_bytes(columns: Columns) -> Bytes | None:
    """Returns the red, green and blue columns as (N, 3) bytes, if they fit that without loss."""
    if not all(name in columns and holds("i4", columns[name]) for name in CHANNELS):
        return None
    levels = np.stack([columns[name] for name in CHANNELS], axis=1)
    if levels.dtype.kind == "f" and levels.max(initial=0) <= 1:
        return None  # These are shares of full brightness, and not levels.
    levels = levels.astype(np.int32)
    if levels.max(initial=0) > BRIGHTEST:
        exact_factors = (factor for factor in LAS_COLOUR_FACTORS if not (levels % factor).any())
        levels = levels // next(exact_factors, 1)
    fits = ((levels >= 0) & (levels <= BRIGHTEST)).all()
    return levels.astype(np.uint8) if fits else None
