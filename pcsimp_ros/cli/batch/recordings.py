"""Lists the recordings in a folder, and names the place of each in a folder of outputs."""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from pcsimp_ros.errors import SettingError
from pcsimp_ros.io.bags import BAG_SUFFIXES
from pcsimp_ros.io.files.folders import OFTEN_NO_CLOUDS, cloud_files, files_below
from pcsimp_ros.io.files.formats import COPC_SUFFIX, FORMATS
from pcsimp_ros.io.links import own_names
from pcsimp_ros.io.sites import is_site


class Recording(NamedTuple):
    """A bag or a cloud file within a folder."""

    path: Path
    """Its absolute path, which a worker on another machine can open too."""
    name: str
    """Its path within the folder."""
    stem: str
    """That path without its extensions, for naming its output. No two recordings share one."""


def bags_in(folder: Path) -> list[Recording]:
    """Returns the bags at any depth, or none if the path is itself one recording."""
    if not folder.is_dir() or is_site(folder) or not _may_hold_bags(folder):
        return []
    from pcsimp_ros.io.bags.search import find_bags  # This needs the bag libraries.

    paths = find_bags(folder)
    if paths == [folder]:
        return []
    paths = own_names(paths, folder)
    # A link may lead to a file of a bag that is listed already.
    found = set(paths)
    return _named([path for path in paths if path.parent not in found], folder)


def _may_hold_bags(folder: Path) -> bool:
    """A folder with only cloud files in it is known as such without the bag libraries."""
    try:
        return any(p.is_dir() or p.suffix.lower() in BAG_SUFFIXES for p in folder.iterdir())
    except OSError:
        return False  # Opening it as a bag will tell the user what is wrong.


def bags_or_files_in(folder: Path) -> list[Recording]:
    """Returns the bags at any depth, or the cloud files if the folder has no bag."""
    if not folder.is_dir() or is_site(folder):
        return []
    if bags := bags_in(folder):
        return bags
    paths = files_below(folder)
    if any(path.suffix.lower() in BAG_SUFFIXES for path in paths):
        return []
    clouds = [path for path in paths if path.suffix.lower() in FORMATS]
    certain = [path for path in clouds if path.suffix.lower() not in OFTEN_NO_CLOUDS]
    return _named(certain or clouds, folder)


def bags_to_map(options: argparse.Namespace) -> list[Recording]:
    """Returns the bags in the input, unless it is rather a folder with a file for each frame."""
    bags = bags_in(options.input)
    if not bags or len(cloud_files(options.input, options.trajectory)) > len(bags):
        return []
    if options.trajectory:
        raise SettingError(f"--trajectory is for one recording, but {options.input} holds many")
    return bags


def _named(paths: list[Path], folder: Path) -> list[Recording]:
    names = [path.relative_to(folder) for path in paths]
    stems = [_without_extensions(name) for name in names]
    uses = Counter([*stems, *{parent for name in names for parent in name.parents}])
    recordings = []
    for name, stem in zip(names, stems, strict=True):
        if stem != name and uses[stem] > 1:  # So a.bag and a.mcap give a_bag and a_mcap.
            stem = name.with_name(name.name.replace(".", "_"))
            while uses[stem]:
                stem = stem.with_name(f"{stem.name}_")
            uses[stem] += 1
        recordings.append(Recording(folder.absolute() / name, str(name), str(stem)))
    return recordings


def _without_extensions(name: Path) -> Path:
    while name.suffix.lower() in (*BAG_SUFFIXES, *FORMATS, COPC_SUFFIX):
        name = name.with_suffix("")
    return name
