"""One link of the tf tree: its recent poses, and when they may be interpolated."""

import math
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.poses.transform import STILL, Pose, Transform, interpolate, level_of, step_between

REWIND = SECOND
"""A stamp this far before the last one is a stray, or means that time has started again."""
SAMPLES_TO_REWIND = 3
"""Time has started again once this many stamps in a row are that early."""
SAME_INSTANT = SECOND // 200
"""A pose stamped this near a cloud was published for that cloud."""
SHORT_PAUSE = 3 * SECOND // 10
"""A link may always pause for this long. It is also the time that a late or wild pose gets."""
OUTAGE_INTERVALS = 5
LONGEST_INTERPOLATION = 2 * SECOND
"""A longer pause is an outage if it exceeds so many of the link's usual intervals, or this time."""
JUMP = 1.0
ACCELERATION = 20.0
"""A step is a jump if it exceeds by JUMP what the step before and this acceleration explain."""
NEAR_ORIGIN = 0.3
"""Odometry that jumps to within such a step of its origin has started again."""
ROUNDING = 1e-4
"""A planar link's height and tilt change by no more than this."""
RECENT_SAMPLES = 10

_ORIGIN: Pose = (0, 0, 0, 0, 0, 0, 1)
_stamp_of = attrgetter("stamp")


class NoPoseError(Exception):
    """A pose is not known. `final` is true if waiting for more poses cannot help."""

    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


class Source(Enum):
    """Where a link's poses come from."""

    TF = auto()
    TF_STATIC = auto()
    NAMED_TOPIC = auto()
    FOUND_TOPIC = auto()
    """An odometry topic that the user did not name."""
    FILE = auto()


class Query(NamedTuple):
    """The times for which poses are wanted."""

    stamps: Ints
    revision: int | None = None
    """The buffer's revision when the cloud came, which decides what "the latest pose" is."""
    last_chance: bool = False
    """Whether the caller will not wait for further poses."""


LATEST = Query(np.zeros(1, int), last_chance=True)
"""Asks for the newest pose that there is now. As in tf2, a stamp of zero means that."""


@dataclass(slots=True)
class Sample:
    """One pose of a link, with its stamp and the buffer's revision when it came."""

    stamp: int
    pose: Pose
    revision: int
    step: float = 0.0
    """The size of the step that led here."""
    last_jump: int = 0
    last_restart: int = 0
    """The stamps of the latest jump and restart up to this sample, or 0."""


class Link:
    """The poses of a child frame in its parent frame, from one source."""

    def __init__(self, parent: str, child: str, source: Source, topic: str = "") -> None:
        self.parent = parent
        self.child = child
        self.source = source
        self.topic = topic
        self.samples: list[Sample] = []
        self.timeless = True
        """Whether the link is static or has only been stamped 0, and so holds at any time."""
        self.varies = False
        self.planar_until = math.inf
        """The stamp at which the child's height or tilt first changed."""
        self.in_doubt = False
        """Whether a sensor's time jumped back, and the link has not been heard since."""
        self._first_pose: Pose | None = None
        self._set_aside: list[Sample] = []
        self._samples_since_rewind = 0

    def __str__(self) -> str:
        return f"the transform from {self.parent!r} to {self.child!r}"

    def add(self, sample: Sample) -> None:
        """Records a pose. Samples may come out of order."""
        self.in_doubt = False
        if self.source is Source.TF_STATIC:
            self.samples = [sample]
            return
        first = self._first_pose = self._first_pose or sample.pose
        self.varies |= sample.pose != first
        is_planar = self.planar_until == math.inf
        if is_planar and math.dist(level_of(sample.pose), level_of(first)) > ROUNDING:
            self.planar_until = sample.stamp
        if self.timeless and sample.stamp == 0:
            if not self.samples or sample.pose != self.samples[-1].pose:
                self.samples.append(sample)
            return
        if self.timeless:
            self.timeless = False
            del self.samples[:-1]
        self._follow_rewind(sample.stamp)
        self._drop_wild_poses(sample)
        self._insert(sample)

    def forget(self, before: int, most: int) -> None:
        """Drops the poses that nothing from this stamp on needs, and all but the `most` latest."""
        old = bisect_left(self.samples, before, key=_stamp_of) - RECENT_SAMPLES
        del self.samples[: max(old, len(self.samples) - most, 0)]

    def _follow_rewind(self, stamp: int) -> None:
        """Sets later samples aside when time jumps back, and restores them if it was a stray."""
        if self._set_aside and stamp >= self._set_aside[-1].stamp - REWIND:
            if self._samples_since_rewind < SAMPLES_TO_REWIND:
                last_regular = max(sample.revision for sample in self._set_aside)
                regular = [sample for sample in self.samples if sample.revision < last_regular]
                self.samples = regular + self._set_aside
            self._set_aside = []
        if self.samples and stamp < self.samples[-1].stamp - REWIND:
            place = bisect_left(self.samples, stamp, key=_stamp_of)
            self._set_aside = self.samples[place:]
            del self.samples[place:]
            self._samples_since_rewind = 0
        self._samples_since_rewind += 1

    def _drop_wild_poses(self, sample: Sample) -> None:
        """Deletes the poses since a jump, if this one takes the jump back."""
        if not self._has_just_jumped():
            return
        jump = bisect_left(self.samples, self.samples[-1].last_jump, key=_stamp_of)
        from_before = step_between(self.samples[jump - 1].pose, sample.pose)
        if jump > 0 and from_before < step_between(self.samples[-1].pose, sample.pose):
            del self.samples[jump:]

    def _has_just_jumped(self) -> bool:
        last = self.samples[-1] if self.samples else None
        return bool(last and last.last_jump and last.stamp - last.last_jump < SHORT_PAUSE)

    def _insert(self, sample: Sample) -> None:
        samples = self.samples
        place = bisect_left(samples, sample.stamp, key=_stamp_of)
        is_repeat = place < len(samples) and samples[place].stamp == sample.stamp
        samples[place : place + is_repeat] = [sample]
        for index in range(max(place, 1), len(samples)):
            before, after = samples[index - 1], samples[index]
            after.step = step_between(before.pose, after.pose)
            after.last_jump, after.last_restart = before.last_jump, before.last_restart
            if index > 1 and after.step > JUMP and self.source is not Source.FILE:
                self._note_jump(index)

    def _note_jump(self, index: int) -> None:
        """Marks the sample if the step to it is more than motion can explain."""
        earlier, before, after = self.samples[index - 2 : index + 1]
        interval = after.stamp - before.stamp
        usual = before.step * max(interval / (before.stamp - earlier.stamp), 1)
        is_jump = after.step > JUMP + usual + ACCELERATION * (interval / SECOND) ** 2 / 2
        if is_jump:
            after.last_jump = after.stamp
        # Any step is possible in an outage, but one that ends on the origin may be a restart.
        if (is_jump or self._is_outage(index)) and step_between(_ORIGIN, after.pose) < NEAR_ORIGIN:
            after.last_restart = after.stamp

    def latest(self, revision: int | None) -> Sample | None:
        """Returns the newest sample that had come by that revision of the buffer."""
        known = (s for s in reversed(self.samples) if revision is None or s.revision <= revision)
        return next(known, None)

    def last_restart(self, stamp: int, frame_interval: float) -> int:
        """Returns when this odometry last started again, as of this stamp, or 0.

        Unless the poses come faster than the frames, a long step is just a step.
        """
        restart = self.samples[max(self._index_at(stamp), 0)].last_restart
        is_faster = restart and 2 * self._usual_interval(self._index_at(restart)) <= frame_interval
        return restart if is_faster else 0

    def held(self, query: Query, now: int) -> Transform:
        """Returns a correction, which holds until the next one. Other links have reached `now`."""
        if self.timeless:
            return self.at(query)
        stamp = int(query.stamps.min())
        index = self._index_at(stamp + SAME_INSTANT)
        may_be_late = self.samples[-1].stamp < stamp and now < stamp + SHORT_PAUSE
        if index < 0 or ((may_be_late or self.in_doubt) and not query.last_chance):
            raise self._missing(query)
        return _transform_of(self.samples[index].pose)

    def at(self, query: Query) -> Transform:
        """Returns T_parent_child at the query's times, or raises NoPoseError."""
        if self.timeless:
            return _transform_of((self.latest(query.revision) or self.samples[0]).pose)
        first, last = int(query.stamps.min()), int(query.stamps.max())
        is_unsure = self._has_just_jumped() and last >= self.samples[-1].last_jump - SHORT_PAUSE
        if (self.in_doubt or is_unsure) and not query.last_chance:
            raise NoPoseError(f"{self} has just jumped, in place or in time")
        begin, end = self._index_at(first), bisect_left(self.samples, last, key=_stamp_of)
        try:
            if begin < 0 or end == len(self.samples):
                raise self._missing(query)
            self._check_continuous(begin, end)
        except NoPoseError as error:
            own = bisect_left(self.samples, first - SAME_INSTANT, key=_stamp_of)
            has_own = own < len(self.samples) and self.samples[own].stamp <= last + SAME_INSTANT
            if not (has_own and (error.final or query.last_chance)):
                raise
            # Where the poses end within a sweep, the motion goes on to the sweep's end.
            begin, end = self._run_around(own, first, last) if first < last else (own, own)
        if begin == end:
            return _transform_of(self.samples[begin].pose)
        samples = self.samples[begin : end + 1]
        times = np.array([sample.stamp - first for sample in samples])
        poses = np.array([sample.pose for sample in samples])
        return Transform.from_poses(interpolate(times, poses, query.stamps - first))

    def _index_at(self, stamp: int) -> int:
        return bisect_right(self.samples, stamp, key=_stamp_of) - 1

    def _missing(self, query: Query) -> NoPoseError:
        """Says how the query lies outside the samples, and what would bring the clocks together."""
        first, last = int(query.stamps.min()), int(query.stamps.max())
        early, late = self.samples[0].stamp - first, last - self.samples[-1].stamp
        at_arrival = self.latest(query.revision) or self.samples[0]
        hint = ""
        if abs(at_arrival.stamp - first) > LONGEST_INTERPOLATION:
            offset = (at_arrival.stamp - first) / SECOND
            hint = f"; if the sensor has its own clock, add about {offset:.2f} to time_offset"
        if early <= 0:
            return NoPoseError(f"{self} ends {late / SECOND:.3f} s before the frame{hint}")
        is_settled = not self._set_aside or self._samples_since_rewind >= SAMPLES_TO_REWIND
        reason = f"{self} starts {early / SECOND:.3f} s after the frame{hint}"
        return NoPoseError(reason, final=is_settled and not self.in_doubt)

    def _check_continuous(self, begin: int, end: int) -> None:
        for index in range(begin + 1, end + 1):
            before, after = self.samples[index - 1], self.samples[index]
            if after.last_jump == after.stamp:
                raise NoPoseError(f"{self} jumps at the time of the frame", final=True)
            if after.step > STILL and self._is_outage(index):
                pause = (after.stamp - before.stamp) / SECOND
                reason = f"{self} has an outage of {pause:.1f} s around the frame"
                raise NoPoseError(reason, final=True)

    def _is_outage(self, index: int) -> bool:
        pause = self.samples[index].stamp - self.samples[index - 1].stamp
        if pause <= SHORT_PAUSE:
            return False
        return pause > min(OUTAGE_INTERVALS * self._usual_interval(index), LONGEST_INTERPOLATION)

    def _usual_interval(self, index: int) -> float:
        """Returns the usual time between the samples before this one."""
        stamps = [sample.stamp for sample in self.samples[max(index - RECENT_SAMPLES, 0) : index]]
        return float(np.median(np.diff(stamps))) if len(stamps) > 1 else math.inf

    def _run_around(self, index: int, first: int, last: int) -> tuple[int, int]:
        """Returns the first and last sample of the unbroken run that reaches into a sweep."""
        begin = end = index
        with suppress(NoPoseError):
            while end + 1 < len(self.samples) and (end == index or self.samples[end].stamp < last):
                self._check_continuous(end, end + 1)
                end += 1
        with suppress(NoPoseError):
            while begin > 0 and (begin == end or self.samples[begin].stamp > first):
                self._check_continuous(begin - 1, begin)
                begin -= 1
        return begin, end


@lru_cache
def _transform_of(pose: Pose) -> Transform:
    """A static link's is asked for several times a frame."""
    return Transform.from_poses(np.array([pose]) + 0.0)  # The cache cannot tell -0.0 from 0.0.
