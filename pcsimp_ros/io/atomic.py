"""Output that appears whole or not at all."""

import fcntl
import glob
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pcsimp_ros.errors import OutputError

_LONGEST_STEM = 100
"""Temporary names take this much of the target's, so that they stay within the system's limit."""


class FileIdentity(NamedTuple):
    """Tells a file from any other that has had, or will have, its name. Renaming keeps it."""

    inode: int
    size: int
    modified: int


class TargetTakenError(OutputError):
    """The target's name belongs to a file that may not be replaced."""


def identify(path: Path) -> FileIdentity | None:
    """Returns the identity of the file at this path, or None if there is none."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return FileIdentity(status.st_ino, status.st_size, status.st_mtime_ns)


@contextmanager
def staged(target: Path, *, replace: bool | FileIdentity) -> Iterator[Path]:
    """Yields a path with the target's name, and moves the file or folder made there into place.

    `replace` says whether an existing target may be replaced, or names the only file that may.
    """
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_drafts(target, only_abandoned=True)
        prefix = _draft_prefix(target)
        with tempfile.TemporaryDirectory(f".{os.getpid()}", prefix, target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            for path in [*(draft.iterdir() if draft.is_dir() else []), draft]:
                _sync(path)
            with _locked(target.parent):
                if replace is not True and identify(target) not in (None, replace):
                    raise TargetTakenError(f"{target} exists already; it was left as it is")
                _move_into_place(draft, target)
        _sync(target.parent)
    except BrokenPipeError:  # This comes from printing, and is no fault of the target's.
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise OutputError(
            f"cannot write {target}: {cause}; check the free space and permissions there"
        ) from error


def _move_into_place(draft: Path, target: Path) -> None:
    aside = draft.with_name(f"{target.name[:_LONGEST_STEM]}.replaced")
    try:
        if target.exists() and (target.is_dir() or draft.is_dir()):
            target.rename(aside)  # A folder cannot be replaced in one step.
        draft.replace(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps two of our processes from both finding a name free and then both taking it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_prefix(target: Path) -> str:
    # The checksum tells apart long names that start alike.
    checksum = zlib.crc32(os.fsencode(target.name))
    return f".{target.name[:_LONGEST_STEM]}.partial-{checksum:08x}-"


def remove_drafts(target: Path, *, only_abandoned: bool = False) -> None:
    """Removes this target's drafts, or only those whose processes no longer run on this machine."""
    for folder in target.parent.glob(f"{glob.escape(_draft_prefix(target))}*.[0-9]*"):
        is_in_use = only_abandoned and Path("/proc", folder.suffix[1:]).exists()
        if not is_in_use and not any(folder.glob("*.replaced")):
            shutil.rmtree(folder, ignore_errors=True)
