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
    ".bin": "raw",
    ".cdr": "cdr",
}
_READ_ONLY = ("obj", "raw", "cdr")


def _module(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".laz":
            need("lazrs")
        return importlib.import_module(f"{__name__}.{FORMATS[path.suffix.lower()]}")
    except ModuleNotFoundError as error:
        raise MissingPackageError(error) from error


def read(path: Path, columns: tuple[str, ...] = ()) -> Table:
    """Reads a file. `columns` names those of a .bin or text file, in place of any header."""
    try:
        if path.stat().st_size == 0:
            raise InputError("it is empty; copy or export it again")
        if path.suffix.lower() not in FORMATS:
            raise InputError(f"its type is unknown; name a bag or one of {' '.join(FORMATS)}")
        if columns and FORMATS[path.suffix.lower()] not in ("raw", "text"):
            raise InputError("only .bin and text files take --columns; leave it out")
        module = _module(path)
        table: Table = module.read(path, columns) if columns else module.read(path)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except (PcsimpError, MemoryError):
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
        return write_in_place(draft, table, precision)


def write_in_place(path: Path, table: Table, precision: float | None) -> list[str]:
    """Does the work of `write`, for a caller that has staged the path itself."""
    try:
        notes: list[str] = _module(path).write(path, table, precision)
    except (PcsimpError, OSError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for what it cannot encode.
        cause = str(error)[:120] or type(error).__name__
        raise OutputError(
            f"cannot write {path.name}: its format does not take this cloud ({cause}); "
            "choose another format, such as .pcd"
        ) from error
    if table.has_coordinate_system and FORMATS[path.suffix.lower()] != "las":
        notes.append("the coordinate system was not kept: only LAS and LAZ hold one")
    if table.viewpoint and path.suffix.lower() != ".pcd":
        notes.append("the viewpoint was not kept: only PCD holds one")
    return [*table.notes, *notes]
