"""Parses the command line, and turns every expected failure into one line and an exit code."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from pcsimp_ros import __version__
from pcsimp_ros.cli.console import say
from pcsimp_ros.cli.results import ERROR
from pcsimp_ros.errors import PcsimpError, SettingError
from pcsimp_ros.io.failed_import import import_failure
from pcsimp_ros.process import prepare_process

COMMANDS = {
    "demo": "Send a simulated LiDAR, or a bag, through the real node.",
    "info": "List the topics, fields, counts and tf frames of a bag or a file.",
    "simplify": "Reduce a file or a bag.",
    "map": "Build a map of bounded size from a recording.",
    "compress": "Compress a file, a folder of tiles, or the clouds of a bag.",
    "convert": "Write a file in another format, or a bag as plain clouds or as files.",
    "compare": "Measure errors beside a voxel grid, random and farthest-point sampling.",
    "check": "Replay a bag, and hold its frames or its map to a reference or to limits.",
    "play": "Publish a bag's clouds, scans, tf, poses and clock.",
}
KILLED = 128
"""By the shell's convention, a process that a signal ends exits with this plus its number."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # argparse would take -inf, -1e3 and -1,2 for flags.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)")

    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message}; see {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the `pcsimp` executable and returns its exit code."""
    prepare_process()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    try:
        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        say("interrupted")
        return KILLED + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return KILLED + signal.SIGPIPE


def run(arguments: Sequence[str]) -> int:
    """Runs one command. Returns 0, or 1 for a check that failed, or 2 for an error."""
    try:
        parser = _Parser(prog="pcsimp", description="Reduce LiDAR data to real points.")
        parser.add_argument("--version", action="version", version=__version__)
        choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
        for name, summary in COMMANDS.items():
            sub = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if arguments and arguments[0] == name:  # Each command loads only what it needs.
                module = import_module(f"pcsimp_ros.cli.{name}")
                module.configure(sub)
                sub.usage = f"%(prog)s {module.USAGE} [options]"
                sub.set_defaults(run=module.run)
        options = parser.parse_args(arguments)
        return int(options.run(options))
    except ImportError as error:
        say(f"error: {import_failure(error)}")
    except PcsimpError as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: there is not enough memory for this input; split it or free some")
    return ERROR


if __name__ == "__main__":
    sys.exit(main())
