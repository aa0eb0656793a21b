"""Remembers what was done with which input and settings, and which outputs are ours."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pcsimp_ros import kernels
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.console import Transcript
from pcsimp_ros.cli.reports import KINDS
from pcsimp_ros.cli.results import Outcome, Result, Status
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.sizes import files_of

FOLDER_NAME = ".pcsimp-done"
_NO_EFFECT = {"force", "threads", "jobs", "scheduler", "run", *KINDS}
"""The flags that do not change a recording's result."""


class Entry:
    """What is known of one job. Each has small files of its own, so that no two runs share one."""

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
        self._done = folder / f"{_digest(names)}.json"
        self._claim = self._done.with_suffix(".claim")
        flags = {k: v for k, v in vars(job.options).items() if k not in _NO_EFFECT}
        flags = {k: v for k, v in flags.items() if not isinstance(v, Path)}
        self._key = _digest([_program(), flags, _state(job.inputs, with_status=True)])
        self._outputs_before = _state(job.outputs)
        self._record = _read(self._done)
        self._was_claimed = _read(self._claim).get("source") == self._source

    def earlier_outcome(self) -> Outcome | None:
        """Returns the outcome of a run of the same job, if its outputs have not changed since."""
        record = self._record
        if record.get("key") != self._key or record["outputs"] != self._outputs_before:
            return None
        result = Result(record["figures"], record["checks"])
        transcript = Transcript(record["shown"], record["said"])
        return Outcome(self.job.name, result, transcript, is_skipped=True)

    def claim(self) -> None:
        """Notes that the outputs are about to be written. Raises an error if they are not ours."""
        if not self.job.outputs:
            return
        is_unchanged = self._record.get("outputs") == self._outputs_before
        is_ours = self._was_claimed or (is_unchanged and self._record["source"] == self._source)
        for path in self.job.outputs:
            if path.exists() and not (is_ours or self.job.options.force):
                raise OutputError(
                    f"{path} exists, and is not as a run on this recording left it; "
                    "move it, or add --force to replace it"
                )
        try:
            _write(self._claim, {"source": self._source})
        except OSError as error:
            raise OutputError(
                f"cannot write in {self._claim.parent.parent}: {error.strerror}"
            ) from error

    def settle(self, outcome: Outcome | None) -> None:
        """Records a success. Otherwise it gives up the claim, unless an output has been written."""
        with suppress(OSError):  # A job that is not on record is merely done again.
            outputs = _state(self.job.outputs)
            if outcome and outcome.status is Status.OK:
                record: dict[str, Any] = {
                    "key": self._key,
                    "source": self._source,
                    "outputs": outputs,
                }
                record |= {"figures": outcome.result.figures, "checks": outcome.result.checks}
                _write(self._done, record | vars(outcome.transcript))
                self._claim.unlink(missing_ok=True)
            elif outputs == self._outputs_before and not self._was_claimed:
                self._claim.unlink(missing_ok=True)


def _state(paths: list[Path], *, with_status: bool = False) -> str:
    """Returns a digest of the files' names, sizes and times. Reading them would take too long."""
    found: list[Any] = []
    for path in paths:
        with suppress(OSError):
            for file in files_of(path):
                status = file.stat()
                # A copy can keep the time of modification, but never that of the status.
                changed = status.st_ctime_ns if with_status else 0
                if not file.name.endswith("-shm"):  # SQLite touches this even to read.
                    found.append([file.name, status.st_size, status.st_mtime_ns, changed])
    return _digest(found)


@cache
def _program() -> str:
    """Returns a digest of the installed code, so that an upgrade leaves nothing as done."""
    digest = hashlib.sha256(Path(kernels.build.__file__).read_bytes())
    for path in sorted(Path(kernels.__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _digest(values: list[Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):  # A file that was cut off counts as missing.
        return {}


def _write(path: Path, values: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values), encoding="utf-8")
