import time

from pcsimp_ros.io.frame import read_frame
from pcsimp_ros.ros.backlog import MOST_FRAMES, Arrival, Backlog
from support.messages import cloud, plain


def drain(patience, age, count=6):
    drops = []
    backlog = Backlog(patience, drops.append)
    for n in range(count):
        frame = read_frame(plain(cloud([], stamp=n, frame_id="ab"[n % 2])), 1)
        backlog.put(Arrival(frame, time.monotonic() - age))
    backlog.close()
    return [arrival.frame.header.stamp for arrival in iter(backlog.take, None)], sum(drops)


def test_a_burst_within_the_patience_is_kept():
    assert drain(60, 0) == ([0, 1, 2, 3, 4, 5], 0)


def test_a_late_worker_skips_to_each_sensors_newest():
    assert drain(1, 5) == ([4, 5], 4)


def test_without_patience_nothing_is_skipped():
    assert drain(None, 5) == ([0, 1, 2, 3, 4, 5], 0)


def test_a_full_backlog_drops_its_oldest():
    assert drain(60, 0, MOST_FRAMES + 3) == (list(range(3, MOST_FRAMES + 3)), 3)
