"""Says how a reduced frame differs from its reference."""

from typing import NamedTuple

import numpy as np

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.evaluation.measures import Reference

AVERAGES = ("mean", "rms", "plane", "feature")
"""The measures that a tolerance applies to. The others depend on a few points."""


class Limits(NamedTuple):
    """How far a frame may differ. If no limit is set, it must match byte for byte."""

    tolerance: float | None
    """The share by which its average errors may exceed the reference's."""
    largest: dict[str, float]
    """The largest error that is allowed, by measure."""


def describe_difference(
    given: PointCloud, kept: PointCloud, wanted: PointCloud, limits: Limits
) -> str | None:
    """Returns the first way in which `kept`, made from `given`, fails to match `wanted`."""
    if kept.header != wanted.header:
        return f"its header is {tuple(kept.header)}, and the reference's {tuple(wanted.header)}"
    if len(kept) != len(wanted):
        return (
            f"it has {len(kept):,} points, and the reference {len(wanted):,}; "
            "give the settings that the reference was made with"
        )
    if kept.layout != wanted.layout:
        return "its fields are not the reference's"
    if not len(kept) or (limits.tolerance is None and not limits.largest):
        differing = np.count_nonzero((kept.record_bytes != wanted.record_bytes).any(axis=1))
        advice = "after an upgrade, make the reference again or give --tolerance"
        return f"{differing:,} of its {len(kept):,} records; {advice}" if differing else None
    if not is_valid(wanted.xyz).all():
        return "the reference has invalid points"

    original = Reference(given.xyz, skip_origin=True)
    errors = original.errors(kept.xyz)
    bounds = list(limits.largest.items())
    if limits.tolerance is not None:
        theirs = original.errors(wanted.xyz)
        bounds += [(measure, theirs[measure] * (1 + limits.tolerance)) for measure in AVERAGES]
    for measure, bound in bounds:
        if errors[measure] > bound:
            return f"its {measure} error is {errors[measure]:.4g}, over {bound:.4g}"
    return None
