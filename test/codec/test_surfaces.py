from dataclasses import replace

import numpy as np
import pytest

from pcsimp_ros import compress, decompress
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.codec.encoder import encode, encode_cells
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


def resumed(data, more, budget):
    earlier = decode(data, 2)
    cloud = replace(PointCloud.from_xyz(np.vstack([earlier.xyz, more])), file=earlier.file)
    return encode(cloud, Settings(map_bytes=budget)).data


def test_saving_again_loses_nothing_where_nothing_is_new():
    xyz = street()
    data = first = compress(xyz, bytes=4000)
    assert resumed(first, np.zeros((0, 3)), 4000) == first
    for turn in range(6):
        corner = xyz[xyz[:, 0] > 32] + np.random.default_rng(turn).normal(0, 0.01, 3)
        data = resumed(data, corner, 4000)
        assert len(data) <= 4000
    assert two_way(xyz, decompress(data).xyz) < 1.02 * two_way(xyz, decompress(first).xyz)


def test_saving_again_does_not_blur_the_intensity():
    xyz = street()
    intensity = np.where(np.abs(xyz[:, 0] - 20) < 0.6, 250, 20).astype("f4")
    settings = Settings(map_bytes=6000)
    first = encode(PointCloud.from_xyz(xyz, {"intensity": intensity}), settings).data
    again = decode(encode(decode(first, 2), settings).data, 2)
    assert np.array_equal(again.records, decode(first, 2).records)


def test_filled_in_points_that_are_stored_as_points_get_a_note():
    filled_in = decode(compress(street(), bytes=4000), 2)
    assert "not measurements" in " ".join(encode(filled_in, Settings()).notes)


def test_what_was_cleaned_away_goes_and_what_is_new_comes():
    xyz = street()
    earlier = decode(compress(xyz, bytes=4000), 2)
    pole = np.linspace((20, 0, 0.5), (20, 0, 3), 100)
    left = earlier.xyz[earlier.xyz[:, 0] > 5]
    cloud = replace(PointCloud.from_xyz(np.vstack([left, pole])), file=earlier.file)
    found = decompress(encode(cloud, Settings(map_bytes=4000)).data).xyz
    assert found[:, 0].min() > 2
    assert gaps(pole, found).max() < 0.5


def test_a_map_that_grows_over_five_runs_is_nearly_as_good_as_from_one():
    runs = [street(start) for start in (0, 2, 4, 6, 8)]
    data = compress(runs[0], bytes=6000)
    for run in runs[1:]:
        data = resumed(data, run, 6000)
    whole = np.vstack(runs)
    at_once = two_way(whole, decompress(compress(whole, bytes=6000)).xyz)
    assert len(data) <= 6000
    assert two_way(whole, decompress(data).xyz) < 1.35 * at_once
