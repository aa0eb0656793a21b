"""Finds the recordings in a folder, and tells the parts of one from separate ones."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pcsimp_ros.cloud.header import SECOND
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.bags import METADATA
from pcsimp_ros.io.bags.folder import bag_files, read_metadata, recording_name
from pcsimp_ros.io.bags.reader import Bag

LONGEST_PAUSE = 5 * SECOND
"""Each part of a split recording starts within this time of the end of the part before."""
FILES_COMPARED = 3
"""Only the first few files are read to tell whether they are parts."""


def find_bags(folder: Path) -> list[Path]:
    """Returns the recordings at any depth. A folder that is one recording gives just itself."""
    return list(_walk(folder, set(), is_top=True))


def _walk(folder: Path, visited: set[Path], *, is_top: bool = False) -> Iterator[Path]:
    if folder.resolve() in visited:  # A symbolic link has led back to it.
        return
    visited.add(folder.resolve())
    try:
        files = bag_files(folder)
        children = [path for path in sorted(folder.iterdir()) if _is_visible_folder(path)]
        # The usual bag is told without parsing its YAML, which would keep the workers waiting.
        is_usual = len(files) == 1 and not children and (folder / METADATA).exists()
        is_bag = is_usual or bool(read_metadata(folder / METADATA).files)
    except OSError:
        yield folder  # Opening it will tell the user what is wrong.
        return
    if is_bag:
        yield folder
        return
    below = [path for child in children for path in _walk(child, visited)]
    if not below and _is_one_recording(folder, files, is_top=is_top):
        yield folder
    else:
        yield from files
        yield from below


def _is_visible_folder(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith(".") and path.name != "lost+found"


def _is_one_recording(folder: Path, files: list[Path], *, is_top: bool) -> bool:
    names = {recording_name(file) for file in files}
    if len(names) != 1:
        return not names and (folder / METADATA).exists()
    if names == {folder.name} and files[0].name.startswith(f"{folder.name}_0."):
        return ".bag" not in files[0].suffixes or _follow_each_other(files)  # As rosbag2 names.
    if len(files) == 1:
        return is_top or (folder / METADATA).exists()
    return _follow_each_other(files)


def _follow_each_other(files: list[Path]) -> bool:
    """Numbered files may be one split recording or many whole ones. Their times tell which."""
    for earlier, later in pairwise(files[:FILES_COMPARED]):
        before, after = _span(earlier), _span(later)
        if before is None or after is None:
            return before is not None and later == files[-1]  # A last part may be cut off.
        is_later = after[0] > before[0] and after[1] > before[1]
        if not is_later or abs(after[0] - before[1]) > LONGEST_PAUSE:
            return False
    return True


def _span(file: Path) -> tuple[int, int] | None:
    try:
        with Bag(file) as bag:
            return bag.span()
    except InputError:
        return None
