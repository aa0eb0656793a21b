"""Runs jobs on a Dask cluster whose machines see the same files under the same paths."""

from collections.abc import Generator, Sequence
from typing import Any

from pcsimp_ros.cli.batch.jobs import Job, run_job
from pcsimp_ros.cli.console import say
from pcsimp_ros.cli.results import Outcome
from pcsimp_ros.errors import SettingError, brief
from pcsimp_ros.extras import need

CONNECT_SECONDS = 10
DIED = "it ended each worker that tried it; if memory ran out, give the workers more"


def run_on_cluster(jobs: Sequence[Job], address: str) -> Generator[Outcome, None, None]:
    """Yields each job's outcome as it ends. Dask gives a lost worker's jobs to the others."""
    distributed = need("distributed")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"no Dask scheduler answers at {address} ({brief(error)}); "
            "give the address that dask scheduler prints"
        ) from error
    with client:
        if not client.nthreads():
            say(f"waiting for a worker; start one with: dask worker {address}")
        # Dask blames all the jobs on a worker that keeps dying, so each is then tried alone.
        suspects = yield from _run_together(jobs, client)
        for job in suspects:
            if (yield from _run_together([job], client)):
                yield Outcome(job.name, error=DIED)


def _run_together(jobs: Sequence[Job], client: Any) -> Generator[Outcome, None, list[Job]]:
    """Yields outcomes, and returns the jobs that Dask gave up because their workers died."""
    distributed = need("distributed")
    submitted = {
        client.submit(run_job, job, pure=False, priority=-place): job
        for place, job in enumerate(jobs)
    }
    given_up = []
    for future in distributed.as_completed(submitted, loop=client.loop):
        job = submitted.pop(future)
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            given_up.append(job)
            continue
        except Exception as error:
            # The job's own errors are in its outcome, so this one is Dask's.
            outcome = Outcome(job.name, error=f"the cluster could not run it: {brief(error)}")
        finally:
            future.release()  # Otherwise Dask would do the job again if its worker died later.
        yield outcome
    return given_up
