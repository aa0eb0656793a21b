"""Runs the node in a process of its own, on a private ROS graph: for the demo and for tests."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from pcsimp_ros.errors import PcsimpError

PRIVATE_DOMAINS = range(50, 100)
SHUTDOWN_TIME = 30
"""Seconds that the node gets to save its map before it is killed."""
POLL_PERIOD = 0.005


def keep_local() -> None:
    """Confines this process and its children to loopback, in a domain that few robots use."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(PRIVATE_DOMAINS[os.getpid() % len(PRIVATE_DOMAINS)])
    for name in "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI":
        os.environ.pop(name, None)
    for prefix in "FASTRTPS", "FASTDDS":  # A profile could bring its own transports.
        os.environ.pop(f"{prefix}_DEFAULT_PROFILES_FILE", None)


@contextmanager
def node_process(
    parameters: Mapping[str, Any],
    remaps: Mapping[str, str],
    log: IO[Any] | int,
    entry: str = "main",
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts the node with these parameters and remappings, and ends it as Ctrl-C would.

    `entry` is the function of `ros.main` that the process runs.
    """
    program = f"from pcsimp_ros.ros.main import {entry}; raise SystemExit({entry}())"
    command = [sys.executable, "-c", program, "--ros-args"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={_as_yaml(value)}"]
    for name, target in remaps.items():
        command += ["-r", f"{name}:={target}"]
    with subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(SHUTDOWN_TIME)
            except subprocess.TimeoutExpired:
                process.kill()


def _as_yaml(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return str(value).lower()


def wait_for(holds: Callable[[], Any], what: str, seconds: float = 20) -> None:
    """Returns once the condition holds, or raises an error that says what was awaited."""
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise PcsimpError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(POLL_PERIOD)
