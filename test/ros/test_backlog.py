from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from pcsimp_ros.io.messages import read_message
from pcsimp_ros.ros.backlog import MOST_FRAMES, Arrival, Backlog
from support.messages import cloud, plain

MAX_DELAY = 0.15


@pytest.fixture
def work(monkeypatch):
    """Plays (stamp, arrival time, sensor) to a worker that takes `each` seconds a frame.

    Returns how long each answered frame waited, by its place in the input. The tenth frame
    takes `stall` seconds more.
    """
    clock = SimpleNamespace(monotonic=lambda: clock.now)
    monkeypatch.setattr("pcsimp_ros.ros.backlog.time", clock)

    def run(frames, each, max_delay=MAX_DELAY, stall=0, shortened=None, evenly=False):
        coming, drops, waits, clock.now = deque(enumerate(frames)), [], {}, 0.0
        backlog, places = Backlog(max_delay, drops.append, skips_evenly=evenly), {}
        if shortened:
            backlog.shorten_delay(shortened)
        for _ in frames:
            if not (coming or len(backlog)):
                break
            if not len(backlog):
                assert backlog.take(0) is None  # The worker asks before the next frame has come.
            while coming and (coming[0][1][1] <= clock.now or not len(backlog)):
                place, (stamp, when, sensor) = coming.popleft()
                frame = read_message(plain(cloud([], stamp=round(stamp * 1e9), frame_id=sensor)), 1)
                places[id(frame)], clock.now = place, max(clock.now, when)
                backlog.put(Arrival(frame, when))
            taken = backlog.take()
            waits[places[id(taken.cloud)]] = clock.now - taken.time
            clock.now += each + (stall if len(waits) == 10 else 0)
        assert len(waits) + sum(drops) == len(frames)
        return waits

    return run


def stream(rate, seconds, start=0, held=(0, 0), sensors="a"):
    """Frames sent between the two times of `held` arrive at the second."""
    stamps = [start + n / rate for n in range(seconds * rate)]
    return [(t, held[1] if held[0] <= t < held[1] else t, s) for t in stamps for s in sensors]


@pytest.mark.parametrize("hold_up", [0.3, 1, 3])
@pytest.mark.parametrize("each", [0.02, 0.075])
def test_the_burst_after_a_hold_up_is_worked_off(work, hold_up, each):
    waits = work(stream(10, 20, held=(2, 2 + hold_up)), each)
    assert list(waits) == list(range(200))
    assert waits[199] == 0


def test_each_sensors_hold_ups_are_told_by_its_own_stamps(work):
    other_clock = [(t + 1000, when, "b") for t, when, _ in stream(10, 10)]
    frames = sorted(stream(10, 10, held=(2, 4)) + other_clock, key=lambda frame: frame[1])
    assert len(work(frames, 0.03)) == 200


def test_spells_of_overload_never_leave_the_output_stale(work):
    waits = work(stream(200, 2) + stream(200, 2, start=5), 0.025)
    assert max(waits.values()) <= MAX_DELAY + 1e-6
    assert {399, 799} <= set(waits)


def test_a_hold_up_under_overload_excuses_only_itself_and_not_for_long(work):
    waits = work(stream(200, 6, held=(2, 2.1)), 0.025)
    assert max(waits.values()) <= MAX_DELAY + 0.1
    assert max(wait for place, wait in waits.items() if place > 600) <= MAX_DELAY + 1e-6


@pytest.mark.parametrize(("stall", "answered"), [(0.4, 30), (2, 11)])
def test_a_stall_costs_frames_only_if_catching_up_would_take_long(work, stall, answered):
    assert len(work(stream(10, 3), 0.03, stall=stall)) == answered


@pytest.mark.parametrize(("max_delay", "answered"), [(60, 2), (None, 10)])
def test_a_shortened_delay_skips_sooner_unless_nothing_may_be_dropped(work, max_delay, answered):
    assert len(work(stream(10, 1), 5, max_delay, shortened=3)) == answered


def test_a_late_worker_skips_to_each_sensors_newest(work):
    assert sorted(work(stream(3, 1, sensors="ab"), 5)) == [0, 4, 5]


def test_without_max_delay_nothing_is_skipped(work):
    assert list(work(stream(3, 1, sensors="ab"), 5, None)) == list(range(6))


def test_a_full_backlog_drops_its_oldest(work):
    assert list(work([(0, 0, "a")] * (MOST_FRAMES + 3), 0)) == list(range(3, MOST_FRAMES + 3))


def test_a_lossless_backlog_says_when_it_is_full_and_never_blocks(monkeypatch):
    arrival = Arrival(read_message(plain(cloud([[1, 2, 3]])), 1), 0)
    monkeypatch.setattr("pcsimp_ros.ros.backlog.MOST_BYTES_IF_LOSSLESS", MOST_FRAMES * arrival.size)
    backlog = Backlog(None, pytest.fail)
    for _ in range(MOST_FRAMES + 1):
        assert backlog.has_room()
        backlog.put(arrival)
    assert not backlog.has_room()
    backlog.take()
    assert backlog.has_room()


@pytest.mark.parametrize(("slowness", "widest_step"), [(1.2, 2), (1.9, 4), (3, 8)])
def test_a_map_that_cannot_keep_up_skips_frames_evenly(work, slowness, widest_step):
    waits = work(stream(10, 300, sensors="ab"), slowness / 20, 10, evenly=True)
    for sensor in 0, 1:
        frames = [place // 2 for place in waits if place % 2 == sensor]
        assert np.diff([*frames, 3000]).max() <= widest_step
        assert len(frames) > 0.95 * 3000 / slowness
    assert max(waits.values()) < 20


def test_a_maps_full_backlog_keeps_frames_from_the_whole_stretch(work):
    frames = [(0, 0, "a")] * (MOST_FRAMES + 1)
    assert list(work(frames, 0, evenly=True)) == list(range(0, MOST_FRAMES + 1, 2))
