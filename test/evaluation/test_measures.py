import numpy as np
import pytest

from pcsimp_ros.evaluation import peers, scene, simulator
from pcsimp_ros.evaluation.measures import Reference
from support.clouds import corner_scan, room


def test_a_shifted_wall_has_plane_error_only_across_itself():
    reference = Reference(corner_scan())
    errors = reference.errors(corner_scan() + np.array([0, 0.01, 0]))
    assert [errors[m] for m in ("mean", "rms", "feature", "worst")] == pytest.approx([0.01] * 4)
    assert errors["plane"] == pytest.approx(0.005, rel=0.05)  # one wall of the two


def test_repeats_and_invalid_points_do_not_count():
    xyz = np.array([[0, 0, 1], [0, 0, 1], [3, 0, 1], [np.nan, 0, 0]])
    assert Reference(xyz).errors(xyz[:1])["mean"] == 1.5


def test_the_voxel_grid_matches_the_count_and_keeps_the_central_point():
    assert len(peers.voxel_grid(room(), peers.voxel_size(room(), 600))) == pytest.approx(600, abs=3)
    line = np.array([0, 0.4, 0.9, 1.2, 1.3, 1.9])[:, None] * (1, 0, 0)
    assert peers.voxel_grid(line, 1).tolist() == [1, 4]


def test_rays_hit_the_road_and_a_lamp_post():
    directions = np.array([[[0.6, 0, -0.8]], [[0, 1, 0]], [[0.6, 0, 0.8]]])
    ranges, _ = scene.cast(np.array([5, 0, 4.8]), directions, 80)
    assert ranges[:, 0] == pytest.approx([6, 6.33, np.inf])


def test_the_lms100_has_its_data_sheets_geometry_and_noise():
    scans = [simulator.lms100_scan(simulator.driving(0), t) for t in (0, 1)]
    first, second = (scan["ranges"] for scan in scans)
    assert len(first) == 541
    assert np.degrees(scans[0]["angle_max"] - scans[0]["angle_min"]) == pytest.approx(270)
    assert (first - second)[first > 0].std() / np.sqrt(2) == pytest.approx(0.012, rel=0.15)
