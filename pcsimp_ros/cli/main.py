"""Parses the command line, and turns every expected failure into one line and an exit code."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pcsimp_ros.cli.console import say
from pcsimp_ros.errors import PcsimpError, SettingError
from pcsimp_ros.extras import MissingPackageError
from pcsimp_ros.process import prepare_process

COMMANDS = {
    "demo": "send a simulated LiDAR, or a bag, through the real node",
    "play": "publish a bag's clouds, scans, tf, poses and clock",
    "simplify": "reduce a file or a bag",
    "map": "build a bounded map from a bag",
    "compare": "measure errors beside a voxel grid, random and farthest-point sampling",
    "check": "replay a bag and compare the result with a reference",
    "info": "list a bag's or a file's topics, fields, counts and frames",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message}; see {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    prepare_process()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    try:
        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def run(arguments: Sequence[str]) -> int:
    """Returns 0, 1 for a check that failed, or 2 for an error."""
    try:
        parser = _Parser(prog="pcsimp", description="Reduce LiDAR data to real points.")
        choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
        for name, summary in COMMANDS.items():
            sub = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if arguments and arguments[0] == name:  # each command loads only what it needs
                module = import_module(f"pcsimp_ros.cli.{name}")
                module.configure(sub)
                sub.set_defaults(run=module.run)
        options = parser.parse_args(arguments)
        return int(options.run(options))
    except ModuleNotFoundError as error:
        say(f"error: {MissingPackageError(error)}")
    except PcsimpError as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: there is not enough memory for this input; split it or free some")
    return 2


if __name__ == "__main__":
    sys.exit(main())
