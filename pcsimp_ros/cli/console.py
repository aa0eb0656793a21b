"""Output for a person at a terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from pcsimp_ros.extras import need

Item = TypeVar("Item")


def printable(text: str) -> str:
    """Escapes control characters, so that a name from a file cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show(text: str) -> None:
    """Prints a line of the results."""
    print(printable(text), flush=True)


def say(text: str) -> None:
    """Prints a note or an error, apart from the results."""
    print(f"pcsimp: {printable(text)}", file=sys.stderr)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows of cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
        show("  ".join([first.ljust(widths[0]), *cells]))


def progress(items: Iterable[Item], total: int) -> Iterable[Item]:
    """Passes on the items, and shows a bar for them if stderr is a terminal."""
    bar: Iterable[Item] = need("tqdm").tqdm(
        items, total=total, unit=" msg", disable=None, leave=False
    )
    return bar
