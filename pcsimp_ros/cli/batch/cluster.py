"""Runs jobs on a Dask cluster whose machines see the same files under the same paths."""

from collections.abc import Generator, Sequence

from pcsimp_ros.cli.batch.jobs import Job, run_job
from pcsimp_ros.cli.console import say
from pcsimp_ros.cli.results import Outcome
from pcsimp_ros.errors import SettingError, brief
from pcsimp_ros.extras import need

CONNECT_SECONDS = 10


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
        names = {
            client.submit(run_job, job, pure=False, priority=-place): job.name
            for place, job in enumerate(jobs)
        }
        for future in distributed.as_completed(names, loop=client.loop):
            name = names.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                # The job's own errors are in its outcome, so this one is Dask's.
                outcome = Outcome(name, error=f"the cluster could not run it: {brief(error)}")
            future.release()  # Otherwise Dask would do the job again if its worker died later.
            yield outcome
