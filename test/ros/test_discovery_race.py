import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support import require

require("rclpy")

from pcsimp_ros.ros.workarounds.discovery_race import avoiding_discovery_race  # noqa: E402


def scheduling(thread=0):
    return os.sched_getscheduler(thread), frozenset(os.sched_getaffinity(thread))


def test_threads_born_while_joining_wait_their_turn_only_until_it_ends():
    before = scheduling()
    with ThreadPoolExecutor(1) as pool:
        with avoiding_discovery_race():
            policy, cores = pool.submit(scheduling).result()
        assert (policy, len(cores)) == (os.SCHED_BATCH, 1)
        assert pool.submit(scheduling).result() == scheduling() == before


def test_a_failure_to_join_restores_the_scheduling():
    before = scheduling()
    with pytest.raises(ZeroDivisionError), avoiding_discovery_race():
        print(1 / 0)
    assert scheduling() == before


def test_a_policy_that_the_user_chose_is_kept():
    found = []

    def start():
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        with avoiding_discovery_race():
            found.append(scheduling())
        found.append(scheduling())

    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    assert found == [(os.SCHED_BATCH, scheduling()[1])] * 2


def test_every_thread_of_the_node_runs_as_its_parent_does(graph):
    graph.start(mode="both")
    graph.sender()
    found = []
    for task in Path(f"/proc/{graph.process.pid}/task").iterdir():
        with suppress(ProcessLookupError):
            found.append(scheduling(int(task.name)))
    assert len(found) > 5
    assert set(found) == {scheduling()}
