"""The small JSON files that say what was done, and the digests that they hold."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pcsimp_ros.io.sizes import files_of


def state_of(paths: list[Path], *, with_status: bool = False) -> str:
    """Returns a digest of the files' names, sizes and times. Reading them would take too long."""
    found: list[Any] = []
    for path in paths:
        with suppress(OSError):
            for file in files_of(path):
                status = file.stat()
                # A copy can keep the time of modification, but never that of the status.
                changed = status.st_ctime_ns if with_status else 0
                if not file.name.endswith("-shm"):  # SQLite touches this even to read.
                    found.append([file.name, status.st_size, status.st_mtime_ns, changed])
    return digest_of(found)


def digest_of(values: list[Any]) -> str:
    """Returns a digest of plain values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def read_record(path: Path) -> dict[str, Any]:
    """Returns the values in a record, or none if it is missing or was cut off."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def write_record(path: Path, values: dict[str, Any]) -> None:
    """Writes a record."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values), encoding="utf-8")
