"""Output that appears whole or not at all."""

import fcntl
import glob
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from pcsimp_ros.errors import OutputError

_LONGEST_STEM = 100
"""Temporary names take this much of the target's, so that they stay within the system's limit."""

Guard = Callable[[Path], None]
_guard: ContextVar[Guard | None] = ContextVar("guard", default=None)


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
        remove_abandoned_drafts(target)
        with _draft_folder(target) as folder:
            draft = folder / target.name
            yield draft
            for path in [*(draft.rglob("*") if draft.is_dir() else []), draft]:
                sync(path)
            with _locked(target.parent):
                if replace is not True and identify(target) not in (None, replace):
                    raise TargetTakenError(f"{target} exists already; it was left as it is")
                if guard := _guard.get():
                    guard(draft)
                _move_into_place(draft, target)
        sync(target.parent)
    except BrokenPipeError:  # This comes from printing, and is no fault of the target's.
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise OutputError(
            f"cannot write {target}: {cause}; check the free space and permissions there"
        ) from error


def free_name(wanted: Path) -> Path:
    """Returns the path, or if that exists, the first numbered one that does not."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{n}") for n in count(2))
    return next(path for path in chain([wanted], numbered) if not path.exists())


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yields a hidden folder beside a path. If this process is killed, the next one removes it."""
    beside = beside.resolve()
    beside.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_drafts(beside)
    with _draft_folder(beside) as folder:
        yield folder


@contextmanager
def guarded(guard: Guard | None) -> Iterator[None]:
    """Has `staged` on this thread show each finished draft to the guard, which may raise."""
    token = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(token)


@contextmanager
def _draft_folder(target: Path) -> Iterator[Path]:
    """Yields a new folder, with a lock that the system releases however this process ends."""
    with ExitStack() as undo:
        with _locked(target.parent):  # No one may find the folder before its lock is held.
            folder = Path(tempfile.mkdtemp(f".{os.getpid()}", _draft_prefix(target), target.parent))
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
            lock = undo.enter_context(_lock_file(folder, target).open("a"))
            with suppress(OSError):  # Where files cannot be locked, no draft counts as abandoned.
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _lock_file(folder: Path, target: Path) -> Path:
    return folder / f"{target.name[:_LONGEST_STEM]}.lock"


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


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_prefix(target: Path) -> str:
    # The checksum tells apart long names that start alike.
    checksum = zlib.crc32(os.fsencode(target.name))
    return f".{target.name[:_LONGEST_STEM]}.partial-{checksum:08x}-"


def remove_abandoned_drafts(target: Path) -> None:
    """Removes the drafts of this target that no process is writing, on any machine."""
    target = target.resolve()
    for folder in target.parent.glob(f"{glob.escape(_draft_prefix(target))}*.[0-9]*"):
        try:
            with _locked(target.parent), _lock_file(folder, target).open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            continue
        if not any(folder.glob("*.replaced")):
            shutil.rmtree(folder, ignore_errors=True)
