"""A LaserScan of what passed the filters.

As REP 117 has it, infinity says that a beam is free, and NaN that nothing is known of it. A beam
whose return was dropped is therefore NaN.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud, ScanGeometry
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.pipeline import Prepared
from pcsimp_ros.poses.names import is_base_name, is_world_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

HALF_BAND = 0.25
FLOOR_CLEARANCE = 0.1
"""In a robot's base frame, the usual band starts at least this high, to leave out the floor."""
USUAL_REACH = 100.0
"""Metres. This is the range_max of a scan made from a cloud, unless crop_range gives one."""


def scan_values(parts: Sequence[Prepared], header: Header, settings: Settings) -> dict[str, Any]:
    """Returns the fields of the LaserScan for a frame, or for several that are merged."""
    given = parts[0].given
    if given.scan and given.ranges is not None and not settings.merge:
        return _filtered_scan(given, given.scan, given.ranges, _passes(parts[0]))
    scan_from_target = None
    # A scan's beams start at its frame's origin, which a frame fixed to the world has elsewhere.
    if is_world_name(header.frame_id) and (poses := parts[0].placement.target_from_cloud):
        header, scan_from_target = given.header, poses[0].inverse()
    return _scan_of_clouds(parts, header, scan_from_target, settings)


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
    values = _values(given.header, scan, filtered)
    return values | {"intensities": intensities} if scan.has_intensities else values


def _scan_of_clouds(
    parts: Sequence[Prepared],
    header: Header,
    scan_from_target: Transform | None,
    settings: Settings,
) -> dict[str, Any]:
    beams = round(360 / settings.scan_step)
    step = 2 * math.pi / beams
    reach = _reach(parts, settings)
    nearest = np.full(beams, np.inf, np.float32)
    is_seen, is_dropped = np.zeros((2, beams), bool)

    def beams_of(xyz: Floats) -> Ints:
        turns = np.rint((np.arctan2(xyz[:, 1], xyz[:, 0]) + math.pi) / step)
        found: Ints = turns.astype(np.intp) % beams
        return found

    for part in parts:
        poses, places = part.placement.target_from_cloud, part.placement.places
        if poses and scan_from_target:
            poses = scan_from_target @ poses
        rows = np.flatnonzero(_is_return(part.given))
        xyz = part.given.xyz.take(rows, axis=0)
        is_planar = len(xyz) > 0 and bool(np.ptp(xyz[:, 2]) == 0)
        clear = _ends_of_clear_beams(part.given, reach)
        if poses:
            xyz = poses.apply(xyz, None if places is None else places[rows])
            clear = poses.apply(clear)
        height = float(poses.translation[0, 2]) if poses else 0.0
        if is_planar:  # Its cloud may have come in another frame than the scanner's.
            height += float(part.given.xyz[rows[0], 2])
        low, high = settings.scan_band or _usual_band(height, header, is_planar=is_planar)
        beam, passes = beams_of(xyz), _passes(part)[rows]
        ranges = np.hypot(xyz[:, 0], xyz[:, 1])
        is_in_band = (xyz[:, 2] >= low) & (xyz[:, 2] <= high) & (ranges < reach)
        is_seen[beam[passes]] = True
        is_seen[beams_of(clear)] = True
        is_dropped[beam[is_in_band & ~passes]] = True
        np.minimum.at(nearest, beam[is_in_band & passes], ranges[is_in_band & passes])
    nearest[np.isinf(nearest) & (is_dropped | ~is_seen)] = np.nan
    return _values(header, ScanGeometry(-math.pi, step, beams, 0.0, reach), nearest)


def _reach(parts: Sequence[Prepared], settings: Settings) -> float:
    """Returns the range up to which a beam without a return says that the way is free."""
    cropped = settings.crop_range[1] if settings.crop_range else USUAL_REACH
    sensors = [part.given.scan.range_max if part.given.scan else math.inf for part in parts]
    return min(cropped, max(sensors), 10 * USUAL_REACH)


def _ends_of_clear_beams(given: PointCloud, reach: float) -> Floats:
    """Returns a point on each beam of a scan that has met nothing as far as `reach`."""
    scan = given.scan
    if scan is None or given.ranges is None or scan.range_max < reach:
        return np.zeros((0, 3))
    beams = given.records["index"][given.ranges >= scan.range_max]
    angles = scan.angle_min + scan.angle_increment * beams
    return reach * np.stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))], axis=1)


def _usual_band(height: float, header: Header, *, is_planar: bool) -> tuple[float, float]:
    """Returns the band around a sensor at this height. A planar one does not see the floor."""
    low = height - HALF_BAND
    if is_base_name(header.frame_id) and height >= 0 and not is_planar:
        low = max(low, FLOOR_CLEARANCE)
    return low, low + 2 * HALF_BAND


def _values(header: Header, scan: ScanGeometry, ranges: Floats) -> dict[str, Any]:
    names = "angle_min", "angle_increment", "time_increment", "scan_time", "range_min", "range_max"
    last = scan.angle_min + scan.angle_increment * max(scan.beams - 1, 0)
    values = {name: getattr(scan, name) for name in names}
    return values | {"header": header.values(), "angle_max": last, "ranges": ranges}
