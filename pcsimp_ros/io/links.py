"""Symbolic links, and the name that a file or folder has in its own right."""

from collections.abc import Iterator
from pathlib import Path

MOST_LINKS = 40
"""Linux follows no more symbolic links than this."""


def link_chain(path: Path) -> Iterator[Path]:
    """Yields where the path is, and then each place that its symbolic links lead to."""
    for _ in range(MOST_LINKS):
        path = path.parent.resolve() / path.name if path.name != ".." else path.resolve()
        yield path
        if not path.is_symlink():
            return
        path = path.parent / path.readlink()


def is_hidden(path: Path, folder: Path) -> bool:
    """Returns whether any part of the path below the folder starts with a dot."""
    return any(part.startswith(".") for part in path.relative_to(folder).parts)


def own_names(paths: list[Path], folder: Path) -> list[Path]:
    """Returns each path once, by its own name if a link such as `latest` has led to it."""
    return list(dict.fromkeys(_own_name(path, folder) for path in paths))


def _own_name(path: Path, folder: Path) -> Path:
    """A link keeps its name if it leads out of the folder, or into a store such as git-annex's."""
    root = place = folder.resolve()
    for part in path.relative_to(folder).parts:
        place = link = place / part
        for target in link_chain(link):
            is_alike = link.is_dir() or target.suffix == link.suffix
            if root in target.parents and not is_hidden(target, root) and is_alike:
                place = target
    return folder / place.relative_to(root)
