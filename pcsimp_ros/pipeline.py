"""The stages that a cloud passes through, in the node and in every command alike.

Reading comes before these stages, in `io`, and gives a PointCloud. Encoding comes after them.
"""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud import filters
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times
from pcsimp_ros.cloud.records import Columns
from pcsimp_ros.core.api import Result, simplify_with
from pcsimp_ros.poses.transform import Transform
from pcsimp_ros.settings import Settings


@dataclass(frozen=True)
class Reduced:
    """The kept points, and the simplifier's result, from which the cluster tree can be had."""

    cloud: PointCloud
    result: Result


def reduce(cloud: PointCloud, settings: Settings) -> Reduced:
    """Reduces one frame, or one file, to its budget of points."""
    # Filter: a filter from cloud/filters.py goes here. The simplifier skips invalid points itself.
    skip_origin = cloud.is_from_sensor

    # Simplify: choose the points to keep.
    result = simplify_with(cloud.xyz, settings, skip_origin=skip_origin)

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
    cloud: PointCloud,
    poses: Transform,
    places: Floats | None,
    origin: Floats | None,
    settings: Settings,
) -> PointCloud:
    """Moves a prepared frame into the map's frame, where its sensor is at `origin`."""
    # De-skew and transform: each point is moved by the pose at its own place among the poses.
    xyz = poses.apply(cloud.xyz, places)
    placed = PointCloud.from_xyz(
        xyz, standard_attributes(cloud), header=cloud.header, origin=origin
    )

    # Filter: drop what is too near, too far, or wild.
    return filters.within_range(placed, settings.min_range, settings.max_range)


def _cluster_columns(result: Result) -> Columns:
    return {
        "cluster": result.cluster.astype(np.uint32),
        "membership": result.membership,
        "feature": result.feature.astype(np.uint8),
    }
