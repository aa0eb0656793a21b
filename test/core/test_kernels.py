"""Each compiled loop against a plain NumPy or SciPy version."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros import kernels
from pcsimp_ros.core.cloud import cells, is_valid, order, spacing, to_input_frame
from pcsimp_ros.core.contours import Contours, direction_vectors
from pcsimp_ros.evaluation.peers import voxel_size
from support.clouds import awkward, room, street


@pytest.fixture(scope="module")
def cloud():
    return order(street()[::3], 2)[0]


def test_order_finds_the_first_row_of_each_distinct_position():
    for seed in range(60):
        xyz = awkward(seed)
        ordered, copy = order(xyz, 2)
        rows = np.flatnonzero((np.abs(xyz) <= 1e15).all(axis=1))
        first = {tuple(xyz[row].tolist()): row for row in rows[::-1]}
        assert sorted(ordered.index) == sorted(first.values())
        assert np.array_equal(xyz[ordered.repeats[:, 0]], xyz[ordered.index[ordered.repeats[:, 1]]])
        assert ordered.valid == len(rows) == ordered.size + len(ordered.repeats)
        assert np.array_equal(np.flatnonzero(is_valid(xyz)), rows)
        assert copy.tobytes() == xyz.tobytes()


@pytest.mark.parametrize("size", [100, 129, 5000, 40_000, 300_000])
def test_order_is_morton_order_however_the_sort_is_shared_out(size):
    side = 2**14
    cells = np.random.default_rng(size).integers(0, side, (size, 3))
    cells = np.random.default_rng(0).permutation(np.unique(cells, axis=0))
    keys = sum((cells[:, a] >> bit & 1) << 3 * bit + a for bit in range(14) for a in range(3))
    xyz = np.vstack([cells + 0.5, [[0] * 3, [side] * 3]]).astype("f4")
    for threads in 1, 3:
        index = order(xyz, threads)[0].index
        assert np.array_equal(index[index < len(cells)], np.argsort(keys))


def test_the_local_frame_holds_the_smallest_float32():
    xyz = (np.arange(50)[:, None] * (1, 2, 3) * 2.0**-149).astype("f4")
    ordered, _ = order(xyz, 1)
    assert np.array_equal(to_input_frame(ordered, ordered.points()), xyz[ordered.index])


def test_the_local_frame_keeps_positions(cloud):
    assert np.allclose(to_input_frame(cloud, cloud.points()), street()[::3][cloud.index], atol=1e-5)


@pytest.mark.parametrize("count", [300, 3000, 20000])
def test_spacing_is_near_the_searched_voxel_size(cloud, count):
    assert spacing(cloud, count) == pytest.approx(voxel_size(cloud.points(), count), rel=0.1)


def test_cells_cover_the_cloud(cloud):
    coarse, sizes = cells(cloud, 500)
    assert 500 <= coarse.size == len(sizes) <= 1000
    assert sizes.sum() == cloud.size


@pytest.mark.parametrize(("stride", "k"), [(1, 15), (6, 15), (3, 4), (40, 64)])
def test_neighbours_are_exact(cloud, stride, k):
    points = cloud.points().astype(float)
    probes = points[stride // 2 :: stride]
    found = kernels.find_neighbours(cloud, stride, k, np.inf, 2)
    distances = np.sort(np.linalg.norm(points[found] - probes[:, None], axis=2), axis=1)
    assert np.allclose(distances, cKDTree(points).query(probes, k)[0], rtol=2e-5)


@pytest.mark.parametrize(("stride", "k", "window"), [(1, 15, 96), (6, 15, 256), (3, 4, 32)])
def test_quick_neighbours_are_distinct_and_nearly_the_nearest_in_the_window(
    cloud, stride, k, window
):
    points = cloud.points()
    probes = np.arange(stride // 2, cloud.size, stride)
    firsts = np.clip(probes - window // 2, 0, cloud.size - window)
    candidates = firsts[:, None] + np.arange(window)
    distances = np.linalg.norm(points[candidates] - points[probes, None], axis=2)
    nearest = np.take_along_axis(candidates, distances.argsort()[:, :k], axis=1)
    found = kernels.find_neighbours(cloud, stride, k, np.inf, 2, window)
    assert (np.diff(np.sort(found), prepend=-1) > 0).all()
    assert (found[:, :, None] == nearest[:, None]).any(axis=2).mean() > 0.97
    assert np.array_equal(found, kernels.find_neighbours(cloud, stride, k, np.inf, 1, window))


def test_a_neighbourhood_too_large_for_the_window_is_exact(cloud):
    exact = kernels.find_neighbours(cloud, 40, 64, np.inf, 2)
    assert np.array_equal(kernels.find_neighbours(cloud, 40, 64, np.inf, 2, window=96), exact)


@pytest.mark.parametrize("size", [15, 47, 48, 49, 300])
def test_quick_neighbours_leave_out_only_a_stray(size):
    xyz = np.vstack([np.random.default_rng(size).random((size, 3)), [[50, 0, 0]]])
    scene, _ = order(xyz, 1)
    found = kernels.find_neighbours(scene, 1, 15, 2 / scene.unit, 1, window=48)
    assert scene.index[(found < 0).any(axis=1)].tolist() == [size]


def test_neighbours_among_ties_and_beyond_reach():
    lattice, _ = order(np.mgrid[:9, :9, :9].reshape(3, -1).T, 1)
    points = lattice.points()
    found = kernels.find_neighbours(lattice, 1, 8, 1.5 / lattice.unit, 1)
    expected = cKDTree(points).query(points, 8)[0]
    lonely = expected[:, -1] > 1.5 / lattice.unit
    assert lonely.sum() == 8
    assert (found[lonely] == -1).all()
    distances = np.sort(np.linalg.norm(points[found] - points[:, None], axis=2), axis=1)
    assert np.allclose(distances[~lonely], expected[~lonely])


def test_curvature_normals_and_z_scores(cloud):
    points, near = cloud.points().astype(float), kernels.find_neighbours(cloud, 1, 15, np.inf, 2)
    curvature, normals, _ = kernels.fit_shapes(cloud, 1, near, False, 2)
    offsets = points[near] - points[near].mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    assert np.allclose(curvature, values[:, 0] / values.sum(axis=1), atol=1e-4, rtol=0.01)
    clear = values[:, 1] > 2 * values[:, 0] + 1e-3 * values[:, 2]
    assert np.abs((normals * vectors[..., 0]).sum(axis=1))[clear].min() > 0.999

    around = curvature[near].astype(float)
    z_scores = (curvature - around.mean(axis=1)) / np.maximum(around.std(axis=1), 1e-30)
    high, own = float(np.median(curvature)), np.arange(cloud.size, dtype=np.int32)
    for threshold in -1, 0.6, 2:
        found = kernels.score_curvature(near, own, curvature, high, threshold)
        clear = (around.std(axis=1) > 1e-6) & (abs(z_scores - threshold) > 1e-3)
        assert np.array_equal(found[clear], ((z_scores > threshold) & (curvature >= high))[clear])


@pytest.mark.parametrize("stride", [1, 2, 5, 19])
def test_no_probe_beside_a_point_in_order_is_nearer_than_its_own(cloud, stride):
    points = cloud.points()
    probes = points[stride // 2 :: stride]
    before = (np.arange(cloud.size) - stride // 2) // stride
    options = np.clip(before[:, None] + (0, 1), 0, len(probes) - 1)
    best = np.linalg.norm(probes[options] - points[:, None], axis=2).min(axis=1)
    found = np.linalg.norm(probes[kernels.nearest_probes(cloud, stride)] - points, axis=1)
    assert (found <= best * (1 + 1e-6)).all()


def test_ascending_rows(cloud):
    places = np.random.default_rng(0).permutation(cloud.size)[:999]
    assert np.array_equal(cloud.ascending_rows(places), np.sort(cloud.index[places]))


def test_assign_with_scales_and_with_resting_centres(cloud):
    rng, points = np.random.default_rng(0), cloud.points()
    centres, scales = points[::1000].copy(), rng.uniform(0.2, 5, len(points[::1000])).astype("f4")
    labels, moving = np.full(cloud.size, -1, np.int32), np.ones(len(centres), bool)
    for _ in range(3):
        kernels.assign(cloud, centres, scales, moving, labels, 2)
        costs = np.square(points[:, None] - centres).sum(axis=2) * scales
        assert np.allclose(costs[np.arange(cloud.size), labels], costs.min(axis=1), rtol=1e-5)
        moving = rng.random(len(centres)) < 0.2
        centres[moving] += rng.normal(0, 50, (moving.sum(), 3))


def test_describe_shifts_centres_and_measures_contours(cloud):
    rng, points = np.random.default_rng(0), cloud.points().astype(float)
    labels = cKDTree(points[::4000]).query(points)[1].astype(np.int32)
    weights, contours = rng.uniform(1, 3, cloud.size).astype("f4"), Contours(points[::4000], 6)
    contours.update(cloud, labels, 2, weights=weights, bandwidth=2 / cloud.unit)
    for c, start in enumerate(points[::4000]):
        own, w = points[labels == c], weights[labels == c]
        inside = np.linalg.norm(own - start, axis=1) <= 2 / cloud.unit
        centre = np.average(own[inside], axis=0, weights=w[inside])
        along = (own - centre) @ direction_vectors(6).T
        assert contours.sizes[c] == len(own)
        assert np.allclose(contours.centres[c], centre, atol=1e-2)
        assert np.allclose(contours.lo[c].ravel(), along.min(axis=0), atol=1e-2)
        assert np.allclose(contours.hi[c].ravel(), along.max(axis=0), atol=1e-2)
        assert np.allclose(contours.heights[c], np.average(abs(own - centre), 0, w), rtol=1e-3)


def groups_of(xyz, count, **choice):
    ordered, _ = order(xyz, 1)
    labels, quota = np.zeros(ordered.size, np.int32), np.array([count], np.int32)
    places, centres = kernels.find_groups(ordered, None, labels, quota, threads=1, **choice)
    return ordered.index[places], to_input_frame(ordered, centres)


def test_groups_of_a_line_worked_by_hand():
    xyz = np.array([0, 1, 2, 10, 11, 12, 30, 31, 35.0])[:, None] * (1, 0, 0)
    rows, centres = groups_of(xyz, 3, batch=1, steps=0)
    assert sorted(rows) == [1, 4, 7]
    assert np.allclose(sorted(centres[:, 0]), [1, 11, 32])


def test_lloyd_steps_match_a_plain_version():
    xyz = room(900)
    _, centres = groups_of(xyz, 20, batch=1, steps=0)
    for _ in range(3):
        labels = cKDTree(centres).query(xyz)[1]
        centres = np.array([xyz[labels == c].mean(axis=0) for c in range(20)])
    rows, found = groups_of(xyz, 20, batch=20, steps=3)
    assert np.allclose(found, centres, atol=1e-5)
    for c, row in enumerate(rows):
        assert row == np.where(labels == c, np.linalg.norm(xyz - centres[c], axis=1), 99).argmin()


def test_cell_set_keeps_the_first_point_of_each_cell_until_it_is_full():
    xyz = np.random.default_rng(0).uniform(-5, 5, (3000, 3))
    first = np.sort(np.unique(np.floor(xyz + 0.5), axis=0, return_index=True)[1])
    numbers, totals = kernels.CellSet(1, 0, 5000).visit(xyz, claim=True), np.full(5000, 9, "f4")
    assert np.array_equal(kernels.tally(numbers, None, totals, 0), first)
    assert np.array_equal(np.floor(xyz[first][numbers] + 0.5), np.floor(xyz + 0.5))
    assert np.array_equal(totals[: len(first)], np.bincount(numbers))
    assert len(kernels.CellSet(1, 0, 100).visit(xyz, claim=True)) == first[100]


@pytest.mark.skipif(not kernels.has_avx2(), reason="this CPU runs only the portable build")
def test_the_portable_build_gives_the_same_bits_as_the_widest():
    code = """
import hashlib, sys, _pcsimp_kernels
if sys.argv[1] == "portable":
    _pcsimp_kernels.has_avx2 = lambda: False
from pcsimp_ros import simplify
from pcsimp_ros.evaluation.simulator import driving, spinning_frame
xyz = spinning_frame(driving(0), 0).xyz
print(hashlib.sha256(simplify(xyz, max_gap=0.3).indices).hexdigest())
for method in "adaptive", "paper":
    print(hashlib.sha256(simplify(xyz, method=method, partition="density").indices).hexdigest())
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", code, b]) for b in ("portable", "widest")
    ]
    assert runs[0] == runs[1] != b""
