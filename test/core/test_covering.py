"""The cover that `max_gap` asks for."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros import kernels, simplify
from pcsimp_ros.core import covering
from pcsimp_ros.core.cloud import order
from pcsimp_ros.evaluation.peers import voxel_grid
from support.clouds import awkward, room, street


def widest_gap(xyz, kept):
    return cKDTree(xyz[kept]).query(xyz)[0].max()


@pytest.mark.parametrize("gap", [0.02, 0.3, 10])
def test_each_point_is_in_the_group_of_its_nearest_centre_and_within_reach(gap):
    cloud, _ = order(room(), 1)
    points, reach = cloud.points(), gap / cloud.unit
    centres, labels, distances = kernels.find_cover(cloud, reach, cloud.size, 1)
    nearest = cKDTree(points[centres]).query(points)[0]
    assert nearest.max() <= reach * (1 + 1e-6)
    assert np.allclose(np.linalg.norm(points - points[centres[labels]], axis=1), nearest)
    assert np.allclose(np.sqrt(distances), nearest)
    assert np.array_equal(labels[centres], np.arange(len(centres)))


def test_a_line_gets_the_fewest_points_that_can_cover_it():
    xyz = np.arange(700.0)[:, None] * (1, 0, 0)
    assert simplify(xyz, max_gap=3.1).indices.tolist() == list(range(3, 700, 7))


def test_a_dense_plane_is_covered_nearly_as_well_as_by_hexagons():
    xyz = np.random.default_rng(0).uniform(0, 40, (200_000, 3)) * (1, 1, 0)
    hexagons = 40 * 40 / (1.5 * np.sqrt(3))
    assert len(simplify(xyz, max_gap=1).indices) < 1.55 * hexagons


def test_a_street_needs_under_a_third_of_the_voxel_grids_points():
    kept = simplify(street(), max_gap=0.5).indices
    assert len(kept) < len(voxel_grid(street(), 0.5 / np.sqrt(3))) / 3


def test_the_sweep_gives_up_once_it_is_over_the_cap():
    cloud, _ = order(room(), 1)
    assert len(kernels.find_cover(cloud, 0.1 / cloud.unit, 10, 1)[0]) == 11


@pytest.mark.parametrize("cap", [30, 300, 1500])
@pytest.mark.parametrize("shape", [(1, 0, 0), (1, 1, 0), (1, 1, 1)])
def test_the_search_finds_a_cover_near_the_cap(shape, cap):
    cloud, _ = order(np.random.default_rng(0).random((20_000, 3)) * shape, 1)
    assert 0.8 * cap <= len(covering.narrowest_cover(cloud, 1e-6, cap, 1).centres) <= cap


def test_filling_up_takes_the_farthest_point_of_one_group_after_another():
    distances = np.array([0, 8, 9, 0, 1, 2, 0], np.float32)
    cover = covering.Cover(np.array([0, 3, 6]), np.array([0, 0, 0, 1, 1, 1, 2]), distances)
    filled = covering.fill_up(cover, 6)
    assert filled.centres.tolist() == [0, 3, 6, 2, 5, 1]
    assert filled.labels.tolist() == [0, 5, 3, 1, 1, 4, 2]


def test_the_guarantee_and_the_cap_hold_on_awkward_clouds():
    for seed in range(100):
        xyz, rng = awkward(seed).astype(float), np.random.default_rng(seed)
        xyz = xyz[(np.abs(xyz) <= 1e15).all(axis=1)]
        gap = float(rng.choice([1e-30, 1e-9, 1e-3, 0.3, 20, 1e15]))
        free = simplify(xyz, max_gap=gap)
        assert widest_gap(xyz, free.indices) <= free.gap <= gap
        assert len(np.unique(xyz[free.indices], axis=0)) == len(free.indices)
        cap = int(rng.integers(1, len(free.indices) + 1))
        capped = simplify(xyz, max_gap=gap, points=cap)
        assert len(np.unique(xyz[capped.indices], axis=0)) == len(capped.indices) == cap
        assert np.array_equal(capped.tree.labels[capped.indices], capped.cluster)


def test_the_cover_does_not_depend_on_the_threads():
    one, many = (simplify(street(), max_gap=0.3, threads=n).indices for n in (1, 5))
    assert np.array_equal(one, many)
