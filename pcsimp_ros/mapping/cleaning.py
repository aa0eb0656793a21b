"""Finds the stored points that other frames see through: traffic, dust and stray returns.

Each frame is drawn as a range image, and votes on the stored points around it. New points are also
put to the images of earlier frames, or a car that crosses known ground would stay for ever. A point
is hidden while its score is high, so it comes back if later frames see it again.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.kernels import RangeImage
from pcsimp_ros.mapping.point_store import BLOCK, PointStore, StoredPoints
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
    thin_object: float = 0.1
    """Where pixels are wider than this, a pole may slip between the rays, and a vote counts less."""
    plane_tolerance: float = 0.03
    """A planar scanner says nothing of a point that lies farther from its plane."""
    seen_weight: float = 0.5
    """Seeing a point takes back this share of a vote against it."""
    no_return_weight: float = 0.25
    """A parked sensor that no longer gets any return from a point casts this share of a vote."""
    lowest_score: float = -8.0
    highest_score: float = 8.0
    """Scores are bounded, so that a van which has stood for hours is forgotten once it leaves."""
    farthest_row: int = 12
    """The rays above and below a point are sought this many rows away."""


RULES = VoteRules()
GONE = 2.0
"""A point is hidden from this score on."""

VIEW_PERIOD = 9 * SECOND // 100
"""A faster sensor votes with only some of its frames."""
VOTES_A_SECOND = 4_000_000
MOST_VOTES = 1_000_000
FEWEST_VOTES = 8 * BLOCK
"""These bound the cost of a frame. If more points are in reach, frames take turns with them."""
REMEMBERED_VIEWS = 12
WIDEST_PIXEL = 0.6
"""Metres. Where pixels are wider, a view's votes count for too little to be worth casting."""

PIXEL_SHARE = 0.75
"""Pixels are a little smaller than the rays' spacing, so that few rays share one."""
PIXEL_LIMITS = math.radians(0.2), math.radians(3)
COARSE_CELL = math.radians(4)
"""The rays' spacing is found by counting them in cells of this size."""
PLANAR_HEIGHT = 1e-3
"""A frame is planar if no point's sine of elevation exceeds this."""
FEWEST_POINTS = 30
RECOUNT_CHANGE = 0.3
"""The spacing is measured again when the number of points has changed by this share."""
AGREEMENT_MEMORY = 0.9
_GOLDEN_SECTION = 0.618034


class Pattern(NamedTuple):
    """How a sensor spreads its rays."""

    pixel: float
    is_planar: bool
    points: int
    """The size of the frame in which this was measured."""

    @classmethod
    def of(cls, local: Floats) -> "Pattern":
        """Measures a frame whose points are in the sensor's own frame."""
        azimuths = np.arctan2(local[:, 1], local[:, 0])
        sines = local[:, 2] / np.maximum(np.linalg.norm(local, axis=1), PLANAR_HEIGHT)
        is_planar = bool(np.abs(sines).max() <= PLANAR_HEIGHT)
        if is_planar:
            spacing = float(np.median(np.diff(np.sort(azimuths))))
        else:
            rows, columns = (np.floor(a / COARSE_CELL) for a in (np.arcsin(sines), azimuths))
            counts = np.unique(rows + 1j * columns, return_counts=True)[1]
            spacing = COARSE_CELL / math.sqrt(float(np.median(counts)))
        return cls(float(np.clip(PIXEL_SHARE * spacing, *PIXEL_LIMITS)), is_planar, len(local))

    def suits(self, points: int) -> bool:
        """Returns whether a frame of this size can be taken to have the same pattern."""
        return abs(points - self.points) <= RECOUNT_CHANGE * self.points


class _View(NamedTuple):
    image: RangeImage
    sensor_pose: Transform
    keyframe: int


def is_gone(points: StoredPoints) -> Bools:
    """Returns which points have been seen through often enough to be left out of the map."""
    return points.scores >= GONE


class Cleaner:
    """Scores the points of one store."""

    def __init__(self, store: PointStore) -> None:
        self._store = store
        self._views: deque[_View] = deque()
        self._view_count = 0
        self._last_stamp: int | None = None
        self._seen = self._seen_through = 0.0

    @property
    def agreement(self) -> float:
        """Of the stored points that recent frames could judge, the share that they saw again."""
        judged = self._seen + self._seen_through
        return self._seen / judged if judged else 1.0

    def vote(
        self,
        xyz: Floats,
        sensor_pose: Transform,
        pattern: Pattern,
        keyframe: int,
        stamp: int,
        threads: int,
    ) -> "_View":
        """Has a placed frame vote on the stored points, and returns it for `remember`."""
        sensor_from_map = sensor_pose.inverse().matrices
        image = RangeImage(xyz, sensor_from_map, pattern.pixel, pattern.is_planar)
        spans = self._store.spans_near(sensor_pose.translation[0], WIDEST_PIXEL / pattern.pixel)
        elapsed = (
            SECOND if self._last_stamp is None or stamp == 0 else abs(stamp - self._last_stamp)
        )
        self._last_stamp = stamp
        allowed = min(max(VOTES_A_SECOND * elapsed // SECOND, FEWEST_VOTES), MOST_VOTES)
        spans = self._turn_among(spans, allowed // BLOCK)
        seen, seen_through = image.vote(
            self._store.points, spans, sensor_from_map, keyframe, RULES, threads
        )
        self._seen = AGREEMENT_MEMORY * self._seen + seen
        self._seen_through = AGREEMENT_MEMORY * self._seen_through + seen_through
        return _View(image, sensor_pose, keyframe)

    def _turn_among(self, spans: Ints, allowed: int) -> Ints:
        """Returns an even choice of the blocks, and another one for the next view."""
        if len(spans) <= allowed:
            return spans
        phases = (spans[:, 0] // BLOCK + self._view_count) * _GOLDEN_SECTION % 1
        return spans[phases < allowed / len(spans)]

    def judge_newest(self, count: int, threads: int) -> None:
        """Has the remembered views vote on this many of the last rows."""
        points = self._store.points
        starts = np.arange(self._store.size - count, self._store.size, BLOCK)
        spans = np.stack([starts, np.minimum(starts + BLOCK, self._store.size)], axis=1)
        for view in self._views if count else ():
            sensor_from_map = view.sensor_pose.inverse().matrices
            view.image.vote(points, spans, sensor_from_map, view.keyframe, RULES, threads)

    def remember(self, view: "_View") -> None:
        """Keeps a view. The older the views are, the fewer of them stay."""
        self._view_count += 1
        self._views.append(view)
        if len(self._views) > REMEMBERED_VIEWS:
            # As in counting in binary, a view survives each step to an older place half the time.
            carries = (self._view_count & -self._view_count).bit_length() - 1
            del self._views[max(REMEMBERED_VIEWS - 2 * (carries + 2), 0)]

    def follow(self, motions: Transform) -> None:
        """Takes back the votes that a correction of the route is about to make wrong."""
        points = self._store.points
        rows = np.flatnonzero(points.scores > 0)
        xyz = points.xyz[rows]
        parting = motions.apply(xyz, points.keyframes[rows]) - motions.apply(
            xyz, points.witnesses[rows]
        )
        points.scores[rows[np.linalg.norm(parting, axis=1) > RULES.margin]] = 0
        self._views = deque(
            view._replace(sensor_pose=motions[view.keyframe] @ view.sensor_pose)
            for view in self._views
        )

    def forget_views(self) -> None:
        """Drops the remembered views."""
        self._views.clear()
