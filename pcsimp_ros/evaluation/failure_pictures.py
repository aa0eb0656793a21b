"""The pictures on the page of a failed check, as PNG files by their captions."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.evaluation import pictures, plots
from pcsimp_ros.evaluation.differences import Frame, Limits
from pcsimp_ros.evaluation.map_differences import distances_to

REPLAY, REFERENCE = "this replay", "reference"
_TINY = 1e-12


def of_frames(name: str, frames: Iterable[Frame | str], limits: Limits) -> dict[str, bytes]:
    """Draws the errors over time, and the failed frame that is farthest from what it should be."""
    stamps, failed = [], []
    series: dict[str, list[dict[str, float]]] = defaultdict(list)
    worst, worst_rank = None, (False, -1.0)
    for frame in frames:
        if isinstance(frame, str) or not frame.errors:
            continue
        stamps.append(frame.given.header.stamp)
        failed.append(bool(frame.problem(limits)))
        series[REPLAY].append(frame.errors)
        series[REFERENCE].append(frame.wanted_errors)
        series[plots.LIMIT].append(frame.bounds(limits))
        if (rank := (failed[-1], _severity(frame, limits))) > worst_rank:
            worst, worst_rank = frame, rank
    if worst is None:
        return {}

    seconds = (np.array(stamps) - stamps[0]) / SECOND
    measures = list(dict.fromkeys(["mean", "worst", *worst.bounds(limits)]))
    kept = {REPLAY: worst.kept.xyz}
    if worst.wanted is not None and worst.wanted_errors:
        kept[REFERENCE] = valid_points(worst.wanted).xyz
    points = worst.original.points
    distances = {title: distances_to(points, xyz) for title, xyz in kept.items()}
    figures = {
        f"{name}: the error over time": plots.errors_over_time(seconds, series, measures, failed),
        f"{name}: the worst frame, number {worst.number}, before and after": pictures.side_by_side(
            {"input": points, **kept}
        ),
        f"{name}: where its error lies": pictures.heat_maps(
            {title: (points, values) for title, values in distances.items()}
        ),
    }
    return {caption: pictures.as_png(figure) for caption, figure in figures.items()}


def _severity(frame: Frame, limits: Limits) -> float:
    """Returns how far the frame is over its bounds, or if it has none, how unlike its reference."""
    if bounds := frame.bounds(limits):
        return max(frame.errors[measure] / (bound + _TINY) for measure, bound in bounds.items())
    if frame.wanted is None or not frame.wanted_errors:
        return frame.errors["mean"]
    there = distances_to(frame.kept.xyz, frame.wanted.xyz).mean()
    return float(there + distances_to(frame.wanted.xyz, frame.kept.xyz).mean())


def of_map(built: Floats, wanted: Floats) -> dict[str, bytes]:
    """Draws both maps, and how far each is from the other."""
    both = pictures.side_by_side({REPLAY: built, REFERENCE: wanted}, share=pictures.WHOLE_VIEW)
    distances = {
        f"{REPLAY}: what is new": (built, distances_to(built, wanted)),
        f"{REFERENCE}: what is missing now": (wanted, distances_to(wanted, built)),
    }
    apart = pictures.heat_maps(distances, "distance to the other map")
    return {"Both maps": pictures.as_png(both), "Where they differ": pictures.as_png(apart)}
