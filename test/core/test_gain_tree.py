"""The default method's groups, against plain NumPy versions."""

import numpy as np
import pytest

from pcsimp_ros import kernels
from pcsimp_ros.core.cloud import cell_bits, order

PLAIN_RULES = {"width": 0, "breadth": 0, "thickness": 0, "tail": 0, "tail_start": 1e9, "gap": 1e9}
STRETCH = 1.6


def gain_tree(cloud, weights=None, starts=(0,), longest_run=1, run_bits=0):
    return kernels.GainTree(
        cloud,
        np.array([(start, longest_run) for start in starts], np.int32),
        np.ones(cloud.size, "f4") if weights is None else weights,
        np.arange(cloud.size, dtype=np.int32),
        None,
        run_bits=run_bits,
        steps=2,
        threads=2,
        **PLAIN_RULES,
    )


def labels_of(tree):
    labels = tree.spread(np.arange(len(tree.sizes())))
    assert np.array_equal(np.bincount(labels), tree.sizes())
    return labels


def pruned(tree, count):
    tree.split(0)
    tree.prune(count)
    return tree


@pytest.mark.parametrize("thresholds", [[0], [1e9, 5, 0]])
def test_points_go_where_they_gain_most_whatever_the_thresholds(thresholds):
    x = np.array([0, 0.1, 0.2, 0.3, 100, 101, 102, 110, 111, 112, 125, 126, 127])
    cloud, _ = order(x[:, None] * (1, 0, 0), 1)
    tree = gain_tree(cloud, starts=[0, 4])
    assert [tree.split(threshold) for threshold in thresholds][-1] == 13
    tree.prune(4)
    kept, labels = tree.central_points(), labels_of(tree)
    assert sorted(x[cloud.index[kept]])[1:] == [101, 111, 126]
    assert np.array_equal(labels[kept], np.arange(4))
    assert sorted(np.bincount(labels)) == [3, 3, 3, 4]


@pytest.mark.parametrize("size", [3, 8, 9, 127, 128, 129, 1000])
def test_a_cut_takes_stretched_steps_of_two_means(size):
    rng = np.random.default_rng(size)
    cloud, _ = order(rng.exponential(size=(size, 3)) * (30, 1, 1), 1)
    points, weights = cloud.points().astype(float), rng.uniform(1, 4, size).astype("f4")
    centre = np.average(points, axis=0, weights=weights)
    axis = np.linalg.eigh(np.cov(points.T, aweights=weights))[1][:, -1]
    is_beyond = (points - centre) @ axis > 0
    for _ in range(2):
        ends = [np.average(points[side], 0, weights[side]) for side in (~is_beyond, is_beyond)]
        through = centre + STRETCH * (np.mean(ends, axis=0) - centre)
        is_beyond = (points - through) @ (ends[1] - ends[0]) > 0
    labels = labels_of(pruned(gain_tree(cloud, weights), 2))
    assert np.array_equal(labels == labels[0], is_beyond == is_beyond[0])


def test_each_group_gives_the_member_nearest_its_centre_whatever_shares_its_bundle():
    rng = np.random.default_rng(0)
    sizes = rng.integers(3, 200, 100)
    cloud, _ = order(rng.normal(size=(sizes.sum(), 3)), 1)
    points, weights = cloud.points().astype(float), rng.uniform(1, 4, cloud.size).astype("f4")
    starts = np.cumsum(sizes) - sizes
    tree = pruned(gain_tree(cloud, weights, starts), len(sizes))
    assert np.array_equal(labels_of(tree), np.repeat(np.arange(len(sizes)), sizes))
    for start, size, kept in zip(starts, sizes, tree.central_points(), strict=True):
        own = slice(start, start + size)
        centre = np.average(points[own], axis=0, weights=weights[own])
        assert kept == start + np.linalg.norm(points[own] - centre, axis=1).argmin()


def test_a_run_counts_as_its_middle_point_with_the_weight_of_them_all():
    cloud, _ = order(np.array([0, 0.1, 0.2, 0.3, 0.4, 5, 7])[:, None] * (1, 0, 0), 1)
    runs = {"longest_run": 7, "run_bits": cell_bits(cloud, 3)}
    assert pruned(gain_tree(cloud, **runs), 1).central_points().tolist() == [2]
    tree = pruned(gain_tree(cloud, **runs), 3)
    assert tree.central_points()[labels_of(tree)].tolist() == [2, 2, 2, 2, 2, 5, 6]


@pytest.mark.parametrize("longest", [1, 2, 3, 8, 11])
def test_runs_start_at_even_steps_from_the_start_of_a_root(longest):
    cloud, _ = order(np.arange(45.0)[:, None] * (1, 0, 0), 1)
    tree = gain_tree(cloud, starts=[0, 20], longest_run=longest, run_bits=-1)
    starts = [*range(0, 20, longest), *range(20, 45, longest)]
    labels = labels_of(pruned(tree, len(starts)))
    assert np.flatnonzero(np.diff(labels, prepend=-1)).tolist() == starts


def test_roots_cover_the_cloud_and_only_dense_ones_have_runs():
    rng = np.random.default_rng(0)
    dense = rng.random((20_000, 3)) * (1, 1, 0)
    sparse = rng.random((5000, 3)) * (50, 50, 0) + (14, 14, 0)
    cloud, _ = order(np.vstack([dense, sparse]), 1)
    voxel = 1 / cloud.unit
    starts, runs = kernels.find_roots(cloud, voxel, 10 * voxel, 24, 6).T
    assert starts[0] == 0
    assert (np.diff(starts, append=cloud.size) > 0).all()
    run_of_point = np.repeat(runs, np.diff(starts, append=cloud.size))
    is_dense = cloud.index < len(dense)
    assert (run_of_point[~is_dense] == 1).all()
    assert (run_of_point[is_dense] > 1).mean() > 0.99


def test_equal_gains_still_give_any_count():
    cloud, _ = order(np.mgrid[:8, :8, :2].reshape(3, -1).T, 1)
    for count in range(1, cloud.size + 1):
        assert len(set(pruned(gain_tree(cloud), count).central_points())) == count


def test_the_medoid_has_the_least_weighted_distance_with_a_plane_term():
    rng = np.random.default_rng(0)
    for _ in range(20):
        cloud, _ = order(rng.normal(size=(8, 3)), 1)
        points, weights = cloud.points(), rng.uniform(1, 4, 8).astype("f4")
        normals = rng.normal(size=(8, 3)).astype("f4")
        (place,) = pruned(gain_tree(cloud, weights), 1).medoids(normals, plane=2, tail=0)
        offsets = points[:, None] - points
        costs = np.linalg.norm(offsets, axis=2) + 2 * abs((offsets * normals).sum(axis=2))
        assert place == (costs @ weights).argmin()
