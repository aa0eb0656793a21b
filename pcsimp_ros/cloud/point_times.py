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


def point_times(cloud: PointCloud, rows: Ints | slice = slice(None)) -> Ints | None:
    """Returns these points' times in nanoseconds after the stamp, or None if there is no field."""
    field = time_field(cloud)
    if field is None or len(cloud) < 2:
        return None
    name, given = field
    with np.errstate(invalid="ignore"):
        values = given[rows].astype(np.float64)
    first, last = float(values.min()), float(values.max())
    if first == last:
        raise UnusableTimesError(f"the field {name!r} is the same for every point")

    # Whole numbers that count from the sweep's start are nanoseconds in every driver that we know.
    units = UNITS if given.dtype.kind == "f" else UNITS[-1:]
    reading = _unit_and_zero(first, last, cloud.header.stamp, units)
    if reading is None:
        raise UnusableTimesError(f"the field {name!r} runs from {first:g} to {last:g} in one frame")
    unit, zero = reading
    times: Ints = ((values - zero) * unit).astype(np.int64)
    return times


def _unit_and_zero(
    first: float, last: float, stamp: int, relative_units: tuple[int, ...]
) -> tuple[int, float] | None:
    """Returns the values' unit and the value that the stamp has, if they are one sweep's times."""
    span = last - first
    relative = next((unit for unit in relative_units if span * unit <= LONGEST_SWEEP), None)
    near_stamp = [unit for unit in UNITS if abs(first * unit - stamp) <= LONGEST_SWEEP]
    absolute = [(unit, stamp / unit) for unit in near_stamp if span * unit <= LONGEST_SWEEP]

    def distance(zero: float) -> float:
        return max(first - zero, zero - last, 0)

    nearest = min(absolute, key=lambda reading: distance(reading[1]), default=None)
    if relative and abs(first) * relative <= LONGEST_SWEEP:
        # While the stamp is small, both may fit. Then the times count from the nearer zero. The
        # first beams may have no return, so a relative time need not start at zero itself.
        is_absolute = nearest and distance(nearest[1]) + span / 2 < distance(0)
        return nearest if is_absolute else (relative, 0)
    if near_stamp or relative is None:
        return nearest
    # The sensor has a clock of its own, so the stamp is taken as the sweep's start.
    return relative, first
