"""A real Dask scheduler with two workers, all on loopback."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from support import bags, require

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


def test_a_worker_that_is_killed_midway_changes_no_output(fleet, tmp_path):
    contact, out = tmp_path / "scheduler.json", tmp_path / "out"
    with ExitStack() as stack:
        flags = [*LOOPBACK, "--scheduler-file", contact]
        stack.enter_context(running("dask", "scheduler", "--port", 0, *flags))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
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
