from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros import simplify
from pcsimp_ros.core import adaptive, designs
from pcsimp_ros.core.cloud import order, spacing
from pcsimp_ros.core.features import find_features
from pcsimp_ros.evaluation.comparison import VOXEL, compare
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.evaluation.peers import voxel_grid, voxel_size
from pcsimp_ros.settings import Settings
from support.clouds import corner_scan, room, street


def voxel_rows(xyz, count):
    return voxel_grid(xyz, voxel_size(xyz, count))


@pytest.mark.parametrize("tilt", [0, 0.7])
def test_on_a_planar_scan_corners_and_wall_ends_are_the_features(tilt):
    turn = np.array([[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]])
    cloud, _ = order((corner_scan() @ turn.T).astype("f4"), 1)
    rows = cloud.index[find_features(cloud, Settings()).is_feature]
    assert {0, 100, 200} <= set(rows)
    assert np.abs(rows[:, None] - (0, 100, 200)).min(axis=1).max() <= 3


def test_a_reduced_scan_keeps_its_corner_and_wall_ends():
    rows = simplify(corner_scan(), points=40).indices
    assert np.abs(rows[:, None] - (0, 100, 200)).min(axis=0).max() <= 1


def test_feature_ratio_trades_mean_error_for_feature_error():
    reference = Reference(room(20000))
    plain, keen = (
        reference.errors(reference.points[simplify(reference.points, feature_ratio=f).indices])
        for f in (0, 0.8)
    )
    assert keen["feature"] < 0.9 * plain["feature"]
    assert plain["mean"] < keen["mean"]


@pytest.mark.parametrize("ratio", [0.02, 0.1])
def test_a_thin_pole_and_a_distant_pedestrian_are_kept(ratio):
    pole = np.linspace((35, 1, -1), (35, 1, 2), 12)
    pedestrian = np.random.default_rng(0).uniform((70, 0, -1), (70.3, 0.4, 0.2), (6, 3))
    xyz = np.vstack([pole, pedestrian, street()])
    ours = simplify(xyz, ratio=ratio).indices
    size = voxel_size(xyz, len(ours))
    for part in np.arange(12), np.arange(12, 18):
        assert np.isin(part, voxel_rows(xyz, len(ours))).any()
        assert np.isin(part, ours).any()
        assert cKDTree(xyz[ours]).query(xyz[part])[0].max() < 1.1 * size


@pytest.mark.parametrize("points", [300, 1000, 3000])
def test_lone_points_beside_an_even_surface_are_not_left_in_a_gap(points):
    rng = np.random.default_rng(0)
    xyz = np.vstack([rng.uniform(0, 10, (100_000, 3)), rng.uniform(-2, 12, (100, 3))]) * (1, 1, 0)
    kept = simplify(xyz, points=points).indices
    assert cKDTree(xyz[kept]).query(xyz)[0].max() < 1.3 * voxel_size(xyz, points)


def test_stray_noise_takes_no_feature_budget():
    noise = np.random.default_rng(0).uniform((-60, -30, 0), (60, 30, 20), (1500, 3))
    xyz = np.vstack([noise, street()])
    result = simplify(xyz)
    is_noise = result.indices < len(noise)
    assert result.feature[is_noise].mean() < 0.02
    assert is_noise.sum() <= (voxel_rows(xyz, len(result.indices)) < len(noise)).sum()


def test_a_cluster_is_made_of_whole_groups_so_each_has_a_kept_point():
    result = simplify(street(), points=300, clusters=150)
    assert np.array_equal(result.tree.labels[result.indices], result.cluster)
    assert set(result.cluster) == set(range(len(result.tree)))


def test_kitti_errors_are_well_below_the_voxel_grids(kitti):
    outcomes = compare(Reference(kitti[0].xyz), 12467, Settings(), ["adaptive", VOXEL])
    ratios = {m: e / outcomes[VOXEL].errors[m] for m, e in outcomes["adaptive"].errors.items()}
    assert max(ratios["mean"], ratios["plane"], ratios["feature"]) <= 0.85
    assert ratios["worst"] <= 1


@pytest.mark.parametrize(
    ("without", "ratio", "measure", "gain"),
    [
        ({"breadth": 0, "thickness": 0}, 0.1, "plane", 0.005),
        ({"tail": 0}, 0.1, "p99", 0.03),
        ({"medoid_plane": 0}, 0.02, "plane", 0.01),
        ({"steps": 0}, 0.1, "mean", 0.005),
    ],
)
def test_each_part_of_the_method_lowers_the_error_that_it_is_there_for(
    without, ratio, measure, gain
):
    reference = Reference(street())
    cloud, _ = order(reference.points, 2)

    def error(design):
        kept = adaptive.select(cloud, round(ratio * cloud.size), Settings(), design).kept
        return reference.errors(reference.points[cloud.index[kept]])[measure]

    assert error(designs.LIDAR) < (1 - gain) * error(replace(designs.LIDAR, **without))


def test_a_small_even_cloud_has_exact_features_at_every_point():
    cloud, _ = order(room(5000), 1)
    found = adaptive.select(cloud, 500, Settings()).features()
    exact = find_features(cloud, Settings())
    assert np.allclose(found.curvature, exact.curvature, atol=1e-6)


def test_a_frame_has_longer_runs_than_a_fixed_number_of_members_would_give():
    cloud, _ = order(street(), 1)
    count = cloud.size // 10

    def longest_run(design):
        return adaptive.find_roots(cloud, count, spacing(cloud, count), design)[:, 1].max()

    assert longest_run(designs.LIDAR) > 2 * longest_run(replace(designs.LIDAR, member_share=2))


def test_the_kept_points_of_sparse_pairs_lean_to_neither_side():
    rng = np.random.default_rng(0)
    lows = rng.integers(0, 4000, (2000, 3)).astype(float)
    xyz = np.vstack([lows, lows + np.array([0, 0, 0.5]), rng.integers(0, 4000, (500, 3))])
    kept = simplify(xyz, points=2500).indices
    assert 0.4 < (kept < 2000).sum() / (kept < 4000).sum() < 0.6
