"""One link of the tf tree: its recent poses, and when they may be interpolated."""

import math
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.poses.names import is_world_name
from pcsimp_ros.poses.transform import Pose, Transform, difference, interpolate

HISTORY = 120 * SECOND
MOST_SAMPLES = 20_000
REWIND = SECOND
"""A stamp this far before the last one is a stray, or means that time has started again."""
SAMPLES_TO_REWIND = 3
"""Time has started again once this many stamps in a row are that early."""
SAME_INSTANT = SECOND // 200
"""A pose stamped this near a cloud was published for that cloud."""

SHORTEST_OUTAGE = 3 * SECOND // 10
OUTAGE_INTERVALS = 5
LONGEST_INTERPOLATION = 2 * SECOND
"""A pause is an outage if it exceeds both limits above, or this one."""
STILL_DISTANCE = 0.02
STILL_ANGLE = math.radians(0.25)
"""Two poses this close, in metres and radians, show that nothing has moved."""

JUMP_DISTANCE = 0.15
JUMP_ANGLE = math.radians(8)
"""A step is a jump if it exceeds what the recent speed explains by this much."""
ACCELERATION = 20.0
"""No robot speeds up faster than this, in metres or radians a second squared."""
FIRST_SPEED = 60.0
"""The speed allowed, in metres or radians a second, until the link has shown its own."""
STAMP_JITTER = 0.05
"""Seconds by which a stamp may misstate the time between two poses."""
RECENT_SAMPLES = 10
LONGEST_WILD_SPELL = SECOND // 2
"""Poses are wild if the link jumps away and comes back within this time."""
RESTART_DISTANCE, RESTART_ANGLE = 0.25, math.radians(3)
"""Odometry that comes back this near its origin after an outage has started again."""

_ORIGIN: Pose = (0, 0, 0, 0, 0, 0, 1)
_stamp_of = attrgetter("stamp")


class NoPoseError(Exception):
    """A pose is not known. `final` is true if waiting for more poses cannot help."""

    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final
        self.link: Link | None = None
        """The link that must get another pose before it is worth asking again."""


class Source(IntEnum):
    """Where a link's poses come from. Of two sources for one link, the lower is used."""

    POSE_TOPIC = 0
    TF_STATIC = 1
    TF = 2
    FOUND_TOPIC = 3
    """An odometry topic that the user did not name."""


class Query(NamedTuple):
    """The times for which poses are wanted."""

    stamps: Ints
    revision: int | None = None
    """The buffer's revision when the cloud came, which decides what "the latest pose" is."""
    last_chance: bool = False
    """Whether the caller will not wait for further poses."""


@dataclass(slots=True)
class Sample:
    """One pose of a link, with its stamp and the buffer's revision when it came."""

    stamp: int
    pose: Pose
    revision: int
    last_jump: int | None = None
    """The stamp of the latest sample, up to this one, that was reached by a jump."""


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
        self.revision = 0
        """The buffer's revision when the link last got a pose."""
        self.varies = False
        self.travel = 0.0
        """How far the child has been from its first position."""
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
        self.revision = sample.revision
        if self.source is Source.TF_STATIC:
            self.samples = [sample]
            return
        self._first_pose = self._first_pose or sample.pose
        self.varies |= sample.pose != self._first_pose
        self.travel = max(self.travel, math.dist(sample.pose[:3], self._first_pose[:3]))
        if self.timeless and sample.stamp == 0:
            if not self.samples or sample.pose != self.samples[-1].pose:
                self.samples.append(sample)
        else:
            if self.timeless:
                self.timeless = False
                del self.samples[:-1]
            self._follow_rewind(sample.stamp)
            self._insert(sample)
        self._forget_old_samples()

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

    def _insert(self, sample: Sample) -> None:
        samples = self.samples
        place = bisect_left(samples, sample.stamp, key=_stamp_of)
        if place < len(samples) and samples[place].stamp == sample.stamp:
            samples[place] = sample
        else:
            samples.insert(place, sample)
        for index in range(max(place, 1), len(samples)):
            if self._is_jump(index):
                samples[index].last_jump = samples[index].stamp
            else:
                samples[index].last_jump = samples[index - 1].last_jump

    def _forget_old_samples(self) -> None:
        if len(self.samples) > RECENT_SAMPLES:
            # Ages are not counted from the newest stamp, which may be wild.
            oldest_wanted = self.samples[-RECENT_SAMPLES].stamp - HISTORY
            old = bisect_left(self.samples, oldest_wanted, key=_stamp_of) - 1
            del self.samples[: max(old, len(self.samples) - MOST_SAMPLES, 0)]

    def _is_jump(self, index: int) -> bool:
        """Returns whether the step to this sample is more than motion can explain."""
        before, after = self.samples[index - 1], self.samples[index]
        distance, angle = difference(before.pose, after.pose)
        if distance <= JUMP_DISTANCE and angle <= JUMP_ANGLE:
            return False
        # Any step is possible in a long pause, but one that ends on the origin is a restart.
        from_origin, turn_from_origin = difference(_ORIGIN, after.pose)
        is_at_origin = from_origin <= RESTART_DISTANCE and turn_from_origin <= RESTART_ANGLE
        if is_at_origin and index > 1 and self._is_outage(index):
            return True
        speed = turn_rate = FIRST_SPEED
        if index > 1:
            earlier = self.samples[max(index - 1 - RECENT_SAMPLES, 0)]
            recent_distance, recent_angle = difference(earlier.pose, before.pose)
            recent_seconds = (before.stamp - earlier.stamp) / SECOND
            speed = recent_distance / recent_seconds
            turn_rate = recent_angle / recent_seconds
            # A link that turns fast, such as a spinning mount, laps itself over many samples.
            last_seconds = (before.stamp - self.samples[index - 2].stamp) / SECOND
            last_angle = difference(self.samples[index - 2].pose, before.pose)[1]
            if before.last_jump != before.stamp:
                turn_rate = max(turn_rate, last_angle / last_seconds)
        seconds = (after.stamp - before.stamp) / SECOND
        from_acceleration = ACCELERATION * seconds**2 / 2
        seconds += STAMP_JITTER
        return (
            distance > JUMP_DISTANCE + speed * seconds + from_acceleration
            or angle > JUMP_ANGLE + turn_rate * seconds + from_acceleration
        )

    def latest(self, revision: int | None) -> Sample | None:
        """Returns the newest sample that had come by that revision of the buffer."""
        known = (s for s in reversed(self.samples) if revision is None or s.revision <= revision)
        return next(known, None)

    def jumps_between(self, since: int, until: int) -> bool:
        """Returns whether the link jumped after the first stamp, and by the second."""
        sample = self.samples[max(bisect_right(self.samples, until, key=_stamp_of) - 1, 0)]
        return sample.last_jump is not None and since < sample.last_jump <= until

    def at(self, query: Query) -> Transform:
        """Returns T_parent_child at the query's times, or raises NoPoseError."""
        if self.timeless:
            return _held(self.latest(query.revision) or self.samples[0])
        if self.in_doubt and not query.last_chance:
            raise NoPoseError(f"{self} has not come since time jumped back")
        first, last = int(query.stamps.min()), int(query.stamps.max())
        begin = bisect_right(self.samples, first, key=_stamp_of) - 1
        end = bisect_left(self.samples, last, key=_stamp_of)
        try:
            self._check_covered(begin, end, first, last)
            self._check_continuous(begin, end)
        except NoPoseError as error:
            if not (error.final or query.last_chance):
                raise
            begin = end = self._single_sample(begin, end, first, last, error)
            if first < last and not self._is_correction:
                # Where the poses end within a sweep, the motion goes on to the sweep's end.
                begin, end = self._run_around(begin, first, last)
        self._check_not_wild(begin, last_chance=query.last_chance)
        if begin == end:
            return _held(self.samples[begin])
        samples = self.samples[begin : end + 1]
        times = np.array([sample.stamp - first for sample in samples])
        poses = np.array([sample.pose for sample in samples])
        return Transform.from_poses(interpolate(times, poses, query.stamps - first))

    def _check_covered(self, begin: int, end: int, first: int, last: int) -> None:
        early = self.samples[0].stamp - first
        late = last - self.samples[-1].stamp
        hint = "; stamp the sensor and tf by one clock" if max(early, late) > HISTORY else ""
        if begin < 0:
            reason = f"{self} starts {early / SECOND:.3f} s after the frame{hint}"
            raise NoPoseError(reason, final=self._samples_are_settled())
        if end == len(self.samples):
            raise NoPoseError(f"{self} ends {late / SECOND:.3f} s before the frame{hint}")

    def _samples_are_settled(self) -> bool:
        return not self._set_aside or self._samples_since_rewind >= SAMPLES_TO_REWIND

    def _check_continuous(self, begin: int, end: int) -> None:
        for index in range(begin + 1, end + 1):
            before, after = self.samples[index - 1], self.samples[index]
            if after.last_jump == after.stamp:
                raise NoPoseError(f"{self} jumps at the time of the frame", final=True)
            if self._is_outage(index):
                pause = after.stamp - before.stamp
                distance, angle = difference(before.pose, after.pose)
                if distance > STILL_DISTANCE or angle > STILL_ANGLE:
                    reason = f"{self} has an outage of {pause / SECOND:.1f} s around the frame"
                    raise NoPoseError(reason, final=True)

    def _is_outage(self, index: int) -> bool:
        pause = self.samples[index].stamp - self.samples[index - 1].stamp
        return pause > SHORTEST_OUTAGE and pause > self._longest_pause(index)

    def _longest_pause(self, index: int) -> float:
        """Returns the longest pause before this sample that is no outage, given the link's rate."""
        recent = self.samples[max(index - RECENT_SAMPLES, 0) : index]
        if len(recent) < 2:
            return LONGEST_INTERPOLATION
        usual = float(np.median(np.diff([sample.stamp for sample in recent])))
        return min(OUTAGE_INTERVALS * usual, LONGEST_INTERPOLATION)

    def _single_sample(self, begin: int, end: int, first: int, last: int, why: NoPoseError) -> int:
        """Returns the one sample that holds for a cloud whose poses cannot be interpolated."""
        for index in range(max(begin, 0), min(end + 1, len(self.samples))):
            if first - SAME_INSTANT <= self.samples[index].stamp <= last + SAME_INSTANT:
                return index
        # A correction, such as the one from map to odom, holds until the next one replaces it.
        if self._is_correction and begin >= 0 and end < len(self.samples):
            return begin
        raise why

    @property
    def _is_correction(self) -> bool:
        return is_world_name(self.parent) and is_world_name(self.child)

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

    def _check_not_wild(self, index: int, *, last_chance: bool) -> None:
        """Refuses a sample that follows a jump which the link soon takes back."""
        sample = self.samples[index]
        if sample.last_jump is None or sample.stamp - sample.last_jump > LONGEST_WILD_SPELL:
            return
        jump = bisect_left(self.samples, sample.last_jump, key=_stamp_of)
        if jump == 0 or self._jumps_back(jump):
            return
        for later in range(index + 1, len(self.samples)):
            if self.samples[later].last_jump != sample.last_jump:
                if self._jumps_back(later):
                    raise NoPoseError(f"{self} has a wild pose at the frame's time", final=True)
                return
            if self.samples[later].stamp - sample.last_jump > LONGEST_WILD_SPELL:
                return
        if not last_chance:
            raise NoPoseError(f"{self} has just jumped")

    def _jumps_back(self, index: int) -> bool:
        """Returns whether the jump to this sample undoes the jump before it."""
        earlier_jump = self.samples[index - 1].last_jump
        if (
            earlier_jump is None
            or self.samples[index - 1].stamp - earlier_jump > LONGEST_WILD_SPELL
        ):
            return False
        start = max(bisect_left(self.samples, earlier_jump, key=_stamp_of) - 1, 0)
        pose = self.samples[index].pose
        from_start = sum(difference(self.samples[start].pose, pose))
        return from_start < sum(difference(self.samples[index - 1].pose, pose))


def _held(sample: Sample) -> Transform:
    return Transform.from_poses(np.array([sample.pose]))
