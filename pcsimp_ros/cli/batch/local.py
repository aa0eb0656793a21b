"""Runs jobs in a pool of processes on this machine."""

import multiprocessing
import signal
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from pcsimp_ros.cli.batch.jobs import Job, run_job
from pcsimp_ros.cli.results import Outcome
from pcsimp_ros.process import end_with_parent, prepare_process

DIED = "its process was killed or crashed; if memory ran out, give fewer --jobs or fewer --points"


def run_locally(jobs: Sequence[Job], workers: int) -> Generator[Outcome, None, None]:
    """Yields each job's outcome as it ends."""
    waiting = list(jobs)
    while waiting:
        unfinished = yield from _run_in_pool(waiting, workers)
        # A process that dies takes the pool with it. The jobs under way are then tried alone.
        suspects, waiting = unfinished[:workers], unfinished[workers:]
        for job in suspects:
            if (yield from _run_in_pool([job], 1)):
                yield Outcome(job.name, error=DIED)


def _run_in_pool(jobs: list[Job], workers: int) -> Generator[Outcome, None, list[Job]]:
    """Yields outcomes until the jobs are done or a process dies, and returns the jobs left."""
    others = set(multiprocessing.active_children())
    unfinished = {job.name: job for job in jobs}
    context = multiprocessing.get_context("spawn")  # A fork would not have the kernels' threads.
    with ProcessPoolExecutor(min(workers, len(jobs)), context, _prepare_worker) as pool:
        try:
            for future in as_completed([pool.submit(run_job, job) for job in jobs]):
                if not isinstance(future.exception(), BrokenProcessPool):
                    outcome = future.result()
                    del unfinished[outcome.name]
                    yield outcome
        except BrokenProcessPool:
            pass  # It broke while it was still being given the jobs.
        finally:
            if unfinished:
                for process in set(multiprocessing.active_children()) - others:
                    process.kill()
    return list(unfinished.values())


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all of them.
    end_with_parent()
    prepare_process()
