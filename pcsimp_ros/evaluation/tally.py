"""Gathers a comparison over many frames, and keeps only the points of our worst."""

from statistics import fmean
from typing import Any, NamedTuple

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation.comparison import METHODS, Outcome, compare
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.settings import Settings

Figures = dict[str, Any]
"""A method's points, bytes, seconds and errors. The seconds are None if it was not timed."""


class ComparedFrame(NamedTuple):
    """One frame, with all that each method made of it."""

    number: int
    reference: Reference
    outcomes: dict[str, Outcome]


class Tally:
    """The figures of each frame that has valid points."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.frames: list[dict[str, Any]] = []
        """Each has its index, its stamp in seconds, and the figures of its methods."""
        self.worst: ComparedFrame | None = None
        """The frame in which our method has the largest mean error."""

    def add(self, number: int, cloud: PointCloud) -> None:
        """Runs every method on the frame."""
        reference = Reference(cloud.xyz, skip_origin=cloud.is_from_sensor)
        if not reference.valid:
            return
        count = self.settings.budget(reference.valid)
        outcomes = compare(reference, count, self.settings, timed=True)
        methods = {
            name: {
                "points": len(outcome.kept),
                "bytes": len(outcome.kept) * cloud.records.itemsize,
                "seconds": outcome.seconds,
                **outcome.errors,
            }
            for name, outcome in outcomes.items()
        }
        stamp = cloud.header.stamp / SECOND
        self.frames.append({"index": number, "stamp": stamp, "methods": methods})
        if self.worst is None or self._error(outcomes) > self._error(self.worst.outcomes):
            self.worst = ComparedFrame(number, reference, outcomes)

    def _error(self, outcomes: dict[str, Outcome]) -> float:
        return outcomes[self.settings.method].errors["mean"]

    def series(self, method: str) -> list[Figures]:
        """Returns the method's figures for each frame."""
        return [frame["methods"][method] for frame in self.frames]

    def methods(self) -> dict[str, Figures]:
        """Returns each method's means over the frames, and the largest of its worst errors."""
        return {method: _combined(self.series(method)) for method in METHODS}


def _combined(series: list[Figures]) -> Figures:
    combined: Figures = {}
    for name in series[0]:
        values = [figures[name] for figures in series if figures[name] is not None]
        if name == "worst" or len(values) <= 1:
            combined[name] = max(values, default=None)
        else:
            combined[name] = fmean(values)
    return combined
