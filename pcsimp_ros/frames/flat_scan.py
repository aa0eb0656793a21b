"""A LaserScan of what passed the filters.

As REP 117 has it, infinity says that a beam is free, and NaN that nothing is known of it. A beam
whose return was dropped is therefore NaN.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.filters import is_in_box
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud, ScanGeometry
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError
from pcsimp_ros.pipeline import Placement, Prepared
from pcsimp_ros.poses.names import base_name, frame_name, is_base_name, is_world_name
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings

USUAL_STEP = 0.5
"""Degrees between the beams of a scan that is made from a cloud, unless scan_step gives them."""
HALF_BAND = 0.25
FLOOR_CLEARANCE = 0.1
"""The usual band starts at least this far above a robot's base, to leave out the floor."""
USUAL_REACH = 100.0
"""Metres. This is the range_max of a scan made from a cloud, unless crop_range gives one."""
LEVEL, ROUGHLY_LEVEL = math.radians(1), math.radians(10)
STEEPEST_RAY = math.radians(20)
"""A steeper ray leaves the band at once, and says nothing of the way ahead."""


class _ScanFrame(NamedTuple):
    """The level tf frame in which a scan is made from clouds."""

    header: Header
    scan_from_target: Transform
    base_height: float | None
    """The z of the robot's base in it, if that is known."""


def scan_values(parts: Sequence[Prepared], header: Header, settings: Settings) -> dict[str, Any]:
    """Returns the fields of the LaserScan for a frame, or for several that are merged.

    It raises InputError for a camera's cloud if tf does not say which way is up.
    """
    given = parts[0].given
    if not given.scan or given.ranges is None or settings.merge:
        return _scan_of_clouds(parts, _scan_frame(parts[0], header), settings)
    scan = given.scan
    ranges, intensities = _filtered_beams(given, scan, given.ranges, _passes(parts[0]))
    if settings.scan_step:
        circle = _full_circle(settings.scan_step, scan.range_min, scan.range_max)
        ranges, intensities = _resampled(scan, ranges, intensities, circle)
        scan = circle._replace(scan_time=scan.scan_time, has_intensities=scan.has_intensities)
    values = _values(given.header, scan, ranges)
    return values | {"intensities": intensities} if scan.has_intensities else values


def _passes(part: Prepared) -> Bools:
    return _is_return(part.given) if part.passes is None else part.passes


def _is_return(cloud: PointCloud) -> Bools:
    return is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor)


def _filtered_beams(
    given: PointCloud, scan: ScanGeometry, ranges: Floats, passes: Bools
) -> tuple[Floats, Floats]:
    """Returns the range and the intensity of each of the scanner's own beams."""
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
    return filtered, intensities


def _full_circle(step: float, range_min: float, range_max: float) -> ScanGeometry:
    beams = round(360 / step)
    return ScanGeometry(-math.pi, 2 * math.pi / beams, beams, range_min, range_max)


def _beams_at(angles: Floats, circle: ScanGeometry) -> Ints:
    turns = np.rint((angles - circle.angle_min) / circle.angle_increment)
    beams: Ints = turns.astype(np.intp) % circle.beams
    return beams


def _resampled(
    scan: ScanGeometry, ranges: Floats, intensities: Floats, circle: ScanGeometry
) -> tuple[Floats, Floats]:
    """Gives each beam of the circle the nearest return of the scanner's beams that fall in it."""
    beams = _beams_at(scan.angle_min + scan.angle_increment * np.arange(scan.beams), circle)
    is_free = ranges >= scan.range_max
    is_return = ~is_free & (((ranges > 0) & (ranges >= scan.range_min)) | np.isneginf(ranges))
    new_ranges = np.full(circle.beams, np.nan, np.float32)
    new_intensities = np.zeros(circle.beams, np.float32)
    new_ranges[beams[is_free]] = np.inf
    new_ranges[beams[~is_free]] = np.nan
    rows = np.flatnonzero(is_return)
    rows = rows[np.argsort(-ranges[rows])]
    new_ranges[beams[rows]] = ranges[rows]
    new_intensities[beams[rows]] = intensities[rows]
    return new_ranges, new_intensities


def _tilt(pose: Transform) -> float:
    """Returns the angle between the z axes of the two frames."""
    return math.acos(np.clip(pose.rotation[0, 2, 2], -1, 1))


def _scan_frame(first: Prepared, header: Header) -> _ScanFrame:
    """Chooses the cloud's frame if that is level and on the robot, and else the robot's base."""
    placement, own = first.placement, first.given.header
    scan_from_target = cloud_from_scan = Transform.identity()
    if placement.target_from_cloud and frame_name(header.frame_id) != frame_name(own.frame_id):
        cloud_from_scan = placement.target_from_cloud[0].inverse()
        # A scan's beams start at its frame's origin, which a world frame has elsewhere.
        if is_world_name(header.frame_id):
            header, scan_from_target, cloud_from_scan = own, cloud_from_scan, Transform.identity()
    if is_base_name(header.frame_id):
        return _ScanFrame(header, scan_from_target, 0.0)
    if placement.base_from_cloud is None:
        if "optical" in base_name(header.frame_id):
            raise InputError(
                f"no level scan can be made in {header.frame_id!r}; link it to the robot's base "
                "on tf, or name a level frame in target_frame"
            )
        return _ScanFrame(header, scan_from_target, None)

    base_from_scan = placement.base_from_cloud @ cloud_from_scan
    is_on_floor = is_base_name(placement.base_frame)
    if _tilt(base_from_scan) > LEVEL:
        header = header._replace(frame_id=placement.base_frame)
        return _ScanFrame(header, base_from_scan @ scan_from_target, 0.0 if is_on_floor else None)
    # A base that is about as high as the sensor says nothing of the floor.
    height = float(base_from_scan.translation[0, 2])
    is_on_floor = is_on_floor and height > FLOOR_CLEARANCE
    return _ScanFrame(header, scan_from_target, -height if is_on_floor else None)


def _scan_of_clouds(
    parts: Sequence[Prepared], frame: _ScanFrame, settings: Settings
) -> dict[str, Any]:
    reach = _reach(parts, settings)
    circle = _full_circle(settings.scan_step or USUAL_STEP, 0.0, reach)
    nearest = np.full(circle.beams, np.inf, np.float32)
    is_seen, is_dropped = np.zeros((2, circle.beams), bool)

    def beams_of(xyz: Floats) -> Ints:
        return _beams_at(np.arctan2(xyz[:, 1], xyz[:, 0]), circle)

    for part in parts:
        placement = part.placement
        poses = frame.scan_from_target @ (placement.target_from_cloud or Transform.identity())
        rows = np.flatnonzero(_is_return(part.given))
        given = part.given.xyz.take(rows, axis=0)
        xyz = poses.apply(given, None if placement.places is None else placement.places[rows])
        low, high = settings.scan_band or _usual_band(given, poses[0], frame.base_height)
        beam, passes = beams_of(xyz), _passes(part)[rows]
        ranges = np.hypot(xyz[:, 0], xyz[:, 1])
        is_in_band = (xyz[:, 2] >= low) & (xyz[:, 2] <= high) & (ranges < reach)
        is_steep = np.abs(xyz[:, 2] - poses.translation[0, 2]) > math.tan(STEEPEST_RAY) * ranges
        is_seen[beam[~is_steep]] = True
        is_seen[beams_of(poses.apply(_ends_of_clear_beams(part.given, reach)))] = True
        lost = np.flatnonzero(is_in_band & ~passes)
        is_obstacle = _is_within_cropped_heights(given[lost], placement, poses[0], settings)
        is_dropped[beam[lost[is_obstacle]]] = True
        np.minimum.at(nearest, beam[is_in_band & passes], ranges[is_in_band & passes])
    nearest[np.isinf(nearest) & (is_dropped | ~is_seen)] = np.nan
    return _values(frame.header, circle, nearest)


def _is_within_cropped_heights(
    xyz: Floats, placement: Placement, scan_from_cloud: Transform, settings: Settings
) -> Bools:
    """What a level crop_box cuts off by its height is floor or ceiling, and blocks no beam."""
    box_from_cloud = placement.box_from_cloud or Transform.identity()
    box = settings.crop_box
    if not box or _tilt(scan_from_cloud @ box_from_cloud.inverse()) > ROUGHLY_LEVEL:
        return np.ones(len(xyz), bool)
    return is_in_box(box_from_cloud.apply(xyz), (box[len(box) // 2 - 1], box[-1]))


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


def _usual_band(
    given: Floats, scan_from_cloud: Transform, base_height: float | None
) -> tuple[float, float]:
    """Returns the heights around the sensor's, without the floor."""
    tilt = _tilt(scan_from_cloud)
    is_level = min(tilt, math.pi - tilt) < ROUGHLY_LEVEL
    if is_level and len(given) and np.ptp(given[:, 2]) == 0:
        # A planar scanner does not see the floor. Its cloud may come in another frame than its own.
        middle = float(scan_from_cloud.apply(np.array([[0.0, 0.0, given[0, 2]]]))[0, 2])
        return middle - HALF_BAND, middle + HALF_BAND
    height = float(scan_from_cloud.translation[0, 2])
    if base_height is None or height < base_height:
        return height - HALF_BAND, height + HALF_BAND
    lowest = base_height + FLOOR_CLEARANCE
    low = max(height - HALF_BAND, lowest)
    # A sensor that looks down may see nothing at its own height.
    return low if tilt < ROUGHLY_LEVEL else lowest, low + 2 * HALF_BAND


def _values(header: Header, scan: ScanGeometry, ranges: Floats) -> dict[str, Any]:
    names = "angle_min", "angle_increment", "time_increment", "scan_time", "range_min", "range_max"
    last = scan.angle_min + scan.angle_increment * max(scan.beams - 1, 0)
    values = {name: getattr(scan, name) for name in names}
    return values | {"header": header.values(), "angle_max": last, "ranges": ranges}
