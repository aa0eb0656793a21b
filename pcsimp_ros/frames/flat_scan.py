"""A LaserScan of what passed the filters.

As REP 117 has it, infinity says that a beam is free, and NaN that nothing is known of it. A beam
whose return was dropped is therefore NaN.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud, ScanGeometry
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.pipeline import Prepared
from pcsimp_ros.poses.names import is_world_name
from pcsimp_ros.settings import Settings

HALF_BAND = 0.25
USUAL_REACH = 100.0
"""Metres. This is the range_max of a scan made from a cloud, unless crop_range gives one."""


def scan_values(parts: Sequence[Prepared], header: Header, settings: Settings) -> dict[str, Any]:
    """Returns the fields of the LaserScan for a frame, or for several that are merged."""
    given = parts[0].given
    if given.scan and given.ranges is not None and not settings.merge:
        return _filtered_scan(given, given.scan, given.ranges, _passes(parts[0]))
    # A scan's beams start at its frame's origin, which a frame fixed to the world has elsewhere.
    is_moved = settings.merge or not is_world_name(header.frame_id)
    return _scan_of_clouds(parts, header if is_moved else given.header, settings, is_moved=is_moved)


def _passes(part: Prepared) -> Bools:
    return _is_return(part.given) if part.passes is None else part.passes


def _is_return(cloud: PointCloud) -> Bools:
    return is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor)


def _filtered_scan(
    given: PointCloud, scan: ScanGeometry, ranges: Floats, passes: Bools
) -> dict[str, Any]:
    beams = given.records["index"]
    filtered = np.full(scan.beams, np.inf, np.float32)
    intensities = np.zeros(scan.beams, np.float32)
    filtered[beams] = ranges
    filtered[beams[_is_return(given)]] = np.nan
    # Of a beam's echoes, the nearest is written last.
    rows = np.flatnonzero(passes)
    rows = rows[np.argsort(-ranges[rows])]
    filtered[beams[rows]] = ranges[rows]
    intensities[beams[rows]] = given.records["intensity"][rows]
    return _values(given.header, scan, filtered) | {"intensities": intensities}


def _scan_of_clouds(
    parts: Sequence[Prepared], header: Header, settings: Settings, *, is_moved: bool
) -> dict[str, Any]:
    beams = round(360 / settings.scan_step)
    step = 2 * math.pi / beams
    reach = min(settings.crop_range[1] if settings.crop_range else USUAL_REACH, 10 * USUAL_REACH)
    nearest = np.full(beams, np.inf, np.float32)
    is_seen, is_dropped = np.zeros((2, beams), bool)
    for part in parts:
        rows = np.flatnonzero(_is_return(part.given))
        xyz, height = part.given.xyz.take(rows, axis=0), 0.0
        _, poses, places = part.placement
        if poses and is_moved:
            xyz = poses.apply(xyz, None if places is None else places[rows])
            height = poses.translation[0, 2]
        x, y, z = xyz.T
        low, high = settings.scan_band or (height - HALF_BAND, height + HALF_BAND)
        beam = np.rint((np.arctan2(y, x) + math.pi) / step).astype(np.intp) % beams
        ranges, passes = np.hypot(x, y), _passes(part)[rows]
        is_in_band = (z >= low) & (z <= high) & (ranges < reach)
        is_seen[beam[passes]] = True
        is_dropped[beam[is_in_band & ~passes]] = True
        np.minimum.at(nearest, beam[is_in_band & passes], ranges[is_in_band & passes])
    nearest[np.isinf(nearest) & (is_dropped | ~is_seen)] = np.nan
    return _values(header, ScanGeometry(-math.pi, step, beams, 0.0, reach), nearest)


def _values(header: Header, scan: ScanGeometry, ranges: Floats) -> dict[str, Any]:
    names = "angle_min", "angle_increment", "time_increment", "scan_time", "range_min", "range_max"
    last = scan.angle_min + scan.angle_increment * max(scan.beams - 1, 0)
    values = {name: getattr(scan, name) for name in names}
    return values | {"header": header.values(), "angle_max": last, "ranges": ranges}
