"""The files that make up an input or an output, and their size."""

from pathlib import Path

from pcsimp_ros.io.bags import METADATA
from pcsimp_ros.io.sites import is_site


def files_of(path: Path) -> list[Path]:
    """Returns a folder's own files, or else the file with any SQLite log that lies beside it."""
    path = path.parent if path.name == METADATA else path
    if is_site(path):
        return sorted(file for file in path.rglob("*") if file.is_file())
    found = path.iterdir() if path.is_dir() else [path, Path(f"{path}-wal")]
    return sorted(file for file in found if file.is_file())


def size_of(path: Path) -> int:
    """Returns the bytes of a file or a bag."""
    return sum(file.stat().st_size for file in files_of(path))
