"""What every method promises."""

import numpy as np
import pytest

from pcsimp_ros import simplify
from pcsimp_ros.errors import InputError
from pcsimp_ros.evaluation.measures import Reference
from support.clouds import awkward, room, street

pytestmark = pytest.mark.parametrize(
    "method",
    [{}, {"method": "paper"}, {"method": "paper", "partition": "density"}],
    ids=["adaptive", "paper", "paper-density"],
)
LINE = np.arange(1000.0)[:, None] * (1, 2, 3)
CASES = {
    "empty": np.zeros((0, 3)),
    "one point": np.ones((1, 3)),
    "identical": np.full((500, 3), 7.0),
    "five positions twenty times": np.tile(np.arange(15.0).reshape(5, 3), (20, 1)),
    "signed zeros": np.array([[0.0, 0, 1], [-0.0, 0, 1], [0, 0, 0]]),
    "collinear": LINE,
    "planar": room(3000) * (1, 1, 0),
    "lattice": np.mgrid[:12, :12, :12].reshape(3, -1).T.astype(float),
    "all invalid": np.full((50, 3), np.nan),
    "some invalid": np.vstack([room(2000), [[np.nan, 0, 0], [0, np.inf, 0], [0, 0, 3.4e38]] * 300]),
    "far stray": np.vstack([room(2000), [[1e6, 1e6, 1e6]]]),
    "utm": room(2000) + np.array([5e5, 4e6, 0]),
    "two sites": np.vstack([room(1000), room(1000) * 1e-3 + 4e9]),
    "halving for ever": 0.5 ** np.arange(1070)[:, None] * (1, 1, 1),
}


def check(xyz, result, wanted):
    valid = (np.abs(xyz) <= 1e15).all(axis=1)
    distinct = {*map(tuple, xyz[valid].tolist())}
    count = min(wanted or max(100, round(0.1 * int(valid.sum()))), len(distinct))
    assert len(result.indices) == len({*map(tuple, xyz[result.indices].tolist())}) == count
    assert valid[result.indices].all()
    assert (np.diff(result.indices) > 0).all()
    assert np.array_equal(result.tree.labels >= 0, valid)
    assert np.array_equal(result.tree.labels[result.indices], result.cluster)
    assert ((result.membership >= 0) & (result.membership <= 1)).all()


@pytest.mark.parametrize("points", [None, 1, 10, 999, 10**6])
@pytest.mark.parametrize("case", CASES)
def test_exact_count_of_distinct_valid_points(case, points, method):
    check(CASES[case], simplify(CASES[case], points=points, **method), points)


def test_promises_hold_on_awkward_clouds(method):
    for seed in range(120):
        xyz = awkward(seed)
        points = int(np.random.default_rng(seed).integers(1, len(xyz) + 2))
        check(xyz, simplify(xyz, points=points, **method), points)


def test_the_result_depends_on_neither_threads_nor_earlier_frames(method):
    first = simplify(street(), threads=1, **method).indices
    simplify(room(), **method)
    for threads in 2, 7:
        assert np.array_equal(simplify(street(), threads=threads, **method).indices, first)


def test_strides_alignment_and_byte_order_do_not_matter(method):
    xyz = room().astype("f4")
    packed = np.zeros(len(xyz), [("flag", "u1"), ("xyz", "f4", 3)])
    packed["xyz"] = xyz
    expected = simplify(xyz, **method).indices
    for same in packed["xyz"], np.asfortranarray(xyz), xyz[::-1].copy()[::-1], xyz.astype(">f8"):
        assert np.array_equal(simplify(same, **method).indices, expected)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**30])
def test_no_unit_is_assumed(scale, method):
    assert np.array_equal(
        simplify(room() * scale, **method).indices, simplify(room(), **method).indices
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda xyz: xyz + np.array([5e5, 4e6, 0]),
        lambda xyz: xyz * 1000 / 25.4,
        lambda xyz: np.vstack([xyz, [[1e9, 1e9, 1e9]]]),
    ],
    ids=["utm", "inches", "far stray"],
)
def test_quality_survives_an_offset_a_unit_or_a_stray(change, method):
    xyz, reference = room(), Reference(room())
    kept = simplify(change(xyz), points=600, **method).indices
    usual = reference.errors(xyz[simplify(xyz, points=600, **method).indices])["mean"]
    assert reference.errors(xyz[kept[kept < len(xyz)]])["mean"] < 1.03 * usual


def test_sparse_points_all_come_out(method):
    xyz = np.arange(-4.0, 6)[:, None] * (0, 0, 1)
    assert simplify(xyz, points=100, **method).indices.tolist() == list(range(10))


def test_the_tree_is_safe_from_later_changes_to_the_input(method):
    xyz = room()
    result = simplify(xyz, **method)
    xyz[:] = np.nan
    assert len(result.tree.points_in_box([-1] * 3, [5] * 3)) == len(xyz)


@pytest.mark.parametrize(
    "xyz",
    [np.zeros((5, 2)), np.zeros(3), np.array([["a"] * 3]), np.broadcast_to(np.ones(3), (10**9, 3))],
    ids=["two columns", "flat", "text", "past the limit"],
)
def test_an_unusable_array_is_refused(xyz, method):
    with pytest.raises(InputError):
        simplify(xyz, **method)


def test_equal_scenes_far_apart_get_equal_shares(method):
    scene = street()[::4].astype(float)
    xyz = np.vstack([scene, scene + np.array([5e5, 5.2e6, 0])])
    result = simplify(xyz, **method)
    assert (result.indices < len(scene)).mean() == pytest.approx(0.5, abs=0.02)
    assert np.ptp(result.tree.centers[:, 1]) == pytest.approx(5.2e6, rel=1e-3)


def test_a_setting_that_would_be_ignored_is_refused(method):
    with pytest.raises(ValueError, match="does not use max_range"):
        simplify(room(), max_range=3, **method)
