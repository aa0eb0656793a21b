"""Finds which frame a folder's points are in, when no trajectory comes with them."""

from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.filters import ranges_of
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.mapping.inputs.pairs import first_of_pairs, mean_misfit, surface_of
from pcsimp_ros.mapping.route.refinement import UNCERTAINTY_WITHOUT_ODOMETRY
from pcsimp_ros.poses.registration import FEWEST_POINTS, overlap, sample_of, voxel_for
from pcsimp_ros.poses.trajectory import clearly_best, is_pose
from pcsimp_ros.poses.transform import CLEARLY_BETTER, Transform

GAPS = 1, 10
"""A slow sensor shows its motion only between frames that are some way apart."""
MOVED_SHARE = 0.25
WORST_AGREEMENT = 0.5
"""Frames that are placed already have a smaller misfit than this."""
_Pair = tuple[PointCloud, PointCloud]


class Layout(Enum):
    """What a folder's coordinates are relative to."""

    FROM_SENSOR = auto()
    PLACED = auto()
    FROM_VIEWPOINT = auto()
    """Each file's viewpoint is the sensor's pose, as in PCL."""
    PLACED_WITH_VIEWPOINT = auto()


def viewpoint_of(cloud: PointCloud) -> Floats:
    """Returns a file's viewpoint as one row of x, y, z, qx, qy, qz and qw."""
    given = np.array([(cloud.file.viewpoint or "0 0 0 1 0 0 0").split()], float)
    if given.shape != (1, 7) or not is_pose(given)[0]:
        raise InputError(f"the VIEWPOINT {cloud.file.viewpoint!r} is no pose; give --trajectory")
    pose: Floats = given[:, [0, 1, 2, 4, 5, 6, 3]]
    pose[:, 3:] /= np.linalg.norm(pose[:, 3:])
    return pose


def layout_of(read: Callable[[int], PointCloud], frames: int, refine_poses: str) -> Layout:
    """Looks at some pairs of the frames, or raises an InputError if they leave a doubt."""

    def few_points(number: int) -> PointCloud:
        cloud = read(number)
        return cloud.take(np.arange(len(cloud))[sample_of(len(cloud))])

    numbers = [(first, first + gap) for gap in GAPS for first in first_of_pairs(frames, gap)]
    clouds = {number: few_points(number) for number in {0}.union(*numbers)}
    pairs = [(clouds[first], clouds[second]) for first, second in numbers]
    pairs = [pair for pair in pairs if min(map(len, pair)) >= FEWEST_POINTS]
    if any(cloud.file.viewpoint for cloud in clouds.values()):
        return _with_viewpoints([cloud for cloud in clouds.values() if len(cloud)], pairs)
    if refine_poses == "on" or not pairs or _is_still(pairs):
        return Layout.FROM_SENSOR
    if refine_poses == "off":
        return Layout.PLACED
    fits = [
        surface_of(first.xyz).register(second.xyz, np.zeros(3), UNCERTAINTY_WITHOUT_ODOMETRY)
        for first, second in pairs
    ]
    moved = np.mean([fit.is_clear_gain for fit in fits])
    if moved >= MOVED_SHARE:
        return Layout.FROM_SENSOR
    if np.median([fit.misfit_before for fit in fits]) < WORST_AGREEMENT and not moved:
        return Layout.PLACED
    raise InputError(
        "the frames have no poses, and neither agree as they are nor register well; give "
        "--trajectory, or --refine-poses off to stack them as they are, or on to register them"
    )


def _is_still(pairs: list[_Pair]) -> bool:
    """Returns whether all the frames show the same, from about the origin."""
    first = pairs[0][0].xyz.astype(np.float64)
    centre = np.median(first, axis=0)
    voxel = voxel_for(first)
    is_central = np.linalg.norm(centre) < 2 * np.median(ranges_of(first - centre))
    others = (cloud.xyz.astype(np.float64) for pair in pairs for cloud in pair)
    return bool(is_central) and all(overlap(xyz, first, voxel) > CLEARLY_BETTER for xyz in others)


def _with_viewpoints(clouds: list[PointCloud], pairs: list[_Pair]) -> Layout:
    """Points lie around their sensor. If that does not tell, the frames' agreement does."""
    around_origin = sum(np.median(ranges_of(cloud.xyz)) for cloud in clouds)
    around_viewpoint = sum(
        np.median(ranges_of(cloud.xyz - viewpoint_of(cloud)[:, :3])) for cloud in clouds
    )
    costs = {"from sensor": float(around_origin), "placed": float(around_viewpoint)}
    if min(costs.values()) >= CLEARLY_BETTER * max(costs.values()):
        compared = [(surface_of(first.xyz), second.xyz) for first, second in pairs]
        poses = [[Transform.from_poses(viewpoint_of(cloud)) for cloud in pair] for pair in pairs]
        costs["from sensor"] = mean_misfit(compared, [a.inverse() @ b for a, b in poses])
        costs["placed"] = mean_misfit(compared, [Transform.identity()] * len(pairs))
    is_placed = clearly_best(costs, "from sensor") == "placed"
    return Layout.PLACED_WITH_VIEWPOINT if is_placed else Layout.FROM_VIEWPOINT
