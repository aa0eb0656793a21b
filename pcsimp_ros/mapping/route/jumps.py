"""Finds what is misplaced when SLAM's correction jumps. If nothing clearly is, nothing moves."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors, sparing_resumed
from pcsimp_ros.poses.motion import scaled
from pcsimp_ros.poses.registration import MOST_MATCHED, one_in_each_voxel, overlap, sample_of
from pcsimp_ros.poses.transform import Transform

SLIGHT_JUMP, LARGE_JUMP = 0.15, 1.0
"""Metres. A slight jump is a localiser's noise, and only a large one can move the whole map."""
MOST_SAMPLES = 200
SAME_PLACE = 0.6
"""Two frames from one place share at least this much of their voxels."""


class Cause(Enum):
    """Why the robot's pose jumped, in the words that tell the user of it."""

    DRIFT = "drift along the route, which is spread over the map"
    RELOCALISATION = "a relocalisation, so what was misplaced moves"
    NEITHER = "neither drift nor a relocalisation, so the map stays"


_HANDICAPS = {Cause.DRIFT: 1.0, Cause.RELOCALISATION: 1.002, Cause.NEITHER: 1.02}
"""Drift leaves the start in place, so it is preferred unless it blurs the map by these factors."""


class Explanation(NamedTuple):
    """A cause, and the anchors' corrections that follow from it."""

    cause: Cause
    corrections: Transform


class Glimpse(NamedTuple):
    """Some of a frame's points, with its stamp and the sensor's pose, in local coordinates."""

    xyz: Floats
    stamp: int
    pose: Transform
    voxel: float

    def contradicts(self, earlier: "Glimpse") -> bool:
        """Returns whether the view has changed although the robot seems not to have moved."""
        is_near = self.pose.distance_to(earlier.pose)[0] < LARGE_JUMP
        return bool(is_near and overlap(self.xyz, earlier.xyz, self.voxel) < SAME_PLACE)


class RouteSamples:
    """A few points from frames all along the route. As it grows, ever fewer frames are kept."""

    def __init__(self) -> None:
        self._samples: list[tuple[int, Floats]] = []
        self._stride = 1

    def add(self, xyz: Floats, anchor: int) -> None:
        """Offers the local points of a frame. An anchor gives at most one."""
        if anchor % self._stride == 0 and not (self._samples and self._samples[-1][0] == anchor):
            self._samples.append((anchor, xyz[sample_of(len(xyz), MOST_MATCHED)].copy()))
        if len(self._samples) > MOST_SAMPLES:
            self._samples, self._stride = self._samples[::2], 2 * self._stride

    def placed(self, corrections: Transform) -> Floats:
        """Returns where these corrections put the points."""
        moved = (corrections[anchor].apply(xyz) for anchor, xyz in self._samples)
        return np.concatenate([np.zeros((0, 3)), *moved])


class JumpJudge:
    """Sees on the route's samples how sharp the map would be under each explanation."""

    def __init__(self, anchors: Anchors) -> None:
        self._anchors = anchors
        self.samples = RouteSamples()
        self._agreed = RESUMED + 1
        """The first anchor since the last jump."""
        self._carried_to: Transform | None = None
        """If the robot has been carried since, its pose in the map then. `_agreed` starts there."""

    def note_carry(self, pose: Transform) -> None:
        """Notes that the robot has been moved unknown to its odometry. What came before stays."""
        self._agreed, self._carried_to = len(self._anchors), pose

    def explain(
        self, jump: Transform, slam: Transform, now: Glimpse, earlier: Glimpse | None
    ) -> Explanation:
        """Returns the explanation under which the map agrees best with itself.

        `jump` takes the robot from where `slam` has it in the map to where SLAM now puts it.
        `earlier` is from the same sensor as the frame that has come with the jump.
        """
        choices = [Explanation(Cause.NEITHER, self._anchors.corrections)]
        is_large = (slam @ now.pose).distance_to(jump @ slam @ now.pose)[0] > LARGE_JUMP
        # Unless the frame continues the latest part of the map, that part is not what has moved.
        as_given = (slam.inverse() @ jump @ slam).apply(now.xyz)
        if earlier is None or (
            overlap(now.xyz, earlier.xyz, now.voxel) > overlap(as_given, earlier.xyz, now.voxel)
        ):
            choices += self._moves(jump, is_large=is_large)
        if is_large and self._is_fresh_from_a_carry(jump, slam @ now.pose):
            # Only what was mapped since is misplaced, however sharp it looks.
            choices = choices[-1:] if self._agreed < len(self._anchors) else choices[:1]
        best = min(choices, key=lambda each: self._cost(each, now.voxel))
        self._agreed, self._carried_to = len(self._anchors), None
        return best

    def _is_fresh_from_a_carry(self, jump: Transform, pose: Transform) -> bool:
        """Returns whether the jump is longer than the way from where the robot was put down."""
        carried_to = self._carried_to
        return bool(carried_to and pose.distance_to(jump @ pose) > pose.distance_to(carried_to))

    def _moves(self, jump: Transform, *, is_large: bool) -> Iterator[Explanation]:
        anchors = self._anchors
        poses = anchors.corrections @ anchors.base_poses
        steps = poses[:-1].inverse() @ poses[1:]
        # A radian counts as a metre.
        travel = np.append(0, np.cumsum(np.linalg.norm(steps.translation, axis=1) + steps.angles))

        def explained(cause: Cause, motions: Transform) -> Explanation:
            return Explanation(cause, sparing_resumed(motions @ anchors.corrections, anchors))

        for start in sorted({RESUMED + 1, self._agreed} - {len(anchors)}):
            if travel[-1] > travel[start]:
                shares = np.clip((travel - travel[start]) / (travel[-1] - travel[start]), 0, 1)
                # The frame of the odometry may have crept, or each step may have erred a little.
                yield explained(Cause.DRIFT, scaled(jump, shares))
                yield explained(Cause.DRIFT, _bent(poses, jump, shares))
            if is_large or start == self._agreed:
                is_moved = np.arange(len(anchors)) >= start
                choices = Transform.joined([Transform.identity(), jump])
                yield explained(Cause.RELOCALISATION, choices[is_moved.astype(int)])

    def _cost(self, explanation: Explanation, voxel: float) -> float:
        """Counts the voxels that the samples fill. Fewer is sharper."""
        # The count is made as the last anchor sees it, so that a rigid motion cannot change it.
        seen = explanation.corrections[-1].inverse() @ explanation.corrections
        filled = len(one_in_each_voxel(self.samples.placed(seen), voxel))
        return (filled + 1) * _HANDICAPS[explanation.cause]


def _bent(poses: Transform, jump: Transform, shares: Floats) -> Transform:
    """Turns each step by its share of the jump's turn, and then spreads the gap that is left."""
    turns = scaled(Transform(jump.rotation, np.zeros((1, 3))), shares).rotation
    steps = np.diff(poses.translation, axis=0, prepend=np.zeros((1, 3)))
    positions = np.cumsum((turns @ steps[..., None])[..., 0], axis=0)
    positions += shares[:, None] * ((jump @ poses[-1]).translation - positions[-1])
    return Transform(turns @ poses.rotation, positions) @ poses.inverse()
