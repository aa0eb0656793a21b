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


def keep_local() -> None:
    """Confines this process and its children to loopback, in a domain that few robots use."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
    for name in "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI":
        os.environ.pop(name, None)
    for prefix in "FASTRTPS", "FASTDDS":  # a profile could bring its own transports
        os.environ.pop(f"{prefix}_DEFAULT_PROFILES_FILE", None)


@contextmanager
def node_process(
    parameters: Mapping[str, Any], remaps: Mapping[str, str], log: IO[Any] | int
) -> Iterator["subprocess.Popen[bytes]"]:
    """Ends the node as Ctrl-C would."""
    command = [sys.executable, "-m", "pcsimp_ros.ros.main", "--ros-args"]
    for name, value in parameters.items():
        text = (
            "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).lower()
        )
        command += ["-p", f"{name}:={text}"]
    for name, target in remaps.items():
        command += ["-r", f"{name}:={target}"]
    with subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_for(holds: Callable[[], Any], what: str, seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise PcsimpError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.005)
