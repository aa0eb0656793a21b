"""`pcsimp compress`: converts to .pcsimp, within a number of bytes or an error if one is given."""

import argparse

from pcsimp_ros.cli import convert
from pcsimp_ros.cli import options as shared
from pcsimp_ros.codec.api import COMPRESS_SETTINGS
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.files import COMPRESSED_SUFFIX

USAGE = "IN -o OUT.pcsimp [--bytes N | --max-error M | --precision P]"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    convert.add_arguments(parser, "Write this .pcsimp file.")
    shared.add_settings(parser, COMPRESS_SETTINGS, {"map_bytes": "--bytes"})


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    if options.output.suffix.lower() != COMPRESSED_SUFFIX:
        raise OutputError(f"{options.output} must end in .pcsimp; for others, use pcsimp convert")
    return convert.run(options)
