"""How each keyframe should move when SLAM corrects the route."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.mapping.keyframes import RESUMED, Keyframes
from pcsimp_ros.poses.motion import blend, scaled
from pcsimp_ros.poses.registration import one_in_each_voxel
from pcsimp_ros.poses.trajectory import Trajectory
from pcsimp_ros.poses.transform import Transform

MOST_SAMPLES = 200
SAMPLE_POINTS = 1500
"""Explanations are weighed on at most this many frames, each cut down to this many points."""
DRIFT_ALLOWANCE = 1.002
"""Drift is preferred unless it blurs the map by this factor, since it leaves the start in place."""
LONGEST_GAP = 2 * SECOND
"""A pose of a trajectory is used only if a frame was placed this near to its time."""
NEAR_AN_END = SECOND // 10


class Cause(Enum):
    """Why the robot's pose jumped, in the words that tell the user of it."""

    DRIFT = "drift along the route, which is spread over the map"
    RELOCALISATION = "a relocalisation, so the whole map moves"
    NEITHER = "neither drift nor a relocalisation, so the map stays"


class Explanation(NamedTuple):
    """A cause, and the motion of each keyframe that follows from it."""

    cause: Cause
    motions: Transform


class RouteSamples:
    """A few points from frames all along the route, on which to see how sharp the map would be."""

    def __init__(self) -> None:
        self._points: list[Floats] = []
        self._keyframes: list[int] = []
        self._stride = 1
        self._offered = 0

    def add(self, xyz: Floats, keyframe: int) -> None:
        """Offers a placed frame. As the route grows, ever fewer are kept."""
        if keyframe in self._keyframes[-1:]:
            return
        self._offered += 1
        if self._offered % self._stride == 0:
            self._points.append(_sample(xyz))
            self._keyframes.append(keyframe)
        if len(self._points) > MOST_SAMPLES:
            self._points, self._keyframes = self._points[::2], self._keyframes[::2]
            self._stride *= 2

    def move(self, motions: Transform) -> None:
        """Moves the samples with their keyframes."""
        self._points = self._moved(motions)

    def renumber(self, keyframes: Ints) -> None:
        """Replaces each keyframe's number with the entry at that place."""
        self._keyframes = keyframes[self._keyframes].tolist()

    def _moved(self, motions: Transform) -> list[Floats]:
        pairs = zip(self._points, self._keyframes, strict=True)
        return [motions[keyframe].apply(points) for points, keyframe in pairs]

    def blur(self, motions: Transform, voxel: float, frame: Floats | None = None) -> int:
        """Counts the voxels that the moved samples, and a further frame, fill. Fewer is sharper."""
        further = np.zeros((0, 3)) if frame is None else _sample(frame)
        # The count is made as the latest keyframe sees it, so that a rigid motion cannot change it.
        back = motions[-1].inverse()
        points = np.concatenate([*self._moved(back @ motions), back.apply(further)])
        return len(one_in_each_voxel(points, voxel))


def _sample(xyz: Floats) -> Floats:
    return xyz[:: len(xyz) // SAMPLE_POINTS | 1].copy()


def explain_jump(
    jump: Transform,
    keyframes: Keyframes,
    since: int,
    samples: RouteSamples,
    frame: Floats,
    voxel: float,
) -> Explanation:
    """Returns the explanation under which the map agrees best with itself.

    `jump` takes the robot from where the map has it to where SLAM now puts it, and `frame` is
    placed at the latter. `since` is the keyframe at which the two last agreed.
    """

    def cost(explanation: Explanation) -> float:
        blur = samples.blur(explanation.motions, voxel, frame)
        return blur if explanation.cause is Cause.DRIFT else blur * DRIFT_ALLOWANCE

    return min(_explanations(jump, keyframes, since), key=cost)


def _explanations(jump: Transform, keyframes: Keyframes, since: int) -> Iterator[Explanation]:
    count, poses, travel = len(keyframes), keyframes.poses, keyframes.travel
    yield Explanation(Cause.RELOCALISATION, _sparing_resumed(jump[np.zeros(count, int)]))
    yield Explanation(Cause.NEITHER, Transform.identity(count))
    for start in sorted({0.0, float(travel[since])}):
        if travel[-1] <= start:
            continue
        shares = np.clip((travel - start) / (travel[-1] - start), 0, 1)
        # The frame of the odometry may have crept steadily, as a whole.
        yield Explanation(Cause.DRIFT, scaled(jump, shares))
        # Or each step may have erred a little, in its own place.
        yield Explanation(Cause.DRIFT, _bent(poses, jump, shares))


def _bent(poses: Transform, jump: Transform, shares: Floats) -> Transform:
    """Turns each step by its share of the jump's turn, and then spreads the gap that is left."""
    turns = scaled(Transform(jump.rotation, np.zeros((1, 3))), shares).rotation
    steps = np.diff(poses.translation, axis=0, prepend=poses.translation[:1])
    steps[: RESUMED + 2] = 0
    positions = poses.translation[RESUMED + 1] + np.cumsum(
        (turns @ steps[..., None])[..., 0], axis=0
    )
    positions += shares[:, None] * ((jump @ poses[-1]).translation - positions[-1])
    return _sparing_resumed(Transform(turns @ poses.rotation, positions) @ poses.inverse())


def _sparing_resumed(motions: Transform) -> Transform:
    """A saved map is in the right place already."""
    return Transform.joined([Transform.identity(), motions[RESUMED + 1 :]])


def motions_along(
    trajectory: Trajectory, keyframes: Keyframes, mount: Transform
) -> Transform | None:
    """Returns the motions that put the keyframes on a trajectory, or None if it covers none.

    The trajectory gives the poses of the base, and `mount` is T_base_sensor. Between two of its
    poses, the route keeps the shape that it has.
    """
    if trajectory.stamps is None or len(keyframes) <= RESUMED + 1:
        return None
    # The sensor was at each keyframe from its first stamp to its last.
    times, places = np.unique(
        np.stack([keyframes.first_stamps, keyframes.last_stamps], axis=1)[RESUMED + 1 :],
        return_index=True,
    )
    poses = keyframes.poses
    route = poses[places // 2 + RESUMED + 1]
    before, after, shares = _between(times, trajectory.stamps)
    is_covered = (trajectory.stamps >= times[0] - NEAR_AN_END) & (
        trajectory.stamps <= times[-1] + NEAR_AN_END
    )
    is_parked = places[before] // 2 == places[after] // 2
    nearest = np.abs(times[np.stack([before, after])] - trajectory.stamps).min(axis=0)
    rows = np.flatnonzero(
        is_covered
        & (is_parked | (times[after] - times[before] <= LONGEST_GAP) | (nearest <= NEAR_AN_END))
    )
    if not len(rows):
        return None
    own = blend(route[before[rows]], route[after[rows]], shares[rows])
    corrections = Transform.from_poses(trajectory.poses[rows]) @ mount @ own.inverse()

    before, after, shares = _between(trajectory.stamps[rows], keyframes.first_stamps)
    corrected = blend(corrections[before] @ poses, corrections[after] @ poses, shares)
    return _sparing_resumed(corrected @ poses.inverse())


def _between(times: Ints, wanted: Ints) -> tuple[Ints, Ints, Floats]:
    """Returns the places of the ascending times around each wanted one, and how far along it is."""
    after = np.minimum(np.searchsorted(times, wanted), len(times) - 1)
    before = np.maximum(after - 1, 0)
    shares = (wanted - times[before]) / np.maximum(times[after] - times[before], 1)
    return before, after, np.clip(shares, 0, 1)
