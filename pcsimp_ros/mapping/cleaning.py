"""Finds the stored points that other frames see through: traffic, dust and stray returns.

Each frame is drawn as a range image, and votes on the stored points around it. New points are also
put to the images of earlier frames, or a car that crosses known ground would stay for ever. A point
is hidden while its score is high, so it comes back if later frames see it again.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.mapping.point_store import BLOCK, PointStore, StoredPoints
from pcsimp_ros.mapping.ray_pattern import Pattern
from pcsimp_ros.poses.transform import Transform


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
    """That holds for hits this many keyframes apart, since a slow mover is hit twice in a row."""
    no_return_weight: float = 0.25
    """A parked sensor that no longer gets any return from a point casts this share of a vote."""
    lowest_score: float = -8.0
    highest_score: float = 8.0
    """Scores are bounded, so that a van which has stood for hours is forgotten once it leaves."""
    surely_there: float = -math.inf
    """Only the points with a higher score are voted on."""
    farthest_row: int = 12
    """The rays above and below a point are sought this many rows away."""


RULES = VoteRules()
RULES_IN_DOUBT = VoteRules(surely_there=-2)
"""Most points are soon settled. Passing over them is what makes a view cheap."""
GONE = 1.5
"""A point is hidden from this score on."""
STRAGGLER_CELL = 0.5

FEWEST_REVIEWED = 32 * BLOCK
"""Settled points take turns. A view reviews as many as it has points, and at least this many."""
MOST_VISITED = 1000 * BLOCK
"""This bounds the cost of a view. If more points are in reach, even those in doubt take turns."""
FEWEST_FOR_A_WORKER = 2 * BLOCK
REMEMBERED_VIEWS = 8
WIDEST_PIXEL = 0.6
"""Metres. Where pixels are wider, a view's votes count for too little to be worth casting."""

AGREEMENT_MEMORY = 0.98
_GOLDEN_SECTION = 0.618034


class View(NamedTuple):
    """A frame as a range image, and where it was taken."""

    image: kernels.RangeImage
    sensor_from_map: Floats
    keyframe: int
    sensor: int


def is_gone(points: StoredPoints) -> Bools:
    """Returns which points have been seen through often enough to be left out of the map."""
    has_lost = points.scores >= GONE
    if not has_lost.any():
        return has_lost
    # Where most of a cell has gone, the points that are still in doubt are the rest of that thing.
    cells = kernels.CellSet(STRAGGLER_CELL, 0, int(np.count_nonzero(has_lost)))
    lost = np.bincount(cells.visit(points.xyz[has_lost], claim=True))
    cell_of = cells.visit(points.xyz, claim=False)
    rows = np.flatnonzero(cell_of >= 0)
    cell_of = cell_of[rows]
    is_outvoted = (2 * lost >= np.bincount(cell_of))[cell_of]
    has_lost[rows[is_outvoted & (points.scores[rows] > RULES_IN_DOUBT.surely_there)]] = True
    return has_lost


class Sweep(NamedTuple):
    """A placed frame that is to vote."""

    xyz: Floats
    sensor_pose: Transform
    pattern: Pattern
    keyframe: int
    sensor: int


class Cleaner:
    """Scores the points of one store, while the next frame is being placed and appended.

    Call `finish` before reading the scores, and before old rows of the store change.
    """

    def __init__(self, store: PointStore) -> None:
        self._store = store
        self._views: list[View] = []
        self._view_count = 0
        self._seen = self._seen_through = 0.0
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None

    @property
    def agreement(self) -> float:
        """Of the stored points that recent frames could judge, the share that they saw again."""
        judged = self._seen + self._seen_through
        return self._seen / judged if judged else 1.0

    def start(self, sweep: Sweep | None, added: int, threads: int) -> None:
        """Has earlier views vote on the store's last `added` rows, and this sweep on the others."""
        points = self._store.points
        first_new = self._store.size - added
        spans = np.zeros((0, 2), int)
        if sweep:
            reach = WIDEST_PIXEL / sweep.pattern.pixel
            spans = self._store.spans_near(sweep.sensor_pose.translation[0], reach)
            spans = np.minimum(spans, first_new)
        starts = np.arange(first_new, self._store.size, BLOCK)
        new_spans = np.stack([starts, np.minimum(starts + BLOCK, self._store.size)], axis=1)

        def job() -> None:
            kernels.vote(self._views, points, new_spans, RULES_IN_DOUBT, threads)
            if sweep:
                self._remember(self._vote(sweep, points, spans, threads))

        self.finish()
        if threads > 1 and added >= FEWEST_FOR_A_WORKER:
            self._job = self._worker.submit(job)
        else:
            job()

    def finish(self) -> None:
        """Waits until all votes are cast."""
        job, self._job = self._job, None
        if job:
            job.result()

    def _vote(self, sweep: Sweep, points: StoredPoints, spans: Ints, threads: int) -> View:
        sensor_from_map = sweep.sensor_pose.inverse().matrices
        pattern = sweep.pattern
        image = kernels.RangeImage(sweep.xyz, sensor_from_map, pattern.pixel, pattern.is_planar)
        view = View(image, sensor_from_map, sweep.keyframe, sweep.sensor)

        # The blocks queue up in an order that is even in space, and different for each view.
        phases = (spans[:, 0] // BLOCK + self._view_count) * _GOLDEN_SECTION % 1
        points_ahead = phases * len(spans) * BLOCK
        is_reviewed = points_ahead < max(len(sweep.xyz), FEWEST_REVIEWED)
        is_recent = np.arange(len(spans)) >= len(spans) - MOST_VISITED // BLOCK // 2
        is_visited = ~is_reviewed & (is_recent | (points_ahead < MOST_VISITED // 2))
        kernels.vote([view], points, spans[is_visited], RULES_IN_DOUBT, threads)
        seen, seen_through = kernels.vote([view], points, spans[is_reviewed], RULES, threads)
        self._seen = AGREEMENT_MEMORY * self._seen + seen
        self._seen_through = AGREEMENT_MEMORY * self._seen_through + seen_through
        return view

    def _remember(self, view: View) -> None:
        """Keeps a view. The older the views are, the fewer of them stay."""
        self._view_count += 1
        self._views.append(view)
        if len(self._views) > REMEMBERED_VIEWS:
            # As in counting in binary, a view survives each step to an older place half the time.
            carries = (self._view_count & -self._view_count).bit_length() - 1
            del self._views[max(REMEMBERED_VIEWS - 2 * (carries + 2), 0)]

    def follow(self, motions: Transform) -> None:
        """Takes back the votes that a correction of the route is about to make wrong."""
        self.finish()
        points = self._store.points
        rows = np.flatnonzero(points.scores > 0)
        xyz = points.xyz[rows]
        parting = motions.apply(xyz, points.keyframes[rows]) - motions.apply(
            xyz, points.witnesses[rows]
        )
        points.scores[rows[np.linalg.norm(parting, axis=1) > RULES.margin]] = 0
        undo = motions.inverse()
        self._views = [
            View(image, (Transform.from_matrices(old) @ undo[keyframe]).matrices, keyframe, sensor)
            for image, old, keyframe, sensor in self._views
        ]

    def forget_views(self) -> None:
        """Drops the remembered views."""
        self.finish()
        self._views.clear()
