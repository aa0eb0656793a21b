"""Runs a group of placed frames through the pipeline, for the node and for bags alike."""

from collections.abc import Sequence
from typing import NamedTuple

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.rewriting import merged
from pcsimp_ros.frames.flow import Placed
from pcsimp_ros.settings import Settings


class Answer(NamedTuple):
    """Each stage's result."""

    parts: list[pipeline.Prepared]
    whole: PointCloud
    """What the simplifier was given."""
    reduced: pipeline.Reduced
    warnings: list[str]
    """A sentence for each sensor whose frame was to be de-skewed, and could not be."""

    @property
    def points_in(self) -> int:
        """How many points the sensors sent."""
        return sum(len(part.given) for part in self.parts)


def answer(group: Sequence[Placed], settings: Settings) -> Answer:
    """Filters and moves each frame, joins them, and reduces the whole."""
    parts = [pipeline.prepare(frame.cloud, frame.placement, settings) for frame in group]
    whole = merged([part.cloud for part in parts]) if settings.merge else parts[0].cloud
    warnings = [
        f"{frame.topic} is not de-skewed, since {frame.skew_problem}"
        for frame in group
        if frame.skew_problem
    ]
    return Answer(parts, whole, pipeline.reduce(whole, settings), warnings)
