"""Two network namespaces, joined only by a slow link that loses packets. This needs root."""

import fcntl
import os
import random
import select
import struct
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
LARGEST_PACKET = 2048


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


class PoorLink:
    """The kernel's token bucket limits the rate. A thread carries the packets, and drops some."""

    def __init__(self, undo: ExitStack, bitrate: int, loss: float) -> None:
        self.names = [f"pcsimp{os.getpid()}{end}" for end in "ab"]
        self.sent = 0
        """Bytes that have left the first namespace."""
        self._loss = loss
        self._is_open = True
        self._ends = []
        for number, name in enumerate(self.names, start=1):
            run(f"ip netns add {name}")
            undo.callback(run, f"ip netns delete {name}")
            end = os.open("/dev/net/tun", os.O_RDWR)
            undo.callback(os.close, end)
            fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
            self._ends.append(end)
            run(f"ip link set {name} netns {name}")
            run(f"ip -n {name} address add 192.0.2.{number}/24 dev {name}")
            run(f"ip -n {name} link set lo up")
            run(f"ip -n {name} link set {name} up")
            run(f"ip -n {name} route add 224.0.0.0/4 dev {name}")
            run(f"tc -n {name} qdisc add dev {name} root tbf rate {bitrate} burst 4k latency 500ms")
        thread = threading.Thread(target=self._carry)
        thread.start()
        undo.callback(thread.join)
        undo.callback(setattr, self, "_is_open", False)

    def _carry(self) -> None:
        rng = random.Random(0)
        while self._is_open:
            for end in select.select(self._ends, [], [], 0.2)[0]:
                packet, place = os.read(end, LARGEST_PACKET), self._ends.index(end)
                self.sent += len(packet) * (place == 0)
                if rng.random() >= self._loss:
                    os.write(self._ends[1 - place], packet)


@contextmanager
def poor_link(bitrate: int, loss: float) -> Iterator[PoorLink]:
    with ExitStack() as undo:
        yield PoorLink(undo, bitrate, loss)
