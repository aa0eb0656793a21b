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

from pcsimp_ros.ros.workarounds.blocking_publish import is_fast_dds

_CORE_FIELD = 36
"""The place of the processor number in /proc/*/stat, counted from after the command's name."""


@contextmanager
def avoiding_discovery_race() -> Iterator[None]:
    """Surrounds the creation of a context's first node. A policy that the user set is kept."""
    if not is_fast_dds() or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    allowed_cores = os.sched_getaffinity(0)
    own_core = {_current_core()}
    priority = os.sched_param(0)
    unaffected = _threads() - {threading.get_native_id()}
    with suppress(OSError):  # Some sandboxes forbid this.
        os.sched_setaffinity(0, own_core)
        os.sched_setscheduler(0, os.SCHED_BATCH, priority)
    try:
        yield
    finally:
        # New threads have inherited the settings, and may start others while they are restored.
        while affected := _threads() - unaffected:
            for thread in affected:
                with suppress(OSError):  # The thread has ended.
                    if os.sched_getaffinity(thread) == own_core:  # Otherwise a profile has set it.
                        os.sched_setaffinity(thread, allowed_cores)
                    if os.sched_getscheduler(thread) == os.SCHED_BATCH:
                        os.sched_setscheduler(thread, os.SCHED_OTHER, priority)
            unaffected |= affected


def _threads() -> set[int]:
    return {int(name) for name in os.listdir("/proc/self/task")}


def _current_core() -> int:
    fields = Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()
    return int(fields[_CORE_FIELD])
