"""The stages that a cloud passes through, in the node and in every command alike.

Reading comes before these stages, in `io`, and gives a PointCloud. Encoding comes after them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud import filters
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.outliers import is_outlier
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times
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


NOT_PLACED = Placement()


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready to be reduced, and what a scan needs to know of how it got so."""

    cloud: PointCloud
    given: PointCloud
    passes: Bools | None = None
    """Which of the given points are in `cloud`, or None if it is the given cloud itself."""
    placement: Placement = NOT_PLACED


def prepare(given: PointCloud, placement: Placement, settings: Settings) -> Prepared:
    """Runs the stages that come before simplifying. By default none is on."""
    if not (settings.filters or placement.target_from_cloud or settings.target_frame):
        return Prepared(given, given)

    # Filter: no-returns must go before the cloud is moved, or they would become points.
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


def prepare_for_map(cloud: PointCloud, *, with_times: bool) -> tuple[PointCloud, str]:
    """Cuts a frame down to what the map needs. Also returns why its times are unusable, if so."""
    # Filter: no-returns must go before the cloud is moved, or they would trace the robot's path.
    cloud = filters.valid_points(cloud)

    # Read the times: a scan has them already, and a cloud may have a field with them.
    times, problem = None, ""
    if with_times:
        try:
            times = cloud.times if cloud.scan else point_times(cloud)
        except UnusableTimesError as error:
            problem = str(error)

    # Strip: the map keeps only the coordinates, the intensity and the colour.
    details = {"header": cloud.header, "times": times, "scan": cloud.scan}
    return PointCloud.from_xyz(cloud.xyz, standard_attributes(cloud), **details), problem


def place(
    cloud: PointCloud, poses: Transform, places: Floats | None, origin: Floats | None
) -> PointCloud:
    """Moves a prepared frame into the map's frame, where its sensor is at `origin`.

    Each point is moved by the pose at its own place among the poses, which de-skews the frame.
    """
    xyz = poses.apply(cloud.xyz, places)
    return PointCloud.from_xyz(xyz, standard_attributes(cloud), header=cloud.header, origin=origin)


def _cluster_columns(result: Result) -> Columns:
    return {
        "cluster": result.cluster.astype(np.uint32),
        "membership": result.membership,
        "feature": result.feature.astype(np.uint8),
    }
