"""Opens a bag for a command, and tells the user what could not be read from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcsimp_ros.cli.console import say
from pcsimp_ros.io.bags.reader import Bag


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Yields the bag. Its state is reported before the work, and lost messages after it."""
    with Bag(path) as bag:
        for warning in bag.warnings:
            say(f"warning: {warning}")
        yield bag
        for (name, why), count in bag.lost.items():
            say(f"warning: {count:,} messages of {name} were left out: {why}")
