"""A map that is saved again and again keeps its old places as they were."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pcsimp_ros import compress, decompress
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec import container
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.codec.encoder import DESCRIBED_AFRESH, encode
from pcsimp_ros.settings import Settings
from support.maps import gaps, in_order, room, street, two_way

NOTHING = np.zeros((0, 3))
WALLS = room(0)[0][::3]
FLAT = WALLS * (1, 1, 0)
KINDS = {
    "surfaces": (WALLS, {"map_bytes": 2000}),
    "cells": (WALLS, {"map_bytes": 32_000}),
    "a 2D map": (FLAT, {"map_bytes": 1500}),
    "surfaces within an error": (WALLS, {"max_error": 0.3}),
    "cells within an error": (WALLS, {"max_error": 0.03}),
}


def resumed(data, more, keep=lambda xyz: xyz, **settings):
    earlier = decode(data, 2)
    cloud = replace(PointCloud.from_xyz(np.vstack([keep(earlier.xyz), more])), file=earlier.file)
    return encode(cloud, Settings(**settings)).data


@pytest.mark.parametrize("kind", KINDS)
def test_with_nothing_new_the_file_stays_byte_for_byte(kind):
    xyz, settings = KINDS[kind]
    first = compress(xyz, **settings)
    assert resumed(first, NOTHING, **settings) == first


@pytest.mark.parametrize("kind", KINDS)
def test_new_places_are_added_and_the_old_one_stays_point_for_point(kind):
    xyz, settings = KINDS[kind]
    data = first = compress(xyz, **settings)
    if "map_bytes" in settings:
        settings = {"map_bytes": settings["map_bytes"] * 3 // 2}
    for run in 1, 2, 3:
        place = xyz[xyz[:, 0] < np.percentile(xyz[:, 0], 3)] + (50 * run, 0, 0)
        data = resumed(data, place, **settings)
        allowed = settings.get("max_error") or 3 * two_way(xyz, decompress(first).xyz)
        assert gaps(place, decompress(data).xyz).mean() < allowed
    found = decompress(data).xyz
    assert np.allclose(in_order(found[found[:, 0] < 25]), in_order(decompress(first).xyz))


@pytest.mark.parametrize("kind", ["surfaces", "cells"])
def test_a_new_place_is_kept_however_sparse(kind):
    xyz, settings = KINDS[kind]
    place = 10 * xyz[::1000] + (500, 0, 0)
    found = decompress(resumed(compress(xyz, **settings), place, **settings)).xyz
    assert gaps(place, found).max() < 1


@pytest.mark.parametrize(
    ("name", "value", "less"), [("map_bytes", 2000, 900), ("max_error", 0.3, 1)]
)
def test_a_note_says_when_old_places_are_described_afresh(name, value, less):
    earlier = decode(compress(WALLS, **{name: value}), 2)
    assert DESCRIBED_AFRESH not in encode(earlier, Settings(**{name: value})).notes
    assert DESCRIBED_AFRESH in encode(earlier, Settings(**{name: less})).notes


def test_a_small_new_place_does_not_cost_a_full_file_its_old_ones():
    first = compress(WALLS, bytes=20_000)
    budget, place = len(first) + 90, WALLS[np.argsort(WALLS[:, 0])[:200]] + (50, 0, 0)
    data = resumed(first, place, map_bytes=budget)
    assert len(data) <= budget
    assert gaps(decompress(first).xyz, decompress(data).xyz).max() < 1e-5
    assert gaps(place, decompress(data).xyz).max() < 1


@pytest.mark.parametrize("error", [0.03, 0.3])
def test_max_error_still_holds_after_cleaning_and_a_coarser_one_saves_bytes(error):
    first = compress(WALLS, max_error=error)
    middle = np.median(WALLS[:, 0])

    def half(xyz):
        return xyz[xyz[:, 0] > middle]

    given = half(decompress(first).xyz)
    found = decompress(resumed(first, NOTHING, half, max_error=error)).xyz
    assert max(gaps(given, found).max(), gaps(found, given).max()) <= error
    assert gaps(found[found[:, 0] > middle + 10 * error], given).max() < 1e-5
    assert len(resumed(first, NOTHING, max_error=4 * error)) < len(first) / 1.5


@pytest.mark.parametrize("kind", ["surfaces", "cells"])
def test_a_field_that_the_file_lacked_moves_no_point(kind):
    xyz, settings = KINDS[kind]
    earlier = decode(compress(xyz, **settings), 2)
    cloud = earlier.with_columns({"intensity": np.full(len(earlier), 64, "f4")})
    found = decode(encode(cloud, Settings(map_bytes=settings["map_bytes"] * 6 // 5)).data, 2)
    assert np.array_equal(in_order(found.xyz), in_order(earlier.xyz))
    assert set(found.records["intensity"]) == {64}


def test_saving_again_loses_nothing_where_nothing_is_new():
    xyz = street()
    data = first = compress(xyz, bytes=4000)
    for turn in range(6):
        corner = xyz[xyz[:, 0] > 32] + np.random.default_rng(turn).normal(0, 0.01, 3)
        data = resumed(data, corner, map_bytes=4000)
        assert len(data) <= 4000
    assert two_way(xyz, decompress(data).xyz) < 1.02 * two_way(xyz, decompress(first).xyz)


def test_saving_again_does_not_blur_the_intensity():
    xyz = street()
    intensity = np.where(np.abs(xyz[:, 0] - 20) < 0.6, 250, 20).astype("f4")
    settings = Settings(map_bytes=6000)
    first = encode(PointCloud.from_xyz(xyz, {"intensity": intensity}), settings).data
    again = decode(encode(decode(first, 2), settings).data, 2)
    assert np.array_equal(again.records, decode(first, 2).records)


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
        data = resumed(data, run, map_bytes=6000)
    whole = np.vstack(runs)
    at_once = two_way(whole, decompress(compress(whole, bytes=6000)).xyz)
    assert len(data) <= 6000
    assert two_way(whole, decompress(data).xyz) < 1.35 * at_once


def test_surfaces_of_version_1_stay_point_for_point_beside_new_places():
    first = (Path(__file__).with_name("version_1") / "surfaces.pcsimp").read_bytes()
    old = decompress(first).xyz
    middle, end = np.median(old[:, 0]), old[:, 0].max()
    place = WALLS + np.array([end + 100, 0, 0])
    data = resumed(first, place, lambda xyz: xyz[xyz[:, 0] > middle], map_bytes=len(first))
    found = decompress(data).xyz
    assert {tile.version for tile in container.unpack(data, 10**7).tiles} == {1, 2}
    assert gaps(old[old[:, 0] > middle + 20], found).max() < 1e-5
    assert gaps(place, found).mean() < 0.2
