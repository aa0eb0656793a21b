"""Finds the stored points that other frames see through: traffic, dust and stray returns.

Each frame is drawn as a range image, and votes on the stored points around it. New points are also
put to the images of earlier frames, or a car that crosses known ground would stay for ever. A point
is hidden while its score is high, so it comes back if later frames see it again.

A vote costs one lookup, where a ray would cross hundreds of cells in a grid of free space. The
evidence also stays with the point when SLAM moves it.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.mapping.cleaning.ray_pattern import Pattern
from pcsimp_ros.mapping.cleaning.remains import find_gone
from pcsimp_ros.mapping.cleaning.rules import (
    GOLDEN_SECTION,
    GONE,
    PLANAR_RULES,
    SETTLED,
    View,
    VoteRules,
    rules_for,
)
from pcsimp_ros.mapping.route.anchors import Anchors
from pcsimp_ros.mapping.store.columns import StoredPoints
from pcsimp_ros.mapping.store.points import BLOCK, PointStore
from pcsimp_ros.poses.transform import Transform

FEWEST_REVIEWED = 32 * BLOCK
"""Settled points take turns. A view reviews as many as it has points, and at least this many."""
MOST_VISITED = 1000 * BLOCK
"""This bounds the cost of a view. If more points are in reach, even those in doubt take turns."""
FEWEST_FOR_A_WORKER = 2 * BLOCK
REMEMBERED_VIEWS = 8
WIDEST_PIXEL = 0.6
"""Metres. Where pixels are wider, a view's votes count for too little to be worth casting."""

AGREEMENT_MEMORY = 0.98


class Rays(NamedTuple):
    """A frame that is to vote, in local coordinates."""

    ends: Floats
    sensor_pose: Transform
    pattern: Pattern
    anchor: int
    sensor: int
    """The sensor's number, or -1 if its earlier points of this anchor came from another pose."""


class Cleaner:
    """Scores the points of one store, while the next frame is being placed and appended.

    Call `finish` before reading the scores, and before old rows of the store change.
    """

    def __init__(self, store: PointStore, anchors: Anchors) -> None:
        self._store = store
        self._anchors = anchors
        self._views: list[View] = []
        self._view_count = 0
        self._rules = VoteRules()
        self._are_all_planar = True
        self._seen = self._seen_through = 0.0
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None
        self._gone: Bools | None = None
        self._gone_of = 0
        """The last answer of `gone`, unless votes have come since, and the store's revision."""
        self.erased_of_saved_map = 0.0
        """The largest share of the resumed map's points that has been found gone."""

    @property
    def agreement(self) -> float:
        """Of the stored points that recent frames could judge, the share that they saw again."""
        judged = self._seen + self._seen_through
        return self._seen / judged if judged else 1.0

    @property
    def _rules_in_doubt(self) -> VoteRules:
        """Most points are soon settled. Passing over them is what makes a view cheap."""
        return replace(self._rules, surely_there=SETTLED)

    def start(self, rays: Rays | None, added: int, threads: int) -> None:
        """Has earlier views vote on the store's last `added` rows, and these rays on the others."""
        points, corrections = self._store.points, self._anchors.matrices
        first_new = self._store.size - added
        spans = np.zeros((0, 2), int)
        if rays:
            position = self._anchors.to_map(rays.sensor_pose.translation, rays.anchor)[0]
            spans = self._store.spans_near(position, WIDEST_PIXEL / rays.pattern.pixel)
            spans = np.minimum(spans, first_new)
        starts = np.arange(first_new, self._store.size, BLOCK)
        new_spans = np.stack([starts, np.minimum(starts + BLOCK, self._store.size)], axis=1)

        def job() -> None:
            views = self._views.copy()
            if rays:
                self._remember(self._vote(rays, points, corrections, spans, threads))
            kernels.vote(views, points, corrections, new_spans, self._rules_in_doubt, threads)

        self.finish()
        self._gone = None
        if threads > 1 and added >= FEWEST_FOR_A_WORKER:
            self._job = self._worker.submit(job)
        else:
            job()

    def finish(self) -> None:
        """Waits until all votes are cast."""
        job, self._job = self._job, None
        if job:
            job.result()

    def gone(self) -> Bools:
        """Returns which points have been seen through often enough to be left out of the map."""
        if self._gone is None or self._gone_of != self._store.revision:
            # In one plane, a leg of a chair cannot be told from the remains of a passer-by.
            is_flat = self._are_all_planar and self._view_count > 0
            self._gone = self._store.points.scores >= GONE if is_flat else find_gone(self._store)
            self._gone_of = self._store.revision
        is_gone, resumed = self._gone, self._store.resumed
        if resumed:
            self.erased_of_saved_map = max(
                self.erased_of_saved_map, float(is_gone[:resumed].mean())
            )
        return is_gone

    def _vote(
        self, rays: Rays, points: StoredPoints, corrections: Floats, spans: Ints, threads: int
    ) -> View:
        pattern, sensor_from_local = rays.pattern, rays.sensor_pose.inverse()
        image = kernels.RangeImage(
            rays.ends, sensor_from_local.matrices, pattern.pixel, pattern.is_planar
        )
        local_from_map = Transform.from_matrices(corrections)[rays.anchor].inverse()
        view = View(image, (sensor_from_local @ local_from_map).matrices, rays.anchor, rays.sensor)

        # The blocks queue up in an order that is even in space, and different for each view.
        phases = (spans[:, 0] // BLOCK + self._view_count) * GOLDEN_SECTION % 1
        points_ahead = phases * len(spans) * BLOCK
        is_reviewed = points_ahead < max(len(rays.ends), FEWEST_REVIEWED)
        is_recent = np.arange(len(spans)) >= len(spans) - MOST_VISITED // BLOCK // 2
        is_visited = ~is_reviewed & (is_recent | (points_ahead < MOST_VISITED // 2))
        self._are_all_planar &= pattern.is_planar
        if self._are_all_planar:
            self._rules = PLANAR_RULES
        elif not (pattern.is_planar or pattern.is_one_layer):
            self._rules = rules_for(view, points, corrections, spans)
        ballot = [view], points, corrections
        kernels.vote(*ballot, spans[is_visited], self._rules_in_doubt, threads)
        seen, seen_through = kernels.vote(*ballot, spans[is_reviewed], self._rules, threads)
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
        """Moves the remembered views, after each anchor has moved in the map by its motion."""
        self.finish()
        undo = motions.inverse()
        self._views = [
            View(image, (Transform.from_matrices(old) @ undo[anchor]).matrices, anchor, sensor)
            for image, old, anchor, sensor in self._views
        ]

    def take_back(self, motions: Transform) -> None:
        """Takes back the votes that such motions have proved wrong."""
        points, self._gone = self._store.points, None
        rows = np.flatnonzero(points.scores > 0)
        now = self._store.in_map(rows)
        before = motions.inverse().apply(now, points.anchors[rows])
        parting = now - motions.apply(before, points.witnesses[rows])
        points.scores[rows[np.linalg.norm(parting, axis=1) > self._rules.margin]] = 0
