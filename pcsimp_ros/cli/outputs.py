"""Refuses, before any work is done, an output that would cost the user a file."""

from collections.abc import Collection
from pathlib import Path

from pcsimp_ros.cli.console import say
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.bags import BAG_SUFFIXES, METADATA
from pcsimp_ros.io.files.formats import FORMATS
from pcsimp_ros.io.links import link_chain
from pcsimp_ros.io.sites import holds_only_a_site, is_site
from pcsimp_ros.settings import Settings


def check_output(
    output: Path, inputs: Collection[Path], *, force: bool, is_ours: bool = False
) -> None:
    """Raises an error unless the output is new, or is one that `force` may safely replace.

    A folder may be replaced if it is a bag, or if the caller has found that it `is_ours`.
    """
    target = output.resolve()
    for folder in target.parents:
        if is_site(folder):
            raise OutputError(f"{output} would lie within the site {folder}; choose another place")
    for path in inputs:
        if _would_replace(target, path.parent if path.name == METADATA else path):
            raise OutputError(f"{output} would overwrite the input {path}; choose another name")
    if not target.exists():
        return
    if not force:
        raise OutputError(f"{output} exists; choose another name, or add --force to replace it")
    if target.is_dir() and not (is_ours or holds_only_a_site(target) or _holds_only_a_bag(target)):
        raise OutputError(
            f"{output} is a folder with more than a bag or a site in it; it is not replaced"
        )
    if not (target.is_dir() or target.is_file()):
        raise OutputError(f"{output} is not an ordinary file; choose another name")


def check_output_folder(output: Path, source: Path) -> None:
    """Raises an error unless the folder can hold an output for each recording in `source`."""
    target = output.resolve()
    if target.is_relative_to(source.resolve()) or source.resolve().is_relative_to(target):
        raise OutputError(
            f"of {output} and {source}, one is within the other; choose another folder"
        )
    if output.is_file() or (output.suffix.lower() in FORMATS and not output.is_dir()):
        raise OutputError(f"{source} holds many inputs, so name a folder for them, not {output}")
    if (output / METADATA).exists():
        raise OutputError(f"{output} is a bag; name a folder for all the outputs")


def _holds_only_a_bag(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()}
    others = {name for name in names if not name.endswith((*BAG_SUFFIXES, "-wal", "-shm"))}
    return not names or others == {METADATA}


def _would_replace(target: Path, source: Path) -> bool:
    """Returns whether replacing `target` would take away any file that `source` leads to."""
    if not (target.exists() and source.exists()):
        return source.resolve().is_relative_to(target)
    if target.samefile(source) or source.resolve() in target.parents:
        return True
    files = [source, *(source.iterdir() if source.is_dir() else [Path(f"{source}-wal")])]
    return any(target in (place, *place.parents) for file in files for place in link_chain(file))


def warn_of_gap(gap: float, settings: Settings) -> None:
    """Tells the user if the cap on the count has left a wider gap than was asked for."""
    if settings.max_gap and gap > settings.max_gap:
        say(f"warning: {settings.points:,} points leave a gap of {gap:.3g}, which is over max_gap")
