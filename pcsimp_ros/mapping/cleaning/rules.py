"""The rules of a vote, and how they widen where frames disagree among themselves."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.mapping.store.columns import StoredPoints

FIRM, SETTLED, GONE = -8.0, -2.0, 1.5
"""The scores of a point that few rays can confirm, of one that has been seen often, and from which
a point is hidden. Settled points are voted on in turns, so one vote must bring them into doubt."""
TRIAL_POINTS = 3000
DOUBLINGS = 3
DISAGREEING_SHARE = 0.02
"""The tolerance doubles while that would clear more than this share of the points in view."""
GOLDEN_SECTION = 0.618034


@dataclass(frozen=True)
class VoteRules:
    """When a ray counts as having passed through a point. Lengths are in metres."""

    margin: float = 0.15
    margin_by_range: float = 0.005
    """A ray must end this far behind the point, for range noise and for errors of the poses."""
    surface_tolerance: float = 0.06
    """A point this near to the surface between two rays is on it, even at a grazing angle."""
    farthest_miss: float = 0.15
    """A ray that passes farther above or below a point says nothing of it."""
    same_ray: float = 0.02
    """A ray that passes this near goes through the point itself."""
    thin_object: float = 0.12
    """Where pixels are wider, a pole may slip between the rays, and so a vote counts less."""
    plane_tolerance: float = 0.03
    """A planar scanner says nothing of a point that lies farther from its plane."""
    seen_weight: float = 0.5
    """Seeing a point takes back this share of a vote against it."""
    thin_weight: float = 3.0
    """Most rays miss a pole or a rail, so a hit on something thin takes back this many votes."""
    thin_age: int = 5
    """That holds for hits this many anchors apart, since a slow mover is hit twice in a row."""
    no_return_weight: float = 0.25
    """A parked sensor that no longer gets any return from a point casts this share of a vote."""
    lowest_score: float = SETTLED
    lowest_if_thin: float = FIRM
    highest_score: float = 8.0
    """Scores are bounded, so that a van which has stood for hours is forgotten once it leaves."""
    surely_there: float = -math.inf
    """Only the points with a higher score are voted on."""
    farthest_row: int = 12
    """The rays above and below a point are sought this many rows away."""


PLANAR_RULES = VoteRules(lowest_score=FIRM, highest_score=4.0)
"""A planar scanner often misses what is there, so its points go slowly and come back soon."""


class View(NamedTuple):
    """A frame as a range image, and where it was taken."""

    image: kernels.RangeImage
    sensor_from_map: Floats
    anchor: int
    sensor: int


def rules_for(view: View, points: StoredPoints, corrections: Floats, spans: Ints) -> VoteRules:
    """Returns rules under which this view does not see through a mere error of the poses.

    Such an error puts much of the ground a little above the rays. A wider tolerance clears those
    points, and not a car. The trial is made on copies of some of the points in these spans.
    """
    spans = spans[spans[:, 1] > spans[:, 0]]
    steps = np.arange(TRIAL_POINTS if len(spans) else 0)
    starts, ends = spans[steps * len(spans) // TRIAL_POINTS].T
    rows = starts + (steps * GOLDEN_SECTION % 1 * (ends - starts)).astype(int)
    trial = points.take(np.sort(rows))

    def votes(rules: VoteRules) -> tuple[int, int]:
        trial.scores[:] = 0
        return kernels.vote([view], trial, corrections, np.array([[0, len(rows)]]), rules, 1)

    rules = VoteRules()
    seen, seen_through = votes(rules)
    judged = seen + seen_through
    for _ in range(DOUBLINGS):
        wider = replace(rules, surface_tolerance=2 * rules.surface_tolerance)
        _, left = votes(wider)
        if seen_through - left <= DISAGREEING_SHARE * judged:
            break
        rules, seen_through = wider, left
    return rules
