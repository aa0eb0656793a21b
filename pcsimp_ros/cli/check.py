"""`pcsimp check`: a replay test against a reference, or against error limits alone."""

import argparse
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job
from pcsimp_ros.cli.batch.recordings import Recording, bags_to_map
from pcsimp_ros.cli.check_frames import check_frames
from pcsimp_ros.cli.results import Result
from pcsimp_ros.errors import InputError, SettingError
from pcsimp_ros.evaluation.differences import Limits
from pcsimp_ros.evaluation.measures import MEASURES
from pcsimp_ros.extras import need
from pcsimp_ros.io.bags import METADATA, is_bag
from pcsimp_ros.io.files.formats import WRITABLE
from pcsimp_ros.io.sites import is_site
from pcsimp_ros.settings import MAP_SETTINGS

USAGE = "BAG [--against REFERENCE]"


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds the command's arguments."""
    text = "Replay this recording, or each one in this folder. A map is compared as it is."
    parser.add_argument("input", type=Path, metavar="BAG", help=text)
    text = (
        "Compare with this output of pcsimp simplify or pcsimp map, with this folder of them, "
        "or with this recording of the node's output. It gives the settings that made it."
    )
    parser.add_argument("--against", type=Path, metavar="REFERENCE", help=text)
    shared.add_topics(parser)
    text = "The reference holds the one --topic under this name, such as /pcsimp/points."
    parser.add_argument("--reference-topic", metavar="T", help=text)
    shared.add_map_inputs(parser)
    text = "Write a page. For a failure it shows the error over time and the worst frame."
    parser.add_argument("--html", type=Path, metavar="FILE", help=text)
    batch.add_arguments(parser)
    limits = parser.add_argument_group("Error limits, which replace the comparison of bytes")
    text = (
        "A frame's mean, rms, plane and feature errors may exceed the reference's by this share. "
        "Of a map's points, this share may differ."
    )
    limits.add_argument("--tolerance", type=shared.positive, metavar="SHARE", help=text)
    for measure in MEASURES:
        text = f"No {measure} error may exceed this."
        limits.add_argument(f"--max-{measure}", type=shared.positive, metavar="METRES", help=text)
    names = shared.REDUCTION | shared.FILTERING | MAP_SETTINGS
    shared.add_settings(parser, names, shared.MAP_ALIASES)


def run(options: argparse.Namespace) -> int:
    """Runs the command, and returns 1 if anything fails its check."""
    limits = _limits(options)
    if not options.against and (limits.tolerance or options.reference_topic or not limits.largest):
        raise SettingError("give --against REFERENCE, or only limits such as --max-mean 0.1")
    if options.html:
        need("pcsimp_ros.evaluation.pictures")
    bags = bags_to_map(options)
    against = options.against
    if bags and against and is_site(against):
        raise InputError(
            f"a site of many bags cannot be replayed; map them again, and check that site "
            f"against {against}"
        )
    if bags and against and (not against.is_dir() or (against / METADATA).exists()):
        raise InputError(f"{against} is no folder with a reference for each of {options.input}")
    jobs = [Job.of(bag, work, options, against=_reference_of(bag, against)) for bag in bags]
    return batch.run(options, work, jobs)


def _limits(options: argparse.Namespace) -> Limits:
    largest = {name: limit for name in MEASURES if (limit := getattr(options, f"max_{name}"))}
    return Limits(options.tolerance, largest)


def _reference_of(bag: Recording, folder: Path | None) -> Path | None:
    """Returns the bag or the map that has the recording's place in a folder of references."""
    if folder is None:
        return None
    names = [bag.stem, bag.name, *(f"{bag.stem}{suffix}" for suffix in WRITABLE)]
    return next((folder / name for name in names if (folder / name).exists()), folder / bag.stem)


def work(options: argparse.Namespace) -> Result:
    """Checks one recording or map."""
    if options.against and not options.against.exists():
        raise InputError(f"there is no reference {options.against}; make it, or check the path")
    if not is_bag(options.input):
        shared.refuse_flags(options, shared.CUT_FLAGS, "is for bags")
    if options.against and not is_bag(options.against):
        from pcsimp_ros.cli.check_map import check_map  # A check of frames does not need SciPy.

        return check_map(options, _limits(options))
    if options.trajectory or options.extend:
        raise SettingError("--trajectory and --extend need a map as the reference")
    return check_frames(options, _limits(options))
