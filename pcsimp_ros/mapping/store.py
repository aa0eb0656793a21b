"""Saves and resumes a map without ever replacing another run's."""

import itertools
import os
from pathlib import Path

import numpy as np

from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.files.table import Table, packed_colour
from pcsimp_ros.mapping.mapper import Mapper, Snapshot
from pcsimp_ros.mapping.reservoir import FINEST
from pcsimp_ros.settings import Settings


def load_map(path: Path, mapper: Mapper) -> None:
    """Adds a saved map's points, and takes over its frame where the file names one."""
    table = files.read(path)
    if mapper.frame and table.frame_id and mapper.frame != table.frame_id:
        raise InputError(
            f"{path} is a map in {table.frame_id!r}, not in {mapper.frame!r}; "
            "use that frame, or start a new map"
        )
    mapper.frame = mapper.frame or table.frame_id
    records = table.records[is_valid(table.xyz)]
    extra, attributes = np.zeros((len(records), 2), np.uint32), set()
    if "intensity" in table.names:
        extra[:, 0] = records["intensity"].astype(np.float32).view(np.uint32)
        attributes.add("intensity")
    if (colour := packed_colour(records)) is not None:
        extra[:, 1] = colour
        attributes.add("rgb")
    mapper.insert(Table(records).xyz.astype(np.float64), extra, frozenset(attributes))


def write_map(path: Path, snapshot: Snapshot, settings: Settings, *, replace: bool) -> list[str]:
    table = Table(snapshot.records, frame_id=snapshot.header.frame_id)
    return files.write(path, table, precision=settings.precision or FINEST, replace=replace)


class MapStore:
    """Writes to map_file if that is free or was resumed, and else to map_file with a number."""

    def __init__(self, settings: Settings) -> None:
        home = Path(os.environ.get("ROS_HOME") or "~/.ros")
        self._wanted = Path(settings.map_file or home / "pcsimp_map.pcd").expanduser().absolute()
        self._resume = settings.resume
        files.check_writable(self._wanted)
        self.path = self._wanted
        self.written = False
        self._owned_by: int | None = None
        """The generation of the map that may replace `path`."""
        self._version = 0

    def resume(self, mapper: Mapper) -> bool:
        """On a first run there is no file yet, and the map starts empty."""
        if not (self._resume and self.path.exists()):
            return False
        load_map(self.path, mapper)
        self._owned_by, self._version = mapper.generation, mapper.version
        return True

    def is_behind(self, mapper: Mapper) -> bool:
        return mapper.version != self._version and mapper.size > 0

    def save(self, mapper: Mapper, settings: Settings) -> int:
        """Returns the number of points saved."""
        snapshot = mapper.snapshot(settings)
        if not len(snapshot.records):
            raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
        owned = self._owned_by == snapshot.generation
        if not owned:
            wanted = self._wanted
            numbered = (wanted.with_stem(f"{wanted.stem}-{n}") for n in itertools.count(2))
            self.path = next(p for p in itertools.chain([wanted], numbered) if not p.exists())
        write_map(self.path, snapshot, settings, replace=owned)
        self._owned_by, self._version, self.written = snapshot.generation, snapshot.version, True
        return len(snapshot.records)
