"""Chooses the step of a format that holds whole multiples of one, as LAS and Draco do."""

from pcsimp_ros.cloud.lattice import exact_step
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.points import default_step


def step_for(cloud: PointCloud, precision: float | None, finest: float) -> float:
    """Returns `precision`, or else the coarsest step that loses nothing, or else `finest`."""
    if precision:
        return precision
    if not cloud.file.is_measured:  # Such points are no better for further digits.
        return max(default_step(cloud.xyz, cloud.file.precision), finest)
    return exact_step(cloud.xyz, cloud.file.precision, finest) or finest
