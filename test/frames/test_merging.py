import pytest

from pcsimp_ros.frames.merger import Merger
from support import messages
from support.clouds import room
from support.frames import read, through


def test_a_sensor_that_stops_delays_the_other_by_at_most_a_period_and_not_for_long():
    merger, delays, sizes = Merger(["a", "b"]), [], []
    for tick in range(200):
        now, groups = tick / 100, []
        for topic, phase, last in ("a", 0, 200), ("b", 3, 100):
            if tick % 10 == phase and tick < last:
                groups += merger.add((topic, ""), now, tick * 10**7, now)
        for group in [*groups, *merger.advance(now)]:
            delays.append(now - min(group))
            sizes.append(len(group))
    assert sizes == [2] * 10 + [1] * 10
    assert max(delays) <= 0.1 + 1e-9
    assert delays[-7:] == [0] * 7


def groups_of(arrivals):
    """Takes (time, topic, stamp) in hundredths of a second, and gives each group's stamps."""
    merger, groups = Merger(["a", "b"]), []
    for time, topic, stamp in sorted(arrivals):
        groups += merger.advance(time / 100)
        groups += merger.add((topic, ""), stamp, stamp * 10**7, time / 100)
    return groups


@pytest.mark.parametrize("latencies", [(3, 2), (2, 3), (2, 9), (9, 2)])
@pytest.mark.parametrize("lost", [[0], [30], [30, 40], [30, 50]])
def test_frames_of_one_time_are_merged_again_after_a_loss(latencies, lost):
    stamps = range(0, 150, 10)
    arrivals = [(stamp + latencies[0], "a", stamp) for stamp in stamps]
    arrivals += [(stamp + latencies[1], "b", stamp) for stamp in stamps if stamp not in lost]
    groups = groups_of(arrivals)
    assert all(len(set(group)) == 1 for group in groups)
    assert groups[-5:] == [[stamp, stamp] for stamp in stamps[-5:]]


@pytest.mark.parametrize("offset", [5, 8, 50, 100_000])
def test_sensors_that_are_out_of_step_or_on_other_clocks_are_still_merged(offset):
    arrivals = [(time, "a", time) for time in range(0, 150, 10)]
    arrivals += [(time + 4, "b", time + offset) for time in range(0, 150, 10)]
    assert [len(group) for group in groups_of(arrivals)[-12:]] == [2] * 12


def test_fields_of_different_types_keep_their_meaning_or_are_left_out():
    a = read(messages.cloud(room(9), 24, "rgb@12:u4 t@16:u4 ring@20:u1", frame_id="a"))
    b = read(messages.cloud(room(7) + 9, 24, "rgb@12:f4 t@16:f4 ring@20:u2", frame_id="b"))
    whole = through(a, b, tf=[("a", "b", 0)], merge=True, target_frame="a").whole
    assert whole.names == ("x", "y", "z", "rgb", "ring")
    assert whole.records["rgb"].tobytes() == a.records["rgb"].tobytes() + b.records["rgb"].tobytes()
    assert whole.records["ring"].tolist() == [*a.records["ring"], *b.records["ring"]]


def test_sensors_whose_stamps_are_spread_over_the_period_make_one_cloud():
    times = range(0, 150, 10)
    arrivals = [(t + 2 * n, name, t + 2 * n) for t in times for n, name in enumerate("abcde")]
    assert [len(group) for group in groups_of(arrivals)[-12:]] == [5] * 12


def test_slow_sensors_are_merged():
    arrivals = [(t + 30 * n, name, t) for t in range(0, 2000, 200) for n, name in enumerate("ab")]
    assert [len(group) for group in groups_of(arrivals)[-8:]] == [2] * 8
