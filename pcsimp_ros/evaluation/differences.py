"""Says how a reduced frame differs from its reference, or exceeds its limits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.evaluation.measures import Reference

AVERAGES = ("mean", "rms", "plane", "feature")
"""The measures that a tolerance applies to. The others depend on a few points."""
AFTER_AN_UPGRADE = "after an upgrade, make the reference again or give --tolerance"


class Limits(NamedTuple):
    """How far a result may differ."""

    tolerance: float | None
    """The share by which its average errors may exceed the reference's."""
    largest: dict[str, float]
    """The largest error that is allowed, by measure."""

    @property
    def is_exact(self) -> bool:
        """Whether no limit is set, so that the result must match byte for byte."""
        return self.tolerance is None and not self.largest


@dataclass
class Frame:
    """One frame of a replay. Its errors take long, and are measured only if they are asked for."""

    number: int
    given: PointCloud
    kept: PointCloud
    wanted: PointCloud | None
    has_reference: bool

    @cached_property
    def original(self) -> Reference:
        """The valid points that the frame had before it was reduced."""
        return Reference(self.given.xyz, skip_origin=self.given.is_from_sensor)

    @cached_property
    def errors(self) -> dict[str, float]:
        """The errors of the points kept, or none if the frame is empty."""
        return self._errors_of(self.kept)

    @cached_property
    def wanted_errors(self) -> dict[str, float]:
        """The errors of the reference's points, or none if they cannot be measured."""
        return self._errors_of(self.wanted)

    def _errors_of(self, cloud: PointCloud | None) -> dict[str, float]:
        if cloud is None or not len(cloud) or not is_valid(cloud.xyz).all():
            return {}
        return self.original.errors(cloud.xyz) if self.original.valid else {}

    def bounds(self, limits: Limits) -> dict[str, float]:
        """Returns the largest error that this frame may have, for each measure that is limited."""
        bounds = dict(limits.largest)
        if limits.tolerance is not None and self.wanted_errors:
            for measure in AVERAGES:
                relative = self.wanted_errors[measure] * (1 + limits.tolerance)
                bounds[measure] = min(relative, bounds.get(measure, relative))
        return bounds

    def problem(self, limits: Limits) -> str | None:
        """Returns the first way in which the frame fails."""
        if self.wanted is None and self.has_reference:
            return "the reference ends before it"
        if self.wanted is not None:
            if problem := _difference_in_form(self.kept, self.wanted):
                return problem
            if limits.is_exact or not len(self.kept):
                return differing_records(self.kept, self.wanted)
            if not is_valid(self.wanted.xyz).all():
                return "the reference has invalid points"
            if not limits.largest and np.array_equal(self.kept.xyz, self.wanted.xyz):
                return None  # The same points have the same errors.
            if limits.tolerance is not None and self._is_another_inputs(
                self.wanted, limits.tolerance
            ):
                return "the reference's points do not lie on it, so they are another input's"
        return excess(self.errors, self.bounds(limits))

    def _is_another_inputs(self, wanted: PointCloud, tolerance: float) -> bool:
        """Such a reference has huge errors, and any result would be within a share of those."""
        theirs = self.original.rms_distance_of(wanted.xyz)
        if theirs == 0:
            return False
        # Compression moves the points of both a little way off the input.
        ours = self.original.rms_distance_of(self.kept.xyz)
        return theirs > ours + tolerance * (ours + self.errors["rms"])


def first_difference(frames: Iterable[Frame | str], limits: Limits) -> str | None:
    """Returns the problem of the first frame that has one. A text among the frames is one too."""
    for frame in frames:
        if isinstance(frame, str):
            return frame
        if problem := frame.problem(limits):
            seconds, nanoseconds = divmod(frame.given.header.stamp, SECOND)
            verb = "differs" if frame.has_reference else "fails"
            return f"frame {frame.number} (stamp {seconds}.{nanoseconds:09}) {verb}: {problem}"
    return None


def _difference_in_form(kept: PointCloud, wanted: PointCloud) -> str | None:
    if kept.header != wanted.header:
        return f"its header is {tuple(kept.header)}, and the reference's {tuple(wanted.header)}"
    if len(kept) != len(wanted):
        return differing_counts(kept, wanted)
    return None if kept.layout == wanted.layout else "its fields are not the reference's"


def differing_counts(kept: PointCloud, wanted: PointCloud) -> str:
    """Says that two clouds are not of one size."""
    return (
        f"it has {len(kept):,} points, and the reference {len(wanted):,}; "
        "check that the input and the settings are those that the reference was made with"
    )


def differing_records(kept: PointCloud, wanted: PointCloud) -> str | None:
    """Says how many records differ between two clouds of one size and layout, if any do."""
    differing = np.count_nonzero((kept.record_bytes != wanted.record_bytes).any(axis=1))
    return f"{differing:,} of its {len(kept):,} records; {AFTER_AN_UPGRADE}" if differing else None


def excess(errors: dict[str, float], bounds: dict[str, float]) -> str | None:
    """Names the first error that is over its bound."""
    for measure, bound in bounds.items():
        if errors.get(measure, 0) > bound:
            return f"its {measure} error is {errors[measure]:.4g}, over {bound:.4g}"
    return None
