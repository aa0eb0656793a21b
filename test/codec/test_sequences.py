"""A sensor's sweep is coded along its rings, whichever way its driver orders them."""

import numpy as np
import pytest

from pcsimp_ros import compress, decompress, kernels
from pcsimp_ros.codec import container
from pcsimp_ros.evaluation import simulator
from support.maps import in_order

BEAMS = 32


@pytest.fixture(scope="module")
def sweep():
    """The points come column by column, and the rays that hit nothing are left out."""
    return simulator.spinning_frame(simulator.driving(10), 0.0, BEAMS, 1500).xyz


def kinds(data):
    return {tile.kind for tile in container.unpack(data, 10**6).tiles}


def test_interleaved_rings_take_about_the_bytes_of_whole_rings_and_fewer_than_the_tree(sweep):
    by_column = compress(sweep)
    by_ring = compress(sweep.reshape(-1, BEAMS, 3).transpose(1, 0, 2).reshape(-1, 3))
    shuffled = compress(np.random.default_rng(0).permutation(sweep))
    assert kinds(by_column) == kinds(by_ring) == {container.Kind.SEQUENCE}
    assert kinds(shuffled) == {container.Kind.POINTS}
    assert len(by_column) < 1.05 * len(by_ring)
    assert len(by_column) < 0.9 * len(shuffled)
    assert np.array_equal(in_order(decompress(by_column).xyz), in_order(decompress(shuffled).xyz))


def test_a_second_return_from_the_same_place_costs_next_to_nothing(sweep):
    twice = np.repeat(sweep, 2, axis=0)
    data = compress(twice)
    assert len(data) < 1.06 * len(compress(sweep))
    once = decompress(compress(sweep)).xyz
    assert np.array_equal(in_order(decompress(data).xyz), in_order(np.repeat(once, 2, axis=0)))


def test_a_sweep_is_not_coded_as_a_tree_too_beyond_a_short_trial(sweep, monkeypatch):
    coded, encode = [], kernels.encode_points

    def counting(points, *arguments, **keywords):
        coded.append(len(points))
        return encode(points, *arguments, **keywords)

    monkeypatch.setattr(kernels, "encode_points", counting)
    compress(sweep)
    assert sum(coded) < len(sweep) / 10


def test_points_in_no_order_are_not_coded_as_a_sequence_too(sweep, monkeypatch):
    xyz = np.random.default_rng(0).permutation(sweep)
    expected = compress(xyz)
    monkeypatch.setattr(kernels, "encode_sequence", None)
    assert compress(xyz) == expected


@pytest.mark.parametrize("seed", range(20))
def test_numbers_of_every_width_come_back(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 300, 3000]))
    widths = rng.integers(0, 64, (5, 1)) + rng.integers(0, 64, (5, count)) * (seed % 2)
    streams = rng.integers(-(2**63), 2**63, (5, count)) >> np.minimum(widths, 63)
    streams[:3] = streams[:3, np.sort(rng.integers(0, count, count))]
    data = kernels.encode_sequence(streams)
    assert np.array_equal(kernels.decode_sequence(data, count, 5, container.VERSION), streams)


@pytest.mark.parametrize("seed", range(10))
def test_chains_hold_each_point_once(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 257, 5000]))
    axes = rng.integers(0, rng.choice([1, 5, 2**28]), (3, count))
    assert np.array_equal(np.sort(kernels.chain_order(axes)), np.arange(count))


@pytest.mark.parametrize("step", [0.004, 0.001])
def test_a_depth_image_is_in_order_too_but_gets_the_tree_which_is_smaller(step):
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[-1:1:160j, -1:1:160j].reshape(2, -1)
    depths = 0.4 + 0.1 * rows + 0.03 * np.sin(4 * columns) + rng.normal(0, 0.0003, len(rows))
    xyz = np.column_stack([columns * depths, rows * depths, depths])
    shuffled = compress(rng.permutation(xyz), precision=step)
    assert len(compress(xyz, precision=step)) < 1.02 * len(shuffled)
