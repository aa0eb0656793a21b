"""Opens a bag for a command, and tells the user what could not be read from it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from pcsimp_ros.cli.console import say
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.bags import BAG_SUFFIXES, describe_losses
from pcsimp_ros.io.bags.cut import WHOLE, Cut
from pcsimp_ros.io.bags.reader import Bag
from pcsimp_ros.io.bags.topics import Topic
from pcsimp_ros.io.files.formats import FORMATS


@contextmanager
def open_bag(path: Path, cut: Cut = WHOLE, pose_types: Collection[str] = ()) -> Iterator[Bag]:
    """Yields the bag. Its state is reported before the work, and lost messages after it."""
    with Bag(path, cut, pose_types) as bag:
        for warning in bag.warnings:
            say(f"warning: {warning}")
        yield bag
        for loss in describe_losses(bag.lost):
            say(f"warning: {loss}")


def check_folder_name(output: Path) -> None:
    """Refuses a file's name for the folder that a bag is written to."""
    if output.suffix.lower() in (*FORMATS, *BAG_SUFFIXES):
        raise OutputError(
            f"a bag is written as a folder, so {output} needs a name without {output.suffix}; "
            "for one cloud from a bag, use pcsimp map"
        )


def topics_to_copy(bag: Bag, lidar: list[Topic]) -> list[Topic]:
    """Returns the bag's topics but for the twins of these, and tells the user what is left out."""
    twins = bag.twins_of(lidar)
    for twin, own in twins.items():
        if twin.count:
            say(
                f"note: the {twin.count:,} messages of {twin.name} are left out, "
                f"since they repeat the {own.count:,} of {own.name}"
            )
    for what in sorted(bag.uncopied):
        say(f"warning: the {what} of {bag.path} were not copied")
    return [topic for topic in bag.topics if topic not in twins]
