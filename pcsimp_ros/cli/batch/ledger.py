"""Remembers what was done with which input and settings."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from pcsimp_ros import kernels
from pcsimp_ros.cli.batch.claims import Claim
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.records import digest_of, read_record, state_of, write_record
from pcsimp_ros.cli.console import Transcript
from pcsimp_ros.cli.reports import KINDS
from pcsimp_ros.cli.results import Outcome, Result, Status

FOLDER_NAME = ".pcsimp-done"
_NO_EFFECT = {"force", "threads", "jobs", "scheduler", "run", *KINDS}
"""The flags that do not change a recording's result."""


class Entry:
    """What is known of one job. Each has files of its own, so that runs may share a folder."""

    def __init__(self, job: Job, output_folder: Path | None) -> None:
        """The files lie among the outputs, or in the user's cache if the command has none."""
        self.job = job
        self._source = str(job.inputs[0].resolve())
        if output_folder:
            folder = output_folder / FOLDER_NAME
            names = [str(path.relative_to(output_folder.absolute())) for path in job.outputs[:1]]
        else:
            cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            folder = Path(cache_home, "pcsimp")
            names = [job.options.command, *map(str, job.inputs)]
        self._done = folder / f"{digest_of(names)}.json"
        flags = {k: v for k, v in vars(job.options).items() if k not in _NO_EFFECT}
        flags = {k: v for k, v in flags.items() if not isinstance(v, Path)}
        self._key = digest_of([_program(), flags, state_of(job.inputs, with_status=True)])

    def earlier_outcome(self) -> Outcome | None:
        """Returns the outcome of a run of the same job, if its outputs have not changed since."""
        record = read_record(self._done)
        if record.get("key") != self._key or record["outputs"] != state_of(self.job.outputs):
            return None
        result = Result(record["figures"], record["checks"])
        transcript = Transcript(record["shown"], record["said"])
        return Outcome(self.job.name, result, transcript, is_skipped=True)

    def claim(self) -> None:
        """Gives the job a claim to its outputs. Raises an error if they are not ours."""
        job = self.job
        if job.outputs:
            job.claim = Claim(self._done, self._source, self._key, job.outputs, job.options.force)
            job.claim.check()
            job.options.force = True  # From here on, the claim says what may be replaced.

    def settle(self, outcome: Outcome) -> None:
        """Records a success, unless another run has replaced its outputs."""
        claim = self.job.claim
        if outcome.status is not Status.OK or (claim and not claim.is_fulfilled()):
            return
        record = {
            "key": self._key,
            "source": self._source,
            "outputs": state_of(self.job.outputs),
            "figures": outcome.result.figures,
            "checks": outcome.result.checks,
        }
        with suppress(OSError):  # A job that is not on record is merely done again.
            write_record(self._done, record | vars(outcome.transcript))
            if claim:
                claim.release()


@cache
def _program() -> str:
    """Returns a digest of the installed code, so that an upgrade leaves nothing as done."""
    digest = hashlib.sha256(Path(kernels.build.__file__).read_bytes())
    for path in sorted(Path(kernels.__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
