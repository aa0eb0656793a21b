"""What a file format's module must offer, and which module serves each extension."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.failed_import import import_failure
from pcsimp_ros.settings import Settings


class Reader(Protocol):
    """A format that can be read."""

    def read(self, path: Path, /) -> PointCloud:
        """Returns all the file's points. An InputError says what is wrong with "it", the file."""


class ColumnReader(Protocol):
    """A format whose columns the user may have to name."""

    def read(self, path: Path, columns: tuple[str, ...] = (), /) -> PointCloud:
        """Returns all the file's points, with these names for its columns if any are given."""


class RegionReader(Protocol):
    """A format that has tiles."""

    def read(self, path: Path, region: Floats | None = None, /) -> PointCloud:
        """Returns the points of at least those tiles that reach into the region."""


class Writer(Protocol):
    """A format that can be written."""

    def write(self, path: Path, cloud: PointCloud, settings: Settings, /) -> list[str]:
        """Writes the cloud, and returns a sentence for each thing that the format cannot keep."""


class Format(NamedTuple):
    """A module of this package, and what it can do besides reading."""

    module: str
    is_writable: bool = True
    takes_columns: bool = False
    needs: tuple[str, ...] = ()
    """Optional packages that the module does not import itself."""


_TEXT = Format("text", takes_columns=True)
FORMATS = {
    ".pcd": Format("pcd"),
    ".pcsimp": Format("pcsimp"),
    ".site": Format("site"),
    ".ply": Format("ply"),
    ".las": Format("las"),
    ".laz": Format("las", needs=("lazrs",)),
    ".drc": Format("draco"),
    ".npy": Format("npy"),
    **dict.fromkeys((".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc"), _TEXT),
    ".obj": Format("obj", is_writable=False),
    ".bin": Format("raw", is_writable=False, takes_columns=True),
    ".cdr": Format("cdr", is_writable=False),
}
WRITABLE = [suffix for suffix, entry in FORMATS.items() if entry.is_writable]
COPC_SUFFIX = ".copc"
"""Before .laz, this promises the spatial index of a cloud-optimised file."""
_COPC = Format("copc", needs=("lazrs",))

if TYPE_CHECKING:  # This has mypy hold each module to its protocols.
    from pcsimp_ros.io.files import (
        cdr,
        copc,
        draco,
        las,
        npy,
        obj,
        pcd,
        pcsimp,
        ply,
        raw,
        site,
        text,
    )

    _READERS: list[Reader] = [cdr, draco, las, npy, obj, pcd, pcsimp, ply, raw, site, text]
    _COLUMN_READERS: list[ColumnReader] = [raw, text]
    _REGION_READERS: list[RegionReader] = [pcsimp, site]
    _WRITERS: list[Writer] = [copc, draco, las, npy, pcd, pcsimp, ply, site, text]


def reader(path: Path) -> Reader:
    """Returns the module that reads this file."""
    return cast(Reader, _module(path))


def column_reader(path: Path) -> ColumnReader:
    """Returns the module that reads this file with columns that the user has named."""
    if not FORMATS[path.suffix.lower()].takes_columns:
        raise InputError("only .bin and text files take --columns; leave it out")
    return cast(ColumnReader, _module(path))


def region_reader(path: Path) -> RegionReader:
    """Returns the module that reads a part of this file."""
    return cast(RegionReader, _module(path))


def writer(path: Path) -> Writer:
    """Returns the module that writes this file."""
    return cast(Writer, _load(_COPC) if is_copc(path) else _module(path))


def is_copc(path: Path) -> bool:
    """Returns whether the file's name promises COPC."""
    return path.stem.lower().endswith(COPC_SUFFIX) and path.suffix.lower() in (".las", ".laz")


def _module(path: Path) -> Any:
    return _load(FORMATS[path.suffix.lower()])


def _load(entry: Format) -> Any:
    try:
        for package in entry.needs:
            import_module(package)
        return import_module(f"{__package__}.{entry.module}")
    except Exception as error:  # A library that was built for another NumPy may raise anything.
        raise import_failure(error) from error
