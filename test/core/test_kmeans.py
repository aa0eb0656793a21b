import numpy as np
import pytest
from scipy.spatial import cKDTree
from sklearn.cluster import KMeans

from pcsimp_ros import density_kmeans
from pcsimp_ros.core.cloud import order
from pcsimp_ros.core.contours import Contours, polygons
from pcsimp_ros.core.kmeans import Scales
from pcsimp_ros.errors import SettingError
from pcsimp_ros.settings import Settings
from support.clouds import awkward, room, street


def contours_of(xyz, directions=4):
    cloud, _ = order(xyz, 1)
    contours = Contours(np.zeros((1, 3)), directions)
    contours.update(cloud, np.zeros(cloud.size, np.int32), 1)
    return contours, cloud.unit


def test_both_densities_of_a_box_worked_by_hand():
    # The corners of a 2 x 4 x 6 box: areas 8, 24 and 12 times mean heights 3, 1 and 2.
    corners = (np.mgrid[:2, :2, :2].reshape(3, -1).T * (2, 4, 6)).astype(float)
    contours, unit = contours_of(corners)
    assert contours.volumes("area", 0) * unit**3 == pytest.approx([72], rel=1e-5)
    # The diagonal extents give (a + b)² / 2, which is averaged with a * b.
    by_extent = (8 + 18) / 2 * 3 + (24 + 50) / 2 * 1 + (12 + 32) / 2 * 2
    assert contours.volumes("extent", 0) * unit**3 == pytest.approx([by_extent], rel=1e-5)


def test_the_contour_of_a_diamond_is_the_diamond():
    contours, unit = contours_of(np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0.0]]))
    corners = polygons(contours.lo[0, 0], contours.hi[0, 0]) * unit
    assert {*map(tuple, corners.round(5).tolist())} == {(1, 0), (0, 1), (-1, 0), (0, -1)}


@pytest.mark.parametrize("estimate", ["area", "extent"])
@pytest.mark.parametrize("shape", [(1, 1, 0), (1, 0, 0)], ids=["flat", "straight"])
def test_flat_and_straight_clusters_have_a_density_that_grows_with_their_size(shape, estimate):
    contours, _ = contours_of(room(200) * shape)
    assert 0 < contours.volumes(estimate, 1)[0] < np.inf
    small = contours.volumes(estimate, 1)[0]
    contours.lo, contours.hi, contours.heights = (
        2 * contours.lo,
        2 * contours.hi,
        2 * contours.heights,
    )
    assert contours.volumes(estimate, 1)[0] > 1.5 * small


def test_sigma_comes_from_the_setting_or_the_scanner():
    cloud, _ = order(room(), 1)
    lms100 = Settings(scanner_step=0.5, scanner_range=20, scanner_error=0.012)
    sigmas = [Scales.of(cloud, 5, s).sigma * cloud.unit**3 for s in (lms100, Settings(sigma=0.25))]
    assert sigmas == pytest.approx([0.75 * 0.174533**2 * 0.024, 0.25], rel=1e-4)


def test_mean_shift_ignores_points_beyond_the_bandwidth():
    xyz = np.array([0, 1, 2, 3, 14.0])[:, None] * (1, 0, 0)
    assert density_kmeans(xyz, 1, bandwidth=5).centers[0, 0] == pytest.approx(1.5)
    assert density_kmeans(xyz, 1, bandwidth=50).centers[0, 0] == pytest.approx(4)


def test_the_density_stop_saves_iterations():
    runs = {"sigma": 1e9}, {}, {"density_stop": False}
    at_once, usual, unstopped = (density_kmeans(room(), 30, **r).iterations for r in runs)
    assert 1 == at_once < usual < unstopped


def test_without_the_stop_it_is_lloyds_algorithm():
    xyz = room()
    found = density_kmeans(xyz, 12, density_stop=False, bandwidth=100, max_iterations=1000)
    means = [xyz[found.labels == c].mean(axis=0) for c in range(12)]
    assert np.allclose(found.centers, means, atol=1e-4)


def test_random_starts_follow_the_seed():
    a, b, c = (density_kmeans(room(), 20, start="random", seed=s).labels for s in (1, 1, 2))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


@pytest.mark.parametrize("k", [100, 1000])
def test_labels_are_nearest_centres_and_inertia_rivals_scikit_learns(k):
    xyz = street()[::8].astype(float)
    found = density_kmeans(xyz, k)
    distances = np.linalg.norm(xyz - found.centers[found.labels], axis=1)
    assert len(np.unique(found.labels)) == len(found.centers) == k
    assert np.allclose(distances, cKDTree(found.centers).query(xyz)[0], atol=1e-4)
    peer = KMeans(k, init="random", n_init=1, random_state=0).fit(xyz)
    assert np.square(distances).sum() <= 1.05 * peer.inertia_


@pytest.mark.parametrize("start", ["split", "random"])
def test_awkward_clouds_get_labels_for_exactly_their_valid_rows(start):
    for seed in range(60):
        xyz = awkward(seed)
        found = density_kmeans(xyz, 1 + seed, start=start)
        assert np.array_equal(found.labels >= 0, (np.abs(xyz) <= 1e15).all(axis=1))
        assert len(set(found.labels) - {-1}) == len(found.centers) == len(found.tree) <= 1 + seed


def test_k_must_be_positive():
    with pytest.raises(SettingError, match="k must be"):
        density_kmeans(room(), 0)
