"""Point cloud files. The extension chooses the format, whose library loads only when it is used.

To add a format, write a module that fits the protocols in `formats.py`, and list it there.
"""

from pathlib import Path

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.encoder import FILLED_IN
from pcsimp_ros.errors import InputError, OutputError, PcsimpError, brief
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.failed_import import import_failure
from pcsimp_ros.io.files import formats
from pcsimp_ros.io.files.formats import FORMATS, WRITABLE
from pcsimp_ros.io.sites import is_site
from pcsimp_ros.setting_rules import Group
from pcsimp_ros.settings import DEFAULT_SETTINGS, Settings, names_in

COMPRESSED_SUFFIX = ".pcsimp"
_PROMISES = ("map_bytes", "max_error")
"""In the node, the other settings of compression may be meant for the topics alone."""


def read(path: Path, columns: tuple[str, ...] = (), region: Floats | None = None) -> PointCloud:
    """Reads a file. `columns` names those of a .bin or text file, in place of any header.

    With a `region`, a format that has tiles may pass over the points outside it.
    """
    try:
        if path.stat().st_size == 0 and not is_site(path):
            raise InputError("it is empty; copy or export it again")
        if path.suffix.lower() not in FORMATS:
            raise InputError(f"its type is unknown; name a bag or one of {' '.join(FORMATS)}")
        if columns:
            return formats.column_reader(path).read(path, columns)
        if region is not None and (is_site(path) or path.suffix.lower() == COMPRESSED_SUFFIX):
            return formats.region_reader(path).read(path, region)
        return formats.reader(path).read(path)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except (PcsimpError, MemoryError):
        raise
    except ImportError as error:
        raise import_failure(error) from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except Exception as error:  # Each library has its own errors for damaged bytes.
        raise InputError(
            f"cannot read {path}: it is truncated, damaged or not a {path.suffix} file "
            f"({brief(error)}); copy or export it again"
        ) from error


def check_writable(path: Path, settings: Settings = DEFAULT_SETTINGS) -> None:
    """Raises now, before any work is done, what `write` would raise about the format."""
    if path.suffix.lower() not in WRITABLE:
        raise OutputError(f"cannot write {path}: its name must end in one of {' '.join(WRITABLE)}")
    if formats.is_copc(path) and path.suffix.lower() != ".laz":
        raise OutputError(f"cannot write {path}: COPC is compressed, so end its name in .copc.laz")
    if path.suffix.lower() != COMPRESSED_SUFFIX:
        for name in sorted(names_in(Group.FILES) - {"precision"}):
            if getattr(settings, name) and (name in _PROMISES or settings.mode == "frame"):
                raise OutputError(f"cannot write {path}: {name} needs a name that ends in .pcsimp")
    formats.writer(path)
    if is_site(path):
        from pcsimp_ros.io.sites.writer import refuse_if_in_use  # It writes through this package.

        refuse_if_in_use(path, settings)


def write(
    path: Path, cloud: PointCloud, settings: Settings = DEFAULT_SETTINGS, *, replace: bool = False
) -> list[str]:
    """Writes a file atomically, and returns a sentence for each thing that it could not keep."""
    check_writable(path, settings)
    with staged(path, replace=replace) as draft:
        return write_in_place(draft, cloud, settings)


def write_in_place(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Does the work of `write`, for a caller that has staged the path itself."""
    check_writable(path, settings)
    try:
        notes = formats.writer(path).write(path, cloud, settings)
    except (PcsimpError, OSError, MemoryError):
        raise
    except ImportError as error:
        raise import_failure(error) from error
    except Exception as error:  # Each library has its own errors for what it cannot encode.
        raise OutputError(
            f"cannot write {path.name}: its format does not take this cloud ({brief(error)}); "
            "choose another format, such as .pcd"
        ) from error
    if cloud.file.has_coordinate_system and path.suffix.lower() not in (".las", ".laz"):
        notes.append("the coordinate system was not kept: only LAS and LAZ hold one")
    if cloud.file.viewpoint and path.suffix.lower() != ".pcd":
        notes.append("the viewpoint was not kept: only PCD holds one")
    if not cloud.file.is_measured and path.suffix.lower() != COMPRESSED_SUFFIX:
        notes.append(FILLED_IN)
    return [*cloud.file.notes, *notes]
