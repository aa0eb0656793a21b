import numpy as np
import pytest

from pcsimp_ros import compress, decompress
from pcsimp_ros.codec import container, points
from pcsimp_ros.errors import InputError, SettingError
from support.maps import gaps, in_order, street


@pytest.mark.parametrize("seed", range(40))
def test_every_point_comes_back_on_the_lattice_with_its_own_fields(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 3, 50, 2000]))
    spans = rng.choice([1, 2, 40, 10**4, 10**10], 3)
    steps = rng.integers(-spans, spans, (count, 3)) * (rng.random(3) > 0.2)
    fields = {
        "ring": rng.integers(0, 64, count).astype("u2"),
        "stamp": rng.integers(-(2**63), 2**63, count),
        "normal": rng.normal(size=count).astype("f4"),
    }
    found = decompress(compress((steps + 0.3) / 100, fields, precision=0.01, frame="mäp"))
    assert (found.frame, found.is_measured) == ("mäp", True)
    assert [v.dtype for v in found.fields.values()] == [v.dtype for v in fields.values()]

    def rows(lattice, columns):
        bits = [values.view(f"i{values.itemsize}") for values in columns.values()]
        return in_order(lattice.astype(np.int64), *bits)

    assert np.array_equal(rows(np.rint(found.xyz * 100.0), found.fields), rows(steps, fields))


@pytest.mark.parametrize("seed", range(5))
def test_points_that_follow_each_other_are_coded_as_a_sequence(seed):
    rng = np.random.default_rng(seed)
    steps = np.cumsum(rng.integers(-1, 2, (3000, 3)) + rng.integers(-50, 50, 3), axis=0)
    stamps = np.arange(3000) * 10**5 + 2**62
    stamps[rng.integers(3000)] = -(2**63)
    data = compress(steps / 100, {"stamp": stamps}, precision=0.01)
    assert container.unpack(data, 10**6).tiles[0].kind is container.Kind.SEQUENCE
    found = decompress(data)
    assert np.array_equal(np.rint(found.xyz * 100.0), steps)
    assert np.array_equal(found.fields["stamp"], stamps)


def test_utm_coordinates_keep_a_millimetre():
    xyz = street() + np.array([500_123.4567, 5_403_700.891, 310.0])
    found = decompress(compress(xyz)).xyz
    assert len(found) == len(xyz)
    assert gaps(xyz, found).max() < 0.001


@pytest.mark.parametrize(("size", "step"), [(0.16, 1e-5), (50, 1e-3), (5000, 1e-3)])
def test_the_default_step_is_a_millimetre_or_finer_for_a_small_object(size, step):
    xyz = np.random.default_rng(0).random((500, 3)) * size
    assert points.default_step(xyz) == pytest.approx(step)
    assert points.default_step(np.round(xyz * 100, 2)) == 0.01


def test_a_second_compression_changes_nothing():
    xyz = street()
    intensity = np.random.default_rng(0).random(len(xyz)).astype("f4")
    once = decompress(compress(xyz, {"intensity": intensity}, precision=0.01))
    twice = decompress(compress(once.xyz, once.fields, precision=0.01))
    assert np.array_equal(*(in_order(c.xyz, c.fields["intensity"]) for c in (once, twice)))


@pytest.mark.parametrize(
    ("values", "settings", "error"),
    [
        (np.arange(100, dtype="f4") / 100, {}, 0),
        (np.arange(100, dtype="f4") / 255, {}, 0),
        (np.arange(100, dtype="u2") * 600, {}, 0),
        (np.sqrt(np.arange(100.0)), {}, 10 / 512),
        (np.arange(100, dtype="u1") + 156, {"intensity_precision": 10}, 5),
    ],
)
def test_intensity_has_its_stated_precision(values, settings, error):
    xyz = np.arange(300.0).reshape(100, 3)
    found = decompress(compress(xyz, {"intensity": values}, **settings))
    back = found.fields["intensity"][np.argsort(found.xyz[:, 0])]
    worst = np.abs(back - values.astype(float)).max()
    assert error / 4 <= worst <= error


def test_packed_colours_are_exact_and_fields_can_be_left_out():
    rng = np.random.default_rng(0)
    xyz = np.arange(3000.0).reshape(-1, 3)
    fields = {"rgb": rng.integers(0, 2**32, 1000, "u4").view("f4"), "ring": np.arange(1000)}
    found = decompress(compress(xyz, fields, keep_fields="color"))
    assert list(found.fields) == ["rgb"]
    assert found.fields["rgb"][np.argsort(found.xyz[:, 0])].tobytes() == fields["rgb"].tobytes()
    assert decompress(compress(xyz, fields, keep_fields="none")).fields == {}


def test_the_bytes_do_not_depend_on_the_threads():
    for settings in {"precision": 0.01}, {"bytes": 8000}:
        assert compress(street(), threads=1, **settings) == compress(
            street(), threads=3, **settings
        )


def test_a_region_is_decoded_from_its_own_tiles_alone():
    data = compress(street(), precision=0.01)
    whole = decompress(data).xyz
    tiles = container.unpack(data, 10**6).tiles
    low, high = tiles[0].bounds().mean(axis=0)[:2] + np.array([[-2], [2]])
    damaged = data[:-1] + bytes([data[-1] ^ 1])
    inside = whole[((whole[:, :2] >= low) & (whole[:, :2] <= high)).all(axis=1)]
    assert len(inside) > 100
    assert np.array_equal(decompress(damaged, region=(low, high)).xyz, inside)
    with pytest.raises(InputError, match="damaged"):
        decompress(damaged)


def test_invalid_rows_are_left_out_and_nothing_is_a_cloud_too():
    assert len(decompress(compress([[1, 2, 3], [np.nan, 0, 0], [3e38, 0, 0]])).xyz) == 1
    assert decompress(compress(np.zeros((0, 3)), bytes=200)).xyz.shape == (0, 3)


def test_more_repeats_than_a_tile_holds_are_all_kept():
    assert len(decompress(compress(np.ones((100_000, 3)))).xyz) == 100_000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bytes": 500, "max_error": 1}, "give one"),
        ({"ratio": 0.5}, "does not use ratio"),
        ({"precision": 1e-30}, "too fine"),
        ({"bytes": 100, "frame": "f" * 100}, "so few bytes"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(SettingError, match=message):
        compress(street(), **settings)


def test_real_frames_are_smaller_than_draco_and_laz(kitti, tmp_path):
    from pcsimp_ros.io import files
    from pcsimp_ros.settings import Settings

    sizes = {}
    for suffix in ".pcsimp", ".drc", ".laz":
        files.write(tmp_path / f"a{suffix}", kitti[3], Settings(precision=0.01))
        sizes[suffix] = (tmp_path / f"a{suffix}").stat().st_size
    assert sizes.pop(".pcsimp") < min(sizes.values())
