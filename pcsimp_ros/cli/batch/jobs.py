"""A command's work on one recording, in a form that can be sent to another process."""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcsimp_ros.cli.batch.claims import Claim
from pcsimp_ros.cli.batch.recordings import Recording
from pcsimp_ros.cli.console import transcribing
from pcsimp_ros.cli.results import Outcome, Result
from pcsimp_ros.errors import describe
from pcsimp_ros.io.atomic import guarded
from pcsimp_ros.io.failed_import import import_failure

Work = Callable[[argparse.Namespace], Result]


@dataclass
class Job:
    """The command line that would do this recording alone, and the files that it concerns."""

    name: str
    work: Work
    options: argparse.Namespace
    inputs: list[Path]
    outputs: list[Path]
    claim: Claim | None = None

    @classmethod
    def of(
        cls,
        recording: Recording,
        work: Work,
        options: argparse.Namespace,
        outputs: Sequence[Path] = (),
        **changes: Any,
    ) -> "Job":
        """Returns the folder's command line with this recording as its input, and these changes."""
        values = vars(options) | changes | {"input": recording.path}
        values = {k: v.absolute() if isinstance(v, Path) else v for k, v in values.items()}
        inputs = [values[name] for name in ("input", "against", "extend") if values.get(name)]
        outputs = [path.absolute() for path in outputs]
        return cls(recording.name, work, argparse.Namespace(**values), inputs, outputs)


def run_job(job: Job) -> Outcome:
    """Does the job. Whatever goes wrong becomes its outcome, so that it fails alone."""
    started = time.perf_counter()
    with transcribing() as transcript:
        outcome = Outcome(job.name, transcript=transcript)
        try:
            with guarded(job.claim.before_moving if job.claim else None):
                outcome.result = job.work(job.options)
        except ImportError as error:
            outcome.error = str(import_failure(error))
        except Exception as error:
            outcome.error = describe(error)
    outcome.seconds = time.perf_counter() - started
    return outcome
