"""Runs a command on one recording or on a folder of them, and reports what became of each."""

import argparse
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress

from pcsimp_ros.cli import reports, results
from pcsimp_ros.cli.batch.cluster import run_on_cluster
from pcsimp_ros.cli.batch.jobs import Job, Work
from pcsimp_ros.cli.batch.ledger import Entry
from pcsimp_ros.cli.batch.local import run_locally
from pcsimp_ros.cli.console import progress, say, show, show_table
from pcsimp_ros.cli.options import count
from pcsimp_ros.cli.outputs import check_output_folder
from pcsimp_ros.cli.results import Outcome
from pcsimp_ros.errors import OutputError, PcsimpError, SettingError
from pcsimp_ros.io.atomic import remove_abandoned_drafts
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.settings import cores

MOST_PICTURED = 10
"""A page has pictures of no more failed recordings than this, so that a browser can open it."""
_PATH_FLAGS = ("input", "against", "extend", "trajectory", "output", "picture", "save_trajectory")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for reports, and for a folder of recordings."""
    reports.add_arguments(parser)
    text = "Replace output that exists already, and do again what was done before."
    parser.add_argument("--force", action="store_true", help=text)
    group = parser.add_argument_group("A folder of recordings")
    text = "Work on this many recordings at once. The default is one for each core."
    group.add_argument("--jobs", type=count, metavar="N", help=text)
    text = "Run on the Dask cluster with this scheduler, such as tcp://10.0.0.1:8786."
    group.add_argument("--scheduler", metavar="ADDRESS", help=text)


def run(options: argparse.Namespace, work: Work, jobs: Sequence[Job]) -> int:
    """Does the jobs, or if there are none, the work on the input itself. Returns the exit code."""
    if not jobs:
        return _run_one(options, work)
    output = getattr(options, "output", None)
    if output:
        check_output_folder(output, options.input)
    reports.check_paths(options, [path for job in jobs for path in (*job.inputs, *job.outputs)])
    found = _run_all(options, [Entry(job, output) for job in jobs])
    outcomes = [found[job.name] for job in jobs]
    reports.write(options, outcomes)
    for outcome in outcomes:
        for line in [] if outcome.is_skipped else outcome.transcript.said:
            say(f"{outcome.name}: {line}")
    show_table(results.table(outcomes))
    for outcome in outcomes:
        for problem in outcome.problems:
            show(f"{outcome.status.value} {outcome.name}: {problem}")
    show(results.summary(outcomes))
    return results.exit_code(outcomes)


def _run_one(options: argparse.Namespace, work: Work) -> int:
    if options.scheduler:
        raise SettingError(
            f"--scheduler is for a folder of recordings, which {options.input} is not"
        )
    paths = [path for name in _PATH_FLAGS if (path := getattr(options, name, None))]
    reports.check_paths(options, paths)
    outcome = Outcome(options.input.name)
    started = time.perf_counter()
    try:
        outcome.result = work(options)
    except PcsimpError as error:
        outcome.error = str(error)
        reports.write(options, [outcome])  # Otherwise an earlier run's report would still stand.
        raise
    outcome.seconds = time.perf_counter() - started
    reports.write(options, [outcome])
    return results.exit_code([outcome])


def _run_all(options: argparse.Namespace, entries: list[Entry]) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    claimed: dict[str, Entry] = {}
    try:
        for entry in entries:
            if outcome := _skip_or_claim(entry):
                outcomes[outcome.name] = outcome
            else:
                claimed[entry.job.name] = entry
        jobs = [entry.job for entry in claimed.values()]
        pictured = 0
        with closing(_start(options, jobs)) as running:
            for outcome in progress(running, len(jobs), "recordings"):
                outcomes[outcome.name] = outcome
                _end(claimed.pop(outcome.name), outcome)
                pictured += bool(outcome.result.pictures)
                if pictured > MOST_PICTURED:
                    outcome.result.pictures.clear()
    finally:
        for entry in claimed.values():
            _end(entry, None)
    return outcomes


def _skip_or_claim(entry: Entry) -> Outcome | None:
    """Returns the outcome of a job that is not to be run, or else claims its outputs."""
    if not entry.job.options.force and (earlier := entry.earlier_outcome()):
        return earlier
    try:
        entry.claim()
    except OutputError as error:
        return Outcome(entry.job.name, error=str(error))
    return None


def _start(options: argparse.Namespace, jobs: list[Job]) -> Generator[Outcome, None, None]:
    if not jobs:
        return
    jobs = sorted(jobs, key=_size, reverse=True)  # A large one at the end would leave cores idle.
    workers = min(options.jobs or cores(), len(jobs))
    threads = 1 if options.scheduler else max(cores() // workers, 1)
    for job in jobs:
        vars(job.options).setdefault("threads", threads)
    if options.scheduler:
        yield from run_on_cluster(jobs, options.scheduler)
    else:
        yield from run_locally(jobs, workers)


def _size(job: Job) -> int:
    with suppress(OSError):
        return size_of(job.inputs[0])
    return 0


def _end(entry: Entry, outcome: Outcome | None) -> None:
    for path in entry.job.outputs:
        remove_abandoned_drafts(path)  # A worker that was killed could not remove its own.
    if outcome:
        entry.settle(outcome)
