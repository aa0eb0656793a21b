"""Runs placed frames through the pipeline, for the node and for bags alike."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pcsimp_ros import pipeline
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.rewriting import merged
from pcsimp_ros.frames.merger import Merger
from pcsimp_ros.frames.placing import Placed, at_one_time
from pcsimp_ros.settings import Settings


class Groups:
    """Gathers the frames that are reduced as one. Without `merge`, each is a group by itself."""

    def __init__(self, settings: Settings, topics: Sequence[str]) -> None:
        self._merger: Merger[Placed] | None = Merger(topics) if settings.merge else None

    @property
    def is_holding(self) -> bool:
        """Whether a frame waits for those of other sensors."""
        return bool(self._merger)

    def advance(self, placed: Sequence[Placed], now: float = math.inf) -> Iterator[list[Placed]]:
        """Takes these frames, and yields the groups that are complete or overdue."""
        if self._merger is None:
            yield from ([each] for each in placed)
            return
        for each in placed:
            closed = self._merger.add(each.frame.sensor, each, each.frame.stamp, now)
            yield from map(at_one_time, closed)
        yield from map(at_one_time, self._merger.advance(now))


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
    parts = [_prepared(placed) for placed in group]
    whole = merged([part.cloud for part in parts]) if settings.merge else parts[0].cloud
    warnings = [
        f"{placed.frame.topic} is not de-skewed, since {placed.skew_problem}"
        for placed in group
        if placed.skew_problem
    ]
    return Answer(parts, whole, pipeline.reduce(whole, settings), warnings)


def _prepared(placed: Placed) -> pipeline.Prepared:
    frame, placement = placed.frame, placed.placement
    passes = frame.passes(placement.box_from_cloud) if frame.settings.filters else None
    return pipeline.prepare(frame.cloud, placement, frame.settings, passes)
