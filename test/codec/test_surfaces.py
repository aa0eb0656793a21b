import numpy as np
import pytest

from pcsimp_ros import compress, decompress, kernels
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec import container, leaves, surfaces
from pcsimp_ros.codec.container import size_of
from pcsimp_ros.codec.encoder import encode_cells
from pcsimp_ros.codec.pricing import Pricing
from pcsimp_ros.codec.samples import sample
from pcsimp_ros.codec.search_rules import USUAL_PRICE
from pcsimp_ros.settings import Settings
from support.maps import DOOR, POLE, gaps, room, street, two_way


def test_more_bytes_give_a_better_map_and_never_one_byte_too_many():
    xyz, errors = street(), []
    for budget in 100, 400, 1500, 6000, 25_000, 100_000, 400_000:
        data = compress(xyz, bytes=budget)
        found = decompress(data)
        assert len(data) <= budget
        assert len(data) > 0.9 * budget or budget == 100 or found.is_measured
        errors.append(two_way(xyz, found.xyz))
    assert errors == sorted(errors, reverse=True)
    assert found.is_measured


@pytest.mark.parametrize("seed", range(20))
def test_any_small_cloud_fits_its_budget(seed):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(rng.choice([1, 5, 300, 5000]), 3)) ** rng.choice([1, 7])
    xyz = xyz * rng.choice([0, 1e-3, 1, 1e3], 3) + rng.choice([0, 1e6])
    budget = int(rng.integers(150, 1500))
    data = compress(xyz, {"intensity": rng.random(len(xyz))}, bytes=budget)
    assert len(data) <= budget
    assert len(decompress(data).xyz) > 0


def test_surfaces_beat_plain_cells_of_three_times_the_bytes_and_have_no_long_tail():
    xyz = street()
    cells = encode_cells(PointCloud.from_xyz(xyz), 0.3, Settings())
    found = decompress(compress(xyz, bytes=len(cells) // 3)).xyz
    error = two_way(xyz, found)
    assert error < two_way(xyz, decompress(cells).xyz)
    assert np.percentile(gaps(xyz, found), 99) < 4 * error
    assert np.percentile(gaps(found, xyz), 99) < 4 * error


@pytest.mark.parametrize("budget", [300, 600, 2000])
@pytest.mark.parametrize("seed", range(5))
def test_a_doorway_stays_open_and_a_pole_stays(seed, budget):
    xyz, place = room(seed)
    found = decompress(compress(xyz, bytes=budget)).xyz
    heights = np.linspace(0.5, 1.5, 11)
    ways = [place([(x, 0, z) for z in heights]) for x in np.linspace(*DOOR, 10)]
    assert max(gaps(way, found).min() for way in ways) > 0.15
    assert gaps(place([(*POLE, z) for z in np.linspace(0.5, 2.5, 11)]), found).max() < 0.6


@pytest.mark.parametrize("error", [0.02, 0.2, 0.5])
@pytest.mark.parametrize("offset", [0, 5e6])
def test_max_error_holds_in_both_directions(error, offset):
    xyz = np.vstack([room(1)[0], [[300, 20, 7]]]) + offset
    found = decompress(compress(xyz, max_error=error)).xyz
    assert gaps(xyz, found).max() <= error
    assert gaps(found, xyz).max() <= error


def test_a_flat_map_stays_at_its_height():
    xyz = room(0)[0][:20_000]
    xyz[:, 2] = 0.37
    assert np.abs(decompress(compress(xyz, bytes=300)).xyz[:, 2] - 0.37).max() < 0.005


def test_surfaces_carry_intensity_and_colour_but_no_other_field():
    xyz = street()
    is_left = xyz[:, 1] > 0
    fields = {
        "intensity": np.where(is_left, 200, 30).astype("f4"),
        "rgb": np.where(is_left, 0xF01020, 0x1020F0).astype("u4"),
        "ring": np.arange(len(xyz)),
    }
    found = decompress(compress(xyz, fields, bytes=5000))
    assert list(found.fields) == ["intensity", "rgb"]
    for side, intensity, red in (found.xyz[:, 1] > 2, 200, 240), (found.xyz[:, 1] < -2, 30, 16):
        assert np.abs(found.fields["intensity"][side] - intensity).max() <= 8
        assert set(found.fields["rgb"][side] >> 16) == {red}


def test_points_that_fit_stay_points_however_few_bytes_each_takes():
    xyz = np.mgrid[0:4:0.02, 0:4:0.02, 0:1].reshape(3, -1).T
    size = len(compress(xyz))
    assert size < len(xyz)
    assert decompress(compress(xyz, bytes=size)).is_measured
    assert not decompress(compress(xyz, bytes=size - 1)).is_measured


def test_a_cloud_too_wide_for_millimetres_still_fits_its_bytes():
    xyz = room(0)[0][:2000] * 1e13
    assert len(compress(xyz, bytes=20_000)) <= 20_000


def test_a_sparse_map_beats_plain_cells_and_its_lone_points_do_not_swell_into_clumps():
    xyz = street()[::7]
    cells = encode_cells(PointCloud.from_xyz(xyz), 0.12, Settings())
    found = decompress(compress(xyz, bytes=len(cells))).xyz
    assert two_way(xyz, found) < 0.9 * two_way(xyz, decompress(cells).xyz)
    assert len(found) < 4 * len(xyz)


def test_a_dense_map_is_filled_more_densely_than_a_sparse_one():
    def fill(xyz):
        return leaves.read(container.unpack(compress(xyz, bytes=3000), 10**7).tiles[0])[0].fill

    assert fill(room(0)[0]) > fill(street()[::10])


def test_a_map_of_many_regions_fills_its_bytes_with_hardly_any_searched_twice(monkeypatch):
    monkeypatch.setattr(surfaces, "TILE_SAMPLES", 2500)
    samples = sample(street(), 0.12, Settings())
    regions = surfaces.regions(samples)
    usual = sum(size_of(leaves.encode(region.search(USUAL_PRICE), None)) for region in regions)
    budget, searches, search = round(0.85 * usual), [], surfaces.Region.search
    monkeypatch.setattr(surfaces.Region, "search", lambda *a: searches.append(a) or search(*a))
    assert 0.97 * budget <= size_of(Pricing(samples, None, 1).fit(budget)) <= budget
    assert len(searches) < 1.4 * len(regions)


def test_points_that_do_not_fit_are_not_all_coded_to_find_that_out(monkeypatch):
    calls, encode = [], kernels.encode_points
    monkeypatch.setattr(
        kernels, "encode_points", lambda *a, **k: calls.append(a) or encode(*a, **k)
    )
    compress(np.random.default_rng(0).permutation(room(0)[0]), bytes=500, threads=1)
    assert len(calls) == 1


@pytest.mark.parametrize("budget", [2000, 4000, 8000, 14_000])
def test_thinly_sampled_walls_fill_their_bytes_and_stay_surfaces(budget):
    xyz = room(0)[0][::3]
    data = compress(xyz, bytes=budget)
    assert len(data) > 0.9 * budget
    assert two_way(xyz, decompress(data).xyz) < 0.05
