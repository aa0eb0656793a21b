"""Says how a map differs from its reference. It looks both ways, so ghosts and holes both count."""

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import differences
from pcsimp_ros.evaluation.differences import Limits
from pcsimp_ros.evaluation.measures import Reference

SPACING_RANK = 4
"""A point has a match if the other map is no farther from it than its own fourth neighbour is."""


def describe_map_difference(built: PointCloud, wanted: PointCloud, limits: Limits) -> str | None:
    """Returns the first way in which `built` fails to match `wanted`. Both have valid points."""
    frames = built.header.frame_id, wanted.header.frame_id
    if all(frames) and frames[0] != frames[1]:
        return f"it is in the frame {frames[0]!r}, and the reference in {frames[1]!r}"
    if built.names != wanted.names:
        return "its fields are not the reference's"
    if limits.is_exact:
        return _exact_difference(built, wanted)
    if limits.tolerance and (problem := _unmatched(built, wanted, limits.tolerance)):
        return problem
    if not limits.largest:
        return None
    there = Reference(built.xyz).errors(wanted.xyz)
    back = Reference(wanted.xyz).errors(built.xyz)
    return differences.excess(
        {name: max(there[name], back[name]) for name in there}, limits.largest
    )


def _exact_difference(built: PointCloud, wanted: PointCloud) -> str | None:
    if len(built) != len(wanted):
        return differences.differing_counts(built, wanted)
    if built.layout != wanted.layout:
        return "its fields are not of the reference's types"
    problem = differences.differing_records(built, wanted)
    return problem and f"it differs in {problem}"


def _unmatched(built: PointCloud, wanted: PointCloud, tolerance: float) -> str | None:
    if abs(len(built) - len(wanted)) > tolerance * len(wanted):
        return differences.differing_counts(built, wanted)
    cases = [
        (built.xyz, wanted.xyz, "of its points are not in the reference"),
        (wanted.xyz, built.xyz, "of the reference's points are missing from it"),
    ]
    for points, others, words in cases:
        # The nearest of a cloud's points to one of its own is that point itself.
        spacing = cKDTree(points).query(points, [SPACING_RANK + 1], workers=-1)[0][:, 0]
        share = np.mean(distances_to(points, others) > spacing)
        if share > tolerance:
            return f"{share:.2%} {words}, which is over {tolerance:.2%}"
    return None


def distances_to(points: Floats, others: Floats) -> Floats:
    """Returns the distance from each point to the nearest of the others."""
    distances: Floats = cKDTree(others).query(points, workers=-1)[0]
    return distances
