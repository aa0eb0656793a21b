"""`pcsimp compress`: writes a file as .pcsimp, or a bag with its clouds compressed."""

import argparse

from pcsimp_ros.cli import convert
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.recordings import Recording, bags_or_files_in
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.results import Result
from pcsimp_ros.codec.api import COMPRESS_SETTINGS
from pcsimp_ros.errors import OutputError, SettingError
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files import COMPRESSED_SUFFIX

USAGE = "IN -o OUT [--bytes N | --max-error M | --precision P]"
_EVERY_POINT = {"ratio": 1, "compress": True, "markers": False, "scan": False}
"""With these flags, `pcsimp simplify` compresses a bag."""


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    source = "Read this file or bag, this folder of the tiles of one map, or this folder of bags."
    output = "Write this .pcsimp file, or else this bag, or this folder with one for each input."
    convert.add_arguments(parser, source, output)
    batch.add_arguments(parser)
    shared.add_topics(parser)
    shared.add_bag_output(parser)
    shared.add_settings(parser, COMPRESS_SETTINGS, {"map_bytes": "--bytes"})


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    shared.settings_from(options)  # A bad setting is reported once, and not for each recording.
    is_one_file = options.output.suffix.lower() == COMPRESSED_SUFFIX
    recordings = [] if is_one_file else bags_or_files_in(options.input)
    return batch.run(options, work, [_job(recording, options) for recording in recordings])


def _job(recording: Recording, options: argparse.Namespace) -> Job:
    suffix = "" if is_bag(recording.path) else COMPRESSED_SUFFIX
    output = options.output / f"{recording.stem}{suffix}"
    return Job.of(recording, work, options, [output], output=output)


def work(options: argparse.Namespace) -> Result:
    """Compresses one file, the tiles of one map, or one bag."""
    if options.output.suffix.lower() == COMPRESSED_SUFFIX:
        shared.refuse_bag_flags(options)
        return convert.work(options)
    if not is_bag(options.input):
        raise OutputError(f"{options.output} must end in .pcsimp; for others, use pcsimp convert")
    if options.region:
        raise SettingError("--region is for files; for a bag, use pcsimp simplify --crop-box")
    from pcsimp_ros.cli.simplify_bag import simplify_bag  # This needs the bag libraries.

    check_output(options.output, [options.input], force=options.force)
    return simplify_bag(argparse.Namespace(**vars(options), **_EVERY_POINT))
