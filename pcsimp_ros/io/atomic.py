"""Output that appears whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcsimp_ros.errors import OutputError


@contextmanager
def staged(target: Path, *, replace: bool) -> Iterator[Path]:
    """Yields a path with the target's name, and moves the file or folder made there into place."""
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        prefix = f".{target.name[:100]}.partial-"
        _remove_abandoned(target.parent, prefix)
        with tempfile.TemporaryDirectory(f".{os.getpid()}", prefix, target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            for path in [*(draft.iterdir() if draft.is_dir() else []), draft]:
                _sync(path)
            if target.exists() and not replace:
                raise OutputError(f"{target} exists already; it was left as it is")
            aside = Path(folder, f"{target.name[:100]}.replaced")
            try:
                if target.exists() and (target.is_dir() or draft.is_dir()):
                    target.rename(aside)  # a folder cannot be replaced in one step
                draft.replace(target)
            finally:
                if aside.exists() and not target.exists():
                    aside.rename(target)
        _sync(target.parent)
    except BrokenPipeError:  # from printing, which is no fault of the target's
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise OutputError(
            f"cannot write {target}: {cause}; check the free space and permissions there"
        ) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """Removes the drafts that killed processes left for the same target."""
    for folder in parent.glob(f"{glob.escape(prefix)}*.[0-9]*"):
        if not Path("/proc", folder.suffix[1:]).exists() and not any(folder.glob("*.replaced")):
            shutil.rmtree(folder, ignore_errors=True)
