"""Point cloud files. The extension chooses the format, and its library loads only when used."""

import importlib
from pathlib import Path
from typing import Any

from pcsimp_ros.errors import InputError, OutputError, PcsimpError
from pcsimp_ros.extras import MissingPackageError, need
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.files.table import Table

FORMATS = {
    ".pcd": "pcd",
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".drc": "draco",
    ".npy": "npy",
    **dict.fromkeys((".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc"), "text"),
    ".obj": "obj",
    ".bin": "kitti",
    ".cdr": "cdr",
}
_READ_ONLY = ("obj", "kitti", "cdr")


def _module(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".laz":
            need("lazrs")
        return importlib.import_module(f"{__name__}.{FORMATS[path.suffix.lower()]}")
    except ModuleNotFoundError as error:
        raise MissingPackageError(error) from error


def read(path: Path) -> Table:
    try:
        if path.stat().st_size == 0:
            raise InputError("it is empty; copy or export it again")
        if path.suffix.lower() not in FORMATS:
            raise InputError(f"its type is unknown; name a bag or one of {' '.join(FORMATS)}")
        table: Table = _module(path).read(path)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except PcsimpError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except Exception as error:  # each library has its own errors for damaged bytes
        raise InputError(
            f"cannot read {path}: it is truncated, damaged or not a {path.suffix} file "
            f"({str(error)[:120] or type(error).__name__}); copy or export it again"
        ) from error
    return table


def check_writable(path: Path) -> None:
    """Raises now what `write` would raise about the format."""
    writable = [suffix for suffix, name in FORMATS.items() if name not in _READ_ONLY]
    if path.suffix.lower() not in writable:
        raise OutputError(f"cannot write {path}: its name must end in one of {' '.join(writable)}")
    _module(path)


def write(
    path: Path, table: Table, *, precision: float | None = None, replace: bool = False
) -> list[str]:
    """Returns a sentence for each thing that the format could not keep."""
    check_writable(path)
    with staged(path, replace=replace) as draft:
        notes: list[str] = _module(path).write(draft, table, precision)
    if table.has_coordinate_system and FORMATS[path.suffix.lower()] != "las":
        notes.append("the coordinate system was not kept: only LAS and LAZ hold one")
    if table.viewpoint and path.suffix.lower() != ".pcd":
        notes.append("the viewpoint was not kept: only PCD holds one")
    return [*table.notes, *notes]
