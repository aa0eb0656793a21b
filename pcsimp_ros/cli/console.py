"""Output for a person at a terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from pcsimp_ros.library.progress import with_progress

Item = TypeVar("Item")


@dataclass
class Transcript:
    """What a command would have printed."""

    shown: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)


_transcript: ContextVar[Transcript | None] = ContextVar("transcript", default=None)


@contextmanager
def transcribing() -> Iterator[Transcript]:
    """Collects this thread's lines instead of printing them, and hides its progress bars."""
    transcript = Transcript()
    token = _transcript.set(transcript)
    try:
        yield transcript
    finally:
        _transcript.reset(token)


def printable(text: str) -> str:
    """Escapes control characters, so that a name from a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show(text: str) -> None:
    """Prints a line of the results."""
    if transcript := _transcript.get():
        transcript.shown.append(printable(text))
    else:
        print(printable(text), flush=True)


def say(text: str) -> None:
    """Prints a note or an error, apart from the results."""
    if transcript := _transcript.get():
        transcript.said.append(printable(text))
    else:
        print(f"pcsimp: {printable(text)}", file=sys.stderr)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows of cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
        show("  ".join([first.ljust(widths[0]), *cells]).rstrip())


def progress(items: Iterable[Item], total: int, unit: str = "msg") -> Iterable[Item]:
    """Passes on the items, and shows a bar for them if stderr is a terminal."""
    return items if _transcript.get() else with_progress(items, total, unit, shown=None)
