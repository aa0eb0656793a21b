"""A real Dask scheduler with two workers, all on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import ExitStack, contextmanager

import pytest

from pcsimp_ros.cli.batch.cluster import DIED, run_on_cluster
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.results import Result
from support import bags, drives, require, sites

require("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def running(module, *arguments):
    with subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)]) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return found


def stop_while_writing(process, folder):
    """Stops the process at a moment when there is a draft with a file in it."""

    def is_caught():
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.01)
        if any(folder.glob(f".*.partial-*.{process.pid}/*/*.mcap")):
            return True
        process.send_signal(signal.SIGCONT)
        return False

    wait_until(is_caught)


@pytest.fixture
def fleet(tmp_path, pcsimp):
    bags.record(tmp_path / "one", bags.frames(60))
    for number in range(12):
        shutil.copytree(tmp_path / "one", tmp_path / f"fleet/run_{number}")
    assert pcsimp("simplify", tmp_path / "fleet", "-o", tmp_path / "local")[0] == 0
    return tmp_path / "fleet"


def start_scheduler(stack, folder):
    contact = folder / "scheduler.json"
    flags = [*LOOPBACK, "--scheduler-file", contact]
    stack.enter_context(running("dask", "scheduler", "--port", 0, *flags))
    wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
    return json.loads(contact.read_text())["address"]


def test_a_job_that_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    def work(options):
        time.sleep(0.2)  # By then the next job is queued on this worker.
        if options.dies:
            os.kill(os.getpid(), signal.SIGKILL)
        return Result()

    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    jobs = [Job(str(n), work, Namespace(dies=n == 0), [], []) for n in range(4)]
    with ExitStack() as stack:
        address = start_scheduler(stack, tmp_path)
        flags = [*LOOPBACK, "--nthreads", 1, "--local-directory", tmp_path]
        stack.enter_context(running("dask", "worker", address, *flags))
        errors = {outcome.name: outcome.error for outcome in run_on_cluster(jobs, address)}
    assert errors == {"0": DIED, "1": "", "2": "", "3": ""}


def test_a_worker_that_is_killed_midway_changes_no_output(fleet, tmp_path):
    out = tmp_path / "out"
    with ExitStack() as stack:
        address = start_scheduler(stack, tmp_path)
        flags = [*LOOPBACK, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
        victim = stack.enter_context(running("dask", "worker", address, *flags))
        command = "simplify", fleet, "-o", out, "--scheduler", address
        client = stack.enter_context(running("pcsimp_ros.cli.main", *command))
        stop_while_writing(victim, out)
        stack.enter_context(running("dask", "worker", address, *flags))
        wait_until(lambda: any(out.glob("run_*")))
        victim.kill()
        assert client.wait(90) == 0
    assert bags.files_in(out) == bags.files_in(tmp_path / "local")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_local_run_that_was_ended_midway_is_finished_by_the_next(fleet, tmp_path, pcsimp, number):
    out = tmp_path / "out"
    with running("pcsimp_ros.cli.main", "simplify", fleet, "-o", out) as process:
        wait_until(lambda: any(out.glob("run_*")))
        process.send_signal(number)
        assert process.wait(30) in (130, -signal.SIGKILL)
    assert len(list(out.glob("run_*"))) < 12
    assert pcsimp("simplify", fleet, "-o", out)[0] == 0
    assert bags.files_in(out) == bags.files_in(tmp_path / "local")


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, pcsimp, monkeypatch):
    monkeypatch.setattr("pcsimp_ros.cli.batch.cluster.CONNECT_SECONDS", 0.5)
    bags.record(tmp_path / "fleet/one", bags.frames(1))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        code, _, errors = pcsimp("info", tmp_path / "fleet", "--scheduler", address)
    assert (code, f"no Dask scheduler answers at {address}" in errors) == (2, True)


def test_a_fleet_gives_the_same_site_on_a_cluster(tmp_path, pcsimp):
    for number in range(3):
        entries = sites.drive(range(4 * number, 4 * number + 6))
        bags.record(tmp_path / f"fleet/run_{number}", drives.in_order(entries))
    assert pcsimp("map", tmp_path / "fleet", "-o", tmp_path / "local.site")[0] == 0
    with ExitStack() as stack:
        address = start_scheduler(stack, tmp_path)
        stack.enter_context(running("dask", "worker", address, "--no-nanny", *LOOPBACK))
        words = "-o", tmp_path / "cluster.site", "--scheduler", address
        assert pcsimp("map", tmp_path / "fleet", *words)[0] == 0
    assert bags.files_in(tmp_path / "cluster.site") == bags.files_in(tmp_path / "local.site")
