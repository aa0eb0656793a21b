"""A sender and a receiver around a node in another process."""

import os
import struct
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray

from pcsimp_ros.io.messages import CLOUD
from pcsimp_ros.ros import qos
from pcsimp_ros.ros.launcher import keep_local, node_process, wait_for
from pcsimp_ros.ros.messages import message_class
from pcsimp_ros.ros.player import ros_node, spinning

PROFILE = Path(__file__).parents[1] / "config" / "fastdds_large_clouds.xml"
LARGE_CLOUDS = {f"{name}_DEFAULT_PROFILES_FILE": str(PROFILE) for name in ("FASTRTPS", "FASTDDS")}


def stamped(data: bytes, stamp: int) -> bytes:
    """A serialized message that starts with a header, under another stamp."""
    return b"".join([data[:4], struct.pack("<iI", *divmod(stamp, 10**9)), memoryview(data)[12:]])


def paced(count: int, rate: float) -> Iterator[int]:
    start = time.monotonic()
    for step in range(count):
        time.sleep(max(start + step / rate - time.monotonic(), 0))
        yield step


class Rig:
    def __init__(self, node: Any, process: Any, folder: Path) -> None:
        self.node, self.process, self.folder = node, process, folder
        self.sent: dict[int, float] = {}
        self.latencies: dict[int, float] = {}
        self.answered = 0
        self.status: dict[str, str] = {}
        cloud, profile = message_class(CLOUD), qos.profile(100)
        node.create_subscription(cloud, "/pcsimp/points", self._on_cloud, profile, raw=True)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_status, 10)

    def _on_cloud(self, data: bytes) -> None:
        sec, nanosec = struct.unpack_from("<iI", data, 4)
        stamp = sec * 10**9 + nanosec
        self.answered += 1
        if stamp in self.sent:
            self.latencies[stamp] = (time.monotonic() - self.sent[stamp]) * 1e3

    def _on_status(self, array: Any) -> None:
        self.status = {entry.key: entry.value for entry in array.status[0].values}

    def publisher(self, msgtype: str, topic: str, depth: int = 10) -> Any:
        publisher = self.node.create_publisher(message_class(msgtype), topic, qos.profile(depth))
        wait_for(publisher.get_subscription_count, f"a subscriber on {topic}")
        return publisher

    def send(self, publisher: Any, data: bytes, stamp: int) -> None:
        message = stamped(data, stamp)
        self.sent[stamp] = time.monotonic()
        publisher.publish(message)

    def percentiles(self, stamps: Sequence[int]) -> list[str]:
        found = [self.latencies[stamp] for stamp in stamps if stamp in self.latencies]
        return [f"{value:.1f}" for value in np.percentile(found, [50, 99])]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def rig(
    launch: Callable[[], Any] | None = None, *, profile: bool = False, **parameters: Any
) -> Iterator[Rig]:
    """Runs pcsimp_node with the parameters, or else the process that `launch` gives.

    With `profile` the sender, and only the sender, has the Fast DDS profile for large clouds.
    """
    keep_local()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((folder / "node.log").open("w"))
        parameters = {"map_file": str(folder / "map.pcd"), **parameters}
        with patch.dict(os.environ, LARGE_CLOUDS if profile else {}):
            node = stack.enter_context(ros_node("benchmark"))
        process = stack.enter_context(launch() if launch else node_process(parameters, {}, log))
        made = Rig(node, process, folder)
        stack.enter_context(spinning(node))
        yield made
