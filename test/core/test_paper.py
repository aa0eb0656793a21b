import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros import simplify
from pcsimp_ros.core.budget import by_size
from pcsimp_ros.core.cloud import order
from pcsimp_ros.core.features import find_features
from pcsimp_ros.core.membership import Prototypes
from pcsimp_ros.core.paper import peel
from pcsimp_ros.evaluation.comparison import VOXEL, compare
from pcsimp_ros.evaluation.measures import Reference
from pcsimp_ros.io import files
from pcsimp_ros.settings import Settings
from support.clouds import room


def test_features_match_a_plain_version():
    xyz = room()
    near = cKDTree(xyz).query(xyz, 15)[1]
    values = np.array([np.linalg.eigvalsh(np.cov(xyz[rows].T)) for rows in near])
    curvature = values[:, 0] / values.sum(axis=1)
    z = (curvature - curvature[near].mean(axis=1)) / curvature[near].std(axis=1)
    expected = set(np.flatnonzero((z > 0.6) & (curvature >= np.quantile(curvature, 0.7))))
    cloud, _ = order(xyz, 1)
    found = set(cloud.index[find_features(cloud, Settings()).is_feature])
    assert len(found ^ expected) <= 0.005 * len(expected)


def test_eta_and_largest_membership_worked_by_hand():
    # Cluster 0 is tight, with eta 1, and cluster 1 wide, with eta 100. The point at 3 is nearer
    # the first, but its exponents are 9 against 2.89.
    cloud, _ = order(np.array([-1, 1, 10.001, 30, 3])[:, None] * (1, 0, 0), 1)
    centres = (np.array([[0, 0, 0], [20, 0, 0]]) - cloud.origin) / cloud.unit
    prototypes = Prototypes.fit(cloud.take(np.flatnonzero(cloud.index < 4)), centres, 1)
    assert np.allclose(prototypes.eta * cloud.unit**2, [1, 100], rtol=1e-3)
    labels = prototypes.subclusters(cloud, 1)
    by_row = np.argsort(cloud.index)
    assert labels[by_row].tolist() == [0, 0, 1, 1, 1]
    exponents = prototypes.exponents(cloud.points(), labels)[by_row]
    assert np.allclose(exponents, [1, 1, 1, 1, 2.89], rtol=1e-3)


def test_rings_peel_the_lowest_membership_first():
    subclusters = np.repeat([0, 1], [500, 30])
    rings, sizes = peel(subclusters, np.arange(530, dtype="f4"), 0.6, 80)
    assert sizes.tolist() == [300, 120, 80, 30]
    assert rings.tolist() == [2] * 80 + [1] * 120 + [0] * 300 + [3] * 30


def test_quotas_by_largest_remainder():
    assert by_size(np.array([300, 120, 80, 30]), 10).tolist() == [6, 2, 1, 1]


@pytest.mark.parametrize(("feature_ratio", "points"), [(0.1, 1500), (0.4, 1500), (1.0, 200)])
def test_the_feature_ratio_is_kept_up_to_its_share_of_the_budget(feature_ratio, points):
    features = int(find_features(order(room(), 1)[0], Settings()).is_feature.sum())
    kept = simplify(
        room(), method="paper", points=points, feature_ratio=feature_ratio
    ).feature.sum()
    first = min(round(feature_ratio * features), int(0.6 * points))
    assert first <= kept <= first + 1.5 * (points - first) * features / 6000


@pytest.mark.parametrize(
    "change",
    [
        {"neighbours": 8},
        {"z_threshold": 1.5},
        {"high_curvature": 0.05},
        {"clusters": 40},
        {"ring_ratio": 0.3},
        {"ring_stop": 10},
        {"seed": 1},
        {"partition": "density"},
    ],
    ids=str,
)
def test_each_setting_takes_effect(change):
    usual, changed = (simplify(room(), method="paper", **c).indices for c in ({}, change))
    assert len(usual) == len(changed)
    assert not np.array_equal(usual, changed)


def test_the_bunny_beats_the_voxel_grid_on_planes_and_features(data):
    reference = Reference(files.read(data / "models/bun_zipper.ply").xyz)
    ours, grid = (o.errors for o in compare(reference, 3595, Settings(), ["paper", VOXEL]).values())
    assert ours["plane"] < grid["plane"]
    assert ours["feature"] <= 0.8 * grid["feature"]
