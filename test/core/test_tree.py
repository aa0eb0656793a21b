import itertools
import json
import pickle

import numpy as np
import pytest

from pcsimp_ros import density_kmeans, simplify
from pcsimp_ros.core.cloud import order
from pcsimp_ros.core.contours import direction_vectors
from pcsimp_ros.core.tree import ClusterTree
from pcsimp_ros.settings import Settings
from support.clouds import street


@pytest.fixture(scope="module")
def cubes():
    """Unit cubes along x: 0 and 1 overlap, 2 nearly touches 1, 3 and 4 touch, and 5 is alone."""
    corners = np.mgrid[:2, :2, :2].reshape(3, -1).T
    xyz = np.vstack([corners + np.array([x, 0, 0]) for x in (0, 0.5, 1.7, 10, 11.1, 20)])
    cloud, copy = order(xyz, 1)
    return ClusterTree(cloud, copy, cloud.index // 8, Settings(adjacency=0.25))


def test_relations_worked_by_hand(cubes):
    found = [cubes.relation(*pair) for pair in ((0, 1), (1, 2), (0, 2))]
    assert [r.kind for r in found] == ["intersecting", "adjacent", "isolated"]
    assert [r.gap for r in found] == pytest.approx([-0.5, 0.2, 0.7], abs=1e-5)
    # Of twelve directions, x occurs twice. Diagonals still overlap across the narrow gap.
    assert [r.degree for r in found] == [12, 10, 10]


def test_the_tree_worked_by_hand(cubes):
    assert cubes.root == 1
    assert cubes.children == {1: [0, 2, 3], 0: [], 2: [], 3: [4], 4: []}
    assert cubes.isolated == [5]
    kinds = [relation.kind for _, _, relation in cubes.edges()]
    assert kinds == ["intersecting", "adjacent", "isolated", "adjacent"]


def test_json_holds_the_whole_tree(cubes):
    exported = json.loads(cubes.to_json())
    assert (exported["root"], exported["isolated"]) == (1, [5])
    assert exported["clusters"][1]["children"] == [0, 2, 3]
    assert exported["clusters"][1]["center"] == pytest.approx([1, 0.5, 0.5])
    assert [r["with"] for r in exported["clusters"][1]["relations"]] == [0, 2]


def test_neighbours_equal_brute_force():
    xyz = street()[::5].astype(float)
    tree = density_kmeans(xyz, 60).tree
    along = [xyz[tree.labels == c] @ direction_vectors(4).T for c in range(60)]
    lo, hi = (np.array([pick(a, axis=0) for a in along]) for pick in (np.min, np.max))
    for a, b in itertools.permutations(range(60), 2):
        gap = max((lo[a] - hi[b]).max(), (lo[b] - hi[a]).max())
        assert (b in tree.neighbours(a)) == (gap <= tree.adjacency)
    assert sorted([*tree.children, *tree.isolated]) == list(range(60))


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_boxes_and_balls_equal_brute_force(method):
    xyz = np.vstack([street()[::5], street()[:500], [[np.nan] * 3]]) + np.array([5e5, 4e6, 0])
    tree, rng = simplify(xyz, method=method).tree, np.random.default_rng(0)
    for centre, radius in zip(xyz[::500], rng.choice([0, 0.3, 5, 500], 100), strict=False):
        in_box = ((xyz >= centre - radius) & (xyz <= centre + radius)).all(axis=1)
        in_ball = np.linalg.norm(xyz - centre, axis=1) <= radius
        assert np.array_equal(
            tree.points_in_box(centre - radius, centre + radius), np.flatnonzero(in_box)
        )
        assert np.array_equal(tree.points_in_ball(centre, radius), np.flatnonzero(in_ball))


@pytest.mark.parametrize("make", [simplify, density_kmeans])
def test_results_can_be_pickled_for_multiprocessing(make):
    result = make(street()[::20])
    tree = pickle.loads(pickle.dumps(result)).tree
    assert tree.to_json() == result.tree.to_json()
    assert np.array_equal(
        tree.points_in_ball((0, 0, 0), 9), result.tree.points_in_ball((0, 0, 0), 9)
    )


def test_the_tree_of_nothing_is_empty():
    tree = simplify(np.zeros((0, 3))).tree
    assert (len(tree), tree.root, tree.edges()) == (0, None, [])
    assert len(tree.points_in_ball((0, 0, 0), 1)) == 0
