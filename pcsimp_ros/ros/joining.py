"""Lets a new Fast DDS participant hear the answers to its first announcement.

Fast DDS announces a participant just before it connects the threads that receive, which throw away
whatever they read in between. A peer on the same machine often answers within that gap, and then
stays unknown until it next announces itself, up to 3 s later. Threads that share their creator's
core and may not preempt it leave the answer queued until the gap has closed, unless other work
takes the core in between.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcsimp_ros.ros.lossless import is_fast_dds


@contextmanager
def joining() -> Iterator[None]:
    """Surround the creation of a context's first node. A scheduling policy given to us is kept."""
    if not is_fast_dds() or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    allowed, core, plain = os.sched_getaffinity(0), {_current_core()}, os.sched_param(0)
    settled = _threads() - {threading.get_native_id()}
    with suppress(OSError):  # some sandboxes forbid it
        os.sched_setaffinity(0, core)
        os.sched_setscheduler(0, os.SCHED_BATCH, plain)
    try:
        yield
    finally:
        while heirs := _threads() - settled:
            for thread in heirs:
                with suppress(OSError):  # it has ended
                    if os.sched_getaffinity(thread) == core:  # or else a DDS profile has set it
                        os.sched_setaffinity(thread, allowed)
                    if os.sched_getscheduler(thread) == os.SCHED_BATCH:
                        os.sched_setscheduler(thread, os.SCHED_OTHER, plain)
            settled |= heirs


def _threads() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/task")}


def _current_core() -> int:
    return int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])
