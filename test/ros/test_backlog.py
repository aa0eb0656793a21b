from types import SimpleNamespace
from unittest.mock import patch

from pcsimp_ros.io.frame import read_frame
from pcsimp_ros.ros.backlog import MOST_FRAMES, Arrival, Backlog
from support.messages import cloud, plain


def arrival(n, when):
    return Arrival(read_frame(plain(cloud([], stamp=n, frame_id="ab"[n % 2])), 1), when)


def at(seconds):
    return patch("pcsimp_ros.ros.backlog.time", SimpleNamespace(monotonic=lambda: seconds))


def drain(patience, age, count=6, busy=0):
    """Takes frames that are `age` seconds old, `busy` seconds after the worker last waited."""
    drops = []
    with at(0):
        backlog = Backlog(patience, drops.append)
    with at(1000):
        assert backlog.take(0) is None
    with at(1000 + busy):
        for n in range(count):
            backlog.put(arrival(n, 1000 + busy - age))
        backlog.close()
        return [taken.frame.header.stamp for taken in iter(backlog.take, None)], sum(drops)


def test_a_rested_worker_works_off_a_burst_however_late():
    assert drain(1, 5) == ([0, 1, 2, 3, 4, 5], 0)


def test_a_busy_worker_that_keeps_up_skips_nothing():
    assert drain(1, 0.5, busy=20) == ([0, 1, 2, 3, 4, 5], 0)


def test_a_busy_worker_that_is_late_skips_to_each_sensors_newest():
    assert drain(1, 5, busy=20) == ([4, 5], 4)


def test_without_patience_nothing_is_skipped():
    assert drain(None, 5, busy=20) == ([0, 1, 2, 3, 4, 5], 0)


def test_a_full_backlog_drops_its_oldest():
    assert drain(60, 0, MOST_FRAMES + 3) == (list(range(3, MOST_FRAMES + 3)), 3)
