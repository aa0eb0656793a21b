"""The stages that a cloud passes through, in the node and in every command alike.

Reading comes before these stages, in `io`, and gives a PointCloud. Encoding comes after them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud import filters
from pcsimp_ros.cloud.outliers import is_outlier
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.cloud.rewriting import moved
from pcsimp_ros.core.api import Result, simplify_with
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Reduced:
    """The kept points, and the simplifier's result, from which the cluster tree can be had."""

    cloud: PointCloud
    result: Result


class Placement(NamedTuple):
    """What tf says of one frame. Each transform is None where it is not needed."""

    box_from_cloud: Transform | None = None
    target_from_cloud: Transform | None = None
    """One transform, or several evenly spread over the sweep."""
    places: Floats | None = None
    """Where each point's time lies among those."""
    base_frame: str = ""
    base_from_cloud: Transform | None = None
    """Where the sensor is on the robot, if tf says so. A level scan needs this."""


NOT_PLACED = Placement()


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready to be reduced, and what a scan needs to know of how it got so."""

    cloud: PointCloud
    given: PointCloud
    passes: Bools | None = None
    """Which of the given points are in `cloud`, or None if it is the given cloud itself."""
    placement: Placement = NOT_PLACED


def prepare(
    given: PointCloud, placement: Placement, settings: Settings, passes: Bools | None = None
) -> Prepared:
    """Runs the stages that come before simplifying. `passes` is the filters' result, if known."""
    if not (settings.filters or placement.target_from_cloud or settings.target_frame):
        return Prepared(given, given, None, placement)

    # Filter: no-returns must go before the cloud is moved, or they would become points.
    if passes is None:
        passes = passing(given, placement.box_from_cloud, settings)
    rows = np.flatnonzero(passes)
    cloud = given.take(rows)

    # De-skew and transform: only the coordinates and the normals change.
    if poses := placement.target_from_cloud:
        places = None if placement.places is None else placement.places.take(rows)
        turns = Transform(poses.rotation, np.zeros_like(poses.translation))
        cloud = moved(cloud, poses.apply(cloud.xyz, places), lambda v: turns.apply(v, places))
    header = cloud.header._replace(frame_id=settings.target_frame or cloud.header.frame_id)
    return Prepared(replace(cloud, header=header), given, passes, placement)


def passing(cloud: PointCloud, box_from_cloud: Transform | None, settings: Settings) -> Bools:
    """Returns which points are valid and pass the filters. A new filter goes here."""
    passes = is_valid(cloud.xyz, skip_origin=cloud.is_from_sensor)
    xyz = cloud.xyz.take(np.flatnonzero(passes), axis=0)
    is_kept = np.ones(len(xyz), bool)
    if settings.veiling_angle and cloud.scan and len(xyz) > 1:
        is_kept &= ~filters.is_veiling(xyz, settings.veiling_angle, cloud.scan.angle_increment)
    if settings.crop_range:
        is_kept &= filters.is_in_box(filters.ranges_of(xyz)[:, None], settings.crop_range)
    if settings.crop_angles:
        is_kept &= ~filters.is_in_sectors(xyz, settings.crop_angles)
    boxed = box_from_cloud.apply(xyz) if box_from_cloud else xyz
    if settings.crop_box:
        is_kept &= filters.is_in_box(boxed, settings.crop_box)
    if settings.self_box:
        is_kept &= ~filters.is_in_box(boxed, settings.self_box)
    if settings.remove_outliers:
        # The whole frame is judged. In a crop that holds only dust, dust would be the usual thing.
        is_kept &= ~is_outlier(xyz, settings.thread_count)
    passes[np.flatnonzero(passes)] = is_kept
    return passes


def reduce(cloud: PointCloud, settings: Settings) -> Reduced:
    """Reduces one prepared frame, or one file, to its budget of points."""
    # Simplify: choose the points to keep. Invalid ones are passed over.
    result = simplify_with(cloud.xyz, settings, skip_origin=cloud.is_from_sensor)

    # Select: copy their records, byte for byte.
    kept = cloud.take(result.indices)

    # Annotate: say which cluster each point is in. An empty message may have no fields to extend.
    if settings.cluster_fields and (cloud.layout is None or cloud.layout.fields):
        kept = kept.with_columns(_cluster_columns(result))
    return Reduced(kept, result)


def _cluster_columns(result: Result) -> Columns:
    return {
        "cluster": result.cluster.astype(np.uint32),
        "membership": result.membership,
        "feature": result.feature.astype(np.uint8),
    }
