import pytest

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import differences
from pcsimp_ros.evaluation.differences import Frame, Limits
from support.clouds import room


@pytest.fixture
def frame():
    """A frame whose reference has the same points."""
    given, kept, wanted = map(PointCloud.from_xyz, (room(), room()[::10], room()[::10]))
    return Frame(0, given, kept, wanted, has_reference=True)


def test_the_same_points_are_within_a_tolerance_without_being_measured(frame, monkeypatch):
    monkeypatch.delattr(differences, "Reference")
    assert frame.problem(Limits(0.01, {})) is None


def test_the_same_points_are_still_held_to_limits_in_metres(frame):
    assert "its mean error" in frame.problem(Limits(0.01, {"mean": 0.001}))
