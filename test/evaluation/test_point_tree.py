"""The measures are held to a plain computation with SciPy and LAPACK."""

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from pcsimp_ros import kernels, simplify
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.evaluation.measures import MEASURES, PLANAR_CURVATURE, Reference
from support.clouds import awkward, corner_scan, room, street

NEIGHBOURS = 15


def scatters(near):
    centred = near - near.mean(axis=1, keepdims=True)
    return centred.transpose(0, 2, 1) @ centred


def plain_errors(xyz, kept):
    points = np.unique(xyz[is_valid(xyz)].astype(np.float64), axis=0)
    neighbours = cKDTree(points).query(points, NEIGHBOURS)[1]
    variances, axes = np.linalg.eigh(scatters(points[neighbours]))
    shares = variances / variances.sum(axis=1, keepdims=True)
    curvature, normals = shares[:, 0], axes[..., 0]
    if curvature.max() < PLANAR_CURVATURE:
        curvature, normals = shares[:, 1], np.cross(axes[..., 2], [0, 0, 1])
    distances, nearest = cKDTree(kept).query(points)
    sharpest = np.argsort(curvature)[len(points) * 9 // 10 :]
    values = (
        distances.mean(),
        np.sqrt(np.mean(distances**2)),
        np.abs(np.sum((points - kept[nearest]) * normals, axis=1)).mean(),
        distances[sharpest].mean(),
        np.percentile(distances, 99),
        distances.max(),
    )
    return dict(zip(MEASURES, values, strict=True))


def assert_plain_figures(xyz):
    kept = xyz[simplify(xyz).indices]
    assert Reference(xyz).errors(kept) == pytest.approx(plain_errors(xyz, kept), rel=1e-9)


def noisy_scan():
    return corner_scan() + np.random.default_rng(0).normal(0, (0.02, 0.02, 0), (201, 3))


CLOUDS = {
    "room": room,
    "room in UTM": lambda: room() + np.array([5e5, 5e6, 300]),
    "room with repeats": lambda: np.vstack([room(), room()[::3]]),
    "street": street,
    "scan": noisy_scan,
}


@pytest.mark.parametrize("name", CLOUDS)
def test_the_figures_are_those_of_a_plain_computation(name):
    assert_plain_figures(CLOUDS[name]())


def test_the_figures_of_kitti_are_those_of_a_plain_computation(kitti):
    assert_plain_figures(kitti[0].xyz)


def assert_axes_of_true_neighbours(xyz):
    """Neighbours that are equally near are taken in the order of their coordinates."""
    tree = kernels.PointTree(xyz)
    points, ordered = xyz[tree.rows()], np.unique(xyz, axis=0)
    # SciPy's builds for Arm fuse products and sums, which would break ties in another way.
    squares = sum((points[:, [axis]] - ordered[:, axis]) ** 2 for axis in range(3))
    ranks = np.argsort(squares, axis=1, kind="stable")
    matrices = scatters(ordered[ranks[:, :NEIGHBOURS]] - points[:, None])
    matrices /= np.maximum(np.trace(matrices, axis1=1, axis2=2), 1e-300)[:, None, None]
    shares, axes = tree.minor_axes(1)
    assert np.abs(shares.T - np.linalg.eigvalsh(matrices)[:, :2]).max() < 1e-12
    for share, axis in zip(shares, axes, strict=True):
        assert np.abs(np.einsum("nij,jn->in", matrices, axis) - share * axis).max() < 1e-12
        assert np.abs(np.linalg.norm(axis, axis=0) - 1).max() < 1e-12


@pytest.mark.parametrize("seed", range(20))
def test_awkward_clouds_have_their_true_points_neighbours_and_offsets(seed):
    xyz = awkward(seed)[:2000]
    valid = np.flatnonzero(is_valid(xyz))
    points, first = np.unique(xyz[valid].astype(np.float64), axis=0, return_index=True)
    reference = Reference(xyz)
    assert np.array_equal(reference.points, points)
    assert np.array_equal(reference.rows, valid[first])
    assert_axes_of_true_neighbours(points)
    distances = cdist(points, points[::7]).min(axis=1)
    assert reference.errors(points[::7])["mean"] == pytest.approx(distances.mean(), 1e-12, 0)


@pytest.mark.parametrize("jitter", [0, 1e-9])
def test_float64_decides_between_neighbours_that_float32_cannot_tell_apart(jitter):
    lattice = np.indices((9, 9, 9)).reshape(3, -1).T.astype(float)
    assert_axes_of_true_neighbours(np.random.default_rng(0).normal(lattice, jitter))


def test_a_point_with_more_candidates_than_a_key_can_number_finds_its_neighbours():
    directions = np.random.default_rng(0).normal(size=(2000, 3))
    radii = np.where(np.arange(2000) < NEIGHBOURS - 1, 0.999, 1)
    sphere = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    assert_axes_of_true_neighbours(np.vstack([sphere, np.zeros(3)]))


def test_a_cut_parts_adjacent_numbers():
    low = np.nextafter(1.0, 2)
    xyz = np.repeat([[low, 0, 0], [np.nextafter(low, 2), 0, 0]], 50, axis=0)
    assert kernels.PointTree(xyz).counts().tolist() == [50, 50]


def test_repeats_count_in_the_distance_from_a_cloud():
    others = room(500, seed=1)[np.random.default_rng(0).integers(0, 500, 900)]
    distances = cKDTree(room()).query(others)[0]
    assert Reference(room()).rms_distance_of(others) == pytest.approx(np.mean(distances**2) ** 0.5)


def test_the_thread_count_changes_no_bit():
    tree, kept = kernels.PointTree(street()), kernels.PointTree(street()[::10])
    assert np.array_equal(tree.offsets_from(kept, 1), tree.offsets_from(kept, 3))
    for one, three in zip(tree.minor_axes(1), tree.minor_axes(3), strict=True):
        assert np.array_equal(one, three)


@pytest.mark.parametrize("kept", [np.zeros((0, 3)), np.full((1, 3), np.nan)])
def test_there_must_be_valid_points_to_measure_from(kept):
    with pytest.raises(ValueError, match="point"):
        Reference(room()).errors(kept)


@pytest.mark.parametrize("name", CLOUDS)
def test_the_nearest_point_within_reach_is_that_of_a_plain_computation(name):
    xyz = CLOUDS[name]().astype(np.float64)
    xyz = xyz[is_valid(xyz)]
    positions = np.random.default_rng(0).normal(xyz[::3], 0.3)
    expected = cKDTree(xyz).query(positions)[0]
    reach = np.percentile(expected, 70.01)  # This lies between two of the distances.
    is_near = expected < reach
    distances, rows = kernels.PointTree(xyz).nearest(positions, reach)
    assert distances == pytest.approx(np.where(is_near, expected, np.inf))
    assert np.linalg.norm(xyz[rows] - positions, axis=1)[is_near] == pytest.approx(
        expected[is_near]
    )
    assert (rows[~is_near] == -1).all()


def test_nothing_is_near_in_an_empty_tree_or_to_an_invalid_position():
    assert kernels.PointTree(np.zeros((0, 3))).nearest(np.zeros((1, 3)), 1)[1].tolist() == [-1]
    assert kernels.PointTree(room()).nearest(np.full((1, 3), np.nan), 99)[1].tolist() == [-1]
