"""Each driver's per-point times, at any time since its clock started."""

import numpy as np
import pytest

from pcsimp_ros.cloud.header import SECOND, Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.point_times import UnusableTimesError, point_times

CONVENTIONS = {
    "nanoseconds from the stamp": lambda _, delays: np.rint(delays * 1e9).astype("u4"),
    "seconds from the stamp": lambda _, delays: delays.astype("f4"),
    "milliseconds from the stamp": lambda _, delays: (delays * 1e3).astype("f4"),
    "absolute seconds": lambda stamp, delays: stamp + delays,
    "absolute microseconds": lambda stamp, delays: np.rint((stamp + delays) * 1e6).astype("u8"),
    "absolute nanoseconds": lambda stamp, delays: (stamp + delays) * 1e9,
}


def times_of(values, stamp):
    header = Header(round(stamp * SECOND), "lidar")
    return point_times(PointCloud.from_xyz(np.ones((len(values), 3)), {"t": values}, header=header))


@pytest.mark.parametrize("first", [0, 5e-6, 49e-6, 0.002, 0.03])
@pytest.mark.parametrize("name", CONVENTIONS)
def test_times_are_read_alike_at_any_stamp(name, first):
    """`first` is the delay of the first beam that has a return."""
    delays = np.linspace(first, 0.1, 50)
    for stamp in 0.1, 0.5, 1, 1.02, 2, 5, 30, 49, 2000, 49_000, 1.7e9:
        found = times_of(CONVENTIONS[name](stamp, delays), stamp)
        assert found / SECOND == pytest.approx(delays, abs=2e-6), stamp


@pytest.mark.parametrize("stamp", [0.2, 1.05, 1.7e9])
def test_times_before_the_stamp_keep_their_sign(stamp):
    delays = np.linspace(-0.1, 0, 50)
    for values in delays, stamp + delays + 1e-3:
        assert times_of(values, stamp) / SECOND == pytest.approx(delays, abs=1.1e-3)


def test_a_sensors_own_clock_starts_at_the_stamp_and_five_seconds_are_no_sweep():
    delays = np.linspace(0, 0.1, 50)
    assert times_of(900 + delays, 1.7e9) / SECOND == pytest.approx(delays, abs=1e-6)
    with pytest.raises(UnusableTimesError):
        times_of(1.7e9 + 50 * delays, 1.7e9)
