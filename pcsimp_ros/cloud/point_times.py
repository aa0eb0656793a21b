"""Reads when each point was measured. Drivers agree on neither the field, its unit nor its zero."""

import numpy as np

from pcsimp_ros.arrays import Column, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud

TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time", "time_offset", "gps_time")
LONGEST_SWEEP = SECOND
"""Times that span more than this, or lie farther from the header's stamp, are not one sweep's."""
UNITS = (SECOND, 10**6, 10**3, 1)
"""Seconds, milliseconds, microseconds and nanoseconds, each in nanoseconds."""


class UnusableTimesError(Exception):
    """A cloud has a time field, but its values cannot be those of one sweep."""


def time_field(cloud: PointCloud) -> tuple[str, Column] | None:
    """Returns the name and the values of the cloud's per-point time, if it has one."""
    for name in TIME_FIELDS:
        values = cloud.column(name)
        if values is not None and values.ndim == 1 and values.dtype.kind in "fiu":
            return name, values
    return None


def point_times(cloud: PointCloud) -> Ints | None:
    """Returns each point's time in nanoseconds after the stamp, or None if there is no field."""
    field = time_field(cloud)
    if field is None or len(cloud) < 2:
        return None
    name, given = field
    with np.errstate(invalid="ignore"):
        values = given.astype(np.float64)
    first, last = float(values.min()), float(values.max())
    if first == last:
        raise UnusableTimesError(f"the field {name!r} is the same for every point")

    stamp = cloud.header.stamp
    # Whole numbers that count from the sweep's start are nanoseconds in every driver that we know.
    units = UNITS if given.dtype.kind == "f" else UNITS[-1:]
    absolute = (unit for unit in UNITS if abs(first * unit - stamp) <= LONGEST_SWEEP < stamp)
    unit = next(absolute, None)
    zero = stamp / unit if unit else 0.0
    unit = unit or next((unit for unit in units if (last - first) * unit <= LONGEST_SWEEP), None)
    if unit is None or not (last - first) * unit <= LONGEST_SWEEP:
        raise UnusableTimesError(f"the field {name!r} runs from {first:g} to {last:g} in one frame")
    if abs(first - zero) * unit > LONGEST_SWEEP:
        # The sensor has a clock of its own, so the stamp is taken as the sweep's start.
        zero = first
    times: Ints = ((values - zero) * unit).astype(np.int64)
    return times
