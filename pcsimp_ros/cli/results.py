"""What a command reports of each recording, and the table that sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from pcsimp_ros.cli.console import Transcript, printable

FAILED_CHECK, ERROR = 1, 2
"""Exit codes."""


@dataclass
class Result:
    """What a command found or made."""

    figures: dict[str, int] = field(default_factory=dict)
    """Counts by their headings, such as "bytes in". Those of several recordings can be added."""
    checks: dict[str, str | None] = field(default_factory=dict)
    """Each topic or map that was checked, and why it failed if it did."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """PNG files by their headings, for the HTML page."""

    @classmethod
    def of_writing(cls, points_in: int, points_out: int, bytes_in: int, bytes_out: int) -> "Result":
        """Returns the result of a command that writes its input anew."""
        points = {"points in": points_in, "points out": points_out}
        return cls(points | {"bytes in": bytes_in, "bytes out": bytes_out})


class Status(Enum):
    """How a recording ended."""

    OK = "ok"
    SKIPPED = "skipped"
    FAILED = "FAILED"
    ERROR = "ERROR"


@dataclass
class Outcome:
    """A recording's result, or the error that kept it from having one."""

    name: str
    result: Result = field(default_factory=Result)
    transcript: Transcript = field(default_factory=Transcript)
    error: str = ""
    seconds: float = 0
    is_skipped: bool = False
    """Whether the result is that of an earlier run."""

    @property
    def problems(self) -> list[str]:
        """The error, or each check that failed."""
        failures = [f"{name}: {why}" for name, why in self.result.checks.items() if why]
        return [self.error] if self.error else failures

    @property
    def status(self) -> Status:
        """How it ended."""
        if self.problems:
            return Status.ERROR if self.error else Status.FAILED
        return Status.SKIPPED if self.is_skipped else Status.OK


def exit_code(outcomes: Sequence[Outcome]) -> int:
    """Returns the exit code of the worst outcome."""
    statuses = {outcome.status for outcome in outcomes}
    if Status.ERROR in statuses:
        return ERROR
    return FAILED_CHECK if Status.FAILED in statuses else 0


def table(outcomes: Sequence[Outcome]) -> list[list[str]]:
    """Returns a row of headings, a row for each recording, and the totals if there are many."""
    headings = list(dict.fromkeys(name for each in outcomes for name in each.result.figures))
    rows = [["recording", "status", *headings, "seconds"]]
    for outcome in outcomes:
        figures = outcome.result.figures
        cells = [f"{figures[name]:,}" if name in figures else "" for name in headings]
        rows.append(
            [printable(outcome.name), outcome.status.value, *cells, f"{outcome.seconds:.1f}"]
        )
    if len(outcomes) > 1:
        totals = [sum(each.result.figures.get(name, 0) for each in outcomes) for name in headings]
        seconds = sum(outcome.seconds for outcome in outcomes)
        rows.append(["total", "", *(f"{total:,}" for total in totals), f"{seconds:.1f}"])
    return rows


def summary(outcomes: Sequence[Outcome]) -> str:
    """Returns a sentence with the number of recordings of each status."""
    words = {
        Status.OK: "ok",
        Status.SKIPPED: "done already",
        Status.FAILED: "failed the check",
        Status.ERROR: "with an error",
    }
    statuses = [outcome.status for outcome in outcomes]
    counts = [f"{statuses.count(s):,} {word}" for s, word in words.items() if s in statuses]
    return f"{len(outcomes):,} in all: {', '.join(counts)}"
