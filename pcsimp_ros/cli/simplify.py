"""`pcsimp simplify`: reduces a file to a file, or a bag to a bag."""

import argparse
from pathlib import Path

from pcsimp_ros import pipeline
from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.recordings import Recording, bags_or_files_in
from pcsimp_ros.cli.console import say, show
from pcsimp_ros.cli.outputs import check_output, warn_of_gap
from pcsimp_ros.cli.results import Result
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.formats import WRITABLE
from pcsimp_ros.io.sizes import size_of
from pcsimp_ros.settings import Settings

USAGE = "IN -o OUT"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Write here. A bag becomes a rosbag2 folder, and a file's extension gives its format."
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=text)
    batch.add_arguments(parser)
    shared.add_topics(parser)
    shared.add_input(parser)
    shared.add_bag_output(parser)
    text = "Write each topic's cluster markers to the bag as well."
    parser.add_argument("--markers", action="store_true", help=text)
    text = "Write a bag's reduced clouds as CompressedPointCloud2, on topics ending in /compressed."
    parser.add_argument("--compress", action="store_true", help=text)
    text = "Write each topic's filtered LaserScan to the bag as well, as TOPIC/scan."
    parser.add_argument("--scan", action="store_true", help=text)
    names = shared.REDUCTION | shared.FILTERING | shared.PRECISIONS | {"scan_band", "scan_step"}
    shared.add_settings(parser, names)


def run(options: argparse.Namespace) -> int:
    """Runs the command and returns its exit code."""
    shared.settings_from(options)  # A bad setting is reported once, and not for each recording.
    jobs = [_job(recording, options) for recording in bags_or_files_in(options.input)]
    return batch.run(options, work, jobs)


def _job(recording: Recording, options: argparse.Namespace) -> Job:
    suffix = ""
    if not is_bag(recording.path):
        suffix = recording.path.suffix if recording.path.suffix.lower() in WRITABLE else ".pcd"
    output = options.output / f"{recording.stem}{suffix}"
    return Job.of(recording, work, options, [output], output=output)


def work(options: argparse.Namespace) -> Result:
    """Reduces one bag or file."""
    check_output(options.output, [options.input], force=options.force)
    if is_bag(options.input):
        from pcsimp_ros.cli.simplify_bag import simplify_bag  # This needs the bag libraries.

        return simplify_bag(options)
    return _simplify_file(options, shared.settings_from(options))


def _simplify_file(options: argparse.Namespace, settings: Settings) -> Result:
    cloud = files.read(options.input, options.columns)
    shared.refuse_bag_flags(options, "markers", "compress", "scan")
    frames = {settings.target_frame, settings.box_frame} - {"", cloud.header.frame_id}
    if frames or settings.deskew == "on":
        raise SettingError(
            "a file has no tf to move its points by; give the boxes in its own frame"
        )
    files.check_writable(options.output, settings)
    prepared = pipeline.prepare(cloud, pipeline.NOT_PLACED, settings).cloud
    if settings.filters and not len(prepared):
        raise InputError(
            f"no point of {options.input} passes the filters; see pcsimp info for its bounds"
        )
    reduced = pipeline.reduce(prepared, settings)
    if not reduced.result.valid:
        raise InputError(f"{options.input} has no valid points; check how it was exported")
    notes = files.write(options.output, reduced.cloud, settings, replace=options.force)
    for note in notes:
        say(f"note: {note}")
    if settings.max_gap and len(reduced.cloud) == settings.points:
        warn_of_gap(reduced.result.gap, settings)
    invalid = len(cloud) - reduced.result.valid
    cause = "invalid or filtered out" if settings.filters else "invalid"
    remark = f" ({invalid:,} {cause})" if invalid else ""
    show(f"kept {len(reduced.cloud):,} of {len(cloud):,} points{remark} in {options.output}")
    before, after = size_of(options.input), size_of(options.output)
    show(f"{before:,} bytes in, {after:,} out")
    return Result.of_writing(len(cloud), len(reduced.cloud), before, after)
