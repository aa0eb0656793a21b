"""Turns a LaserScan or a MultiEchoLaserScan into points."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.message_layout import MessageLayout
from pcsimp_ros.cloud.point_cloud import PointCloud, ScanGeometry
from pcsimp_ros.errors import InputError

BEAM = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("index", "<i4")])
_LAYOUT = MessageLayout.of(BEAM)
MOST_FANS = 8
"""The directions of the beams are remembered for this many scanners."""
LONGEST_SCAN = 10.0
"""Seconds. A time_increment that would make a scan last longer is ignored."""


def count_returns(message: Any) -> int:
    """Returns how many points the scan will give."""
    if _has_echoes(message):
        return sum(len(beam.echoes) for beam in message.ranges)
    return len(message.ranges)


def read_scan(message: Any) -> PointCloud:
    """Returns a point for each beam or echo, with NaN coordinates where there is no return."""
    scan = ScanGeometry(
        float(message.angle_min),
        float(message.angle_increment),
        len(message.ranges),
        float(message.range_min),
        float(message.range_max),
        time_increment=float(message.time_increment),
        scan_time=float(getattr(message, "scan_time", 0)),
        has_intensities=len(message.intensities) > 0,
    )
    _check_geometry(scan)
    beams, ranges, intensities = _returns(message)
    if len(intensities) not in (0, len(ranges)):
        raise InputError(f"it has {len(ranges)} ranges but {len(intensities)} intensities")

    period = scan.time_increment
    is_timed = 0 < abs(period) * scan.beams < LONGEST_SCAN
    fan = _fan(scan.angle_min, scan.angle_increment, scan.beams, period if is_timed else 0)
    if beams is not None:
        fan = _Fan(fan.numbers[beams], fan.cosines[beams], fan.sines[beams], fan.times[beams])
    records = np.zeros(len(ranges), BEAM)
    records["index"] = fan.numbers
    with np.errstate(invalid="ignore"):
        # As in laser_geometry, range_max itself is no return. SICK sends 0 for none.
        is_return = (ranges > 0) & (ranges >= scan.range_min) & (ranges < scan.range_max)
        hits = np.where(is_return, ranges, np.nan)
        records["x"] = hits * fan.cosines
        records["y"] = hits * fan.sines
    if len(intensities):
        records["intensity"] = intensities

    times = None
    if is_timed:
        times = fan.times.copy()
        scan = scan._replace(duration=round((scan.beams - 1) * period * SECOND))
    return PointCloud(records, Header.of(message), times, scan=scan, layout=_LAYOUT, ranges=ranges)


class _Fan(NamedTuple):
    """What all the scans of one scanner share, by beam."""

    numbers: Ints
    cosines: Floats
    sines: Floats
    times: Ints


@lru_cache(MOST_FANS)
def _fan(first: float, step: float, beams: int, period: float) -> _Fan:
    numbers = np.arange(beams, dtype=np.int32)
    angles = first + step * numbers.astype(np.float64)
    times = np.rint(numbers * (period * SECOND)).astype(np.int64)
    return _Fan(numbers, np.cos(angles), np.sin(angles), times)


def _check_geometry(scan: ScanGeometry) -> None:
    if scan.beams == 0:
        return
    first, step = scan.angle_min, scan.angle_increment
    if not math.isfinite(first + step) or (step == 0 and scan.beams > 1):
        raise InputError(f"its angle_min is {first} and its angle_increment {step}")
    if not scan.range_min < scan.range_max:
        raise InputError(
            f"its range_min {scan.range_min} is not below its range_max {scan.range_max}"
        )


def _has_echoes(message: Any) -> bool:
    return len(message.ranges) > 0 and hasattr(message.ranges[0], "echoes")


def _returns(message: Any) -> tuple[Ints | None, Floats, Floats]:
    """Returns each return's beam, or None if each beam has one, and its range and intensity."""
    if not _has_echoes(message):
        ranges = np.asarray(message.ranges, np.float32)
        return None, ranges, np.asarray(message.intensities, np.float32)
    counts = [len(beam.echoes) for beam in message.ranges]
    ranges, intensities = (
        np.array([echo for beam in beams for echo in beam.echoes], np.float32)
        for beams in (message.ranges, message.intensities)
    )
    return np.repeat(np.arange(len(counts)), counts), ranges, intensities
