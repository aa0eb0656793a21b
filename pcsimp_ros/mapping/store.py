"""Saves and resumes a map without ever replacing another run's."""

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.files.table import CHANNELS, Table, packed_colour
from pcsimp_ros.mapping.mapper import Mapper, Snapshot
from pcsimp_ros.mapping.reservoir import FINEST
from pcsimp_ros.settings import Settings


def load_map(path: Path, mapper: Mapper) -> list[str]:
    """Adds a saved map's points and takes over its frame. Returns what the map cannot keep."""
    table = files.read(path)
    if mapper.frame and table.frame_id and mapper.frame != table.frame_id:
        raise InputError(
            f"{path} is a map in {table.frame_id!r}, not in {mapper.frame!r}; "
            "use that frame, or start a new map"
        )
    mapper.adopt(table.frame_id)
    records = table.records[is_valid(table.xyz)]
    extra, attributes = np.zeros((len(records), 2), np.uint32), set()
    if "intensity" in table.names:
        extra[:, 0] = records["intensity"].astype(np.float32).view(np.uint32)
        attributes.add("intensity")
    if (colour := packed_colour(records)) is not None:
        extra[:, 1] = colour
        attributes.add("rgb")
    mapper.insert(Table(records).xyz.astype(np.float64), extra, frozenset(attributes))

    held = {
        "x",
        "y",
        "z",
        "intensity",
        *(("rgb", "rgba", *CHANNELS) if "rgb" in attributes else ()),
    }
    lost = [f"the field {n!r}" for n in table.names if n not in held and not _is_blank(records[n])]
    lost += ["the coordinate system"] * table.has_coordinate_system
    lost += ["points beyond map_points"] * (len(records) > mapper.settings.map_points)
    return [*table.notes, *(f"{what} of {path} will not be in the map" for what in lost)]


def _is_blank(values: Floats) -> bool:
    """LAS fills the standard fields that it was not given with zero, or with one."""
    return values.dtype.kind in "fiu" and values.min(initial=1) == values.max(initial=0) in (0, 1)


def write_map(path: Path, snapshot: Snapshot, settings: Settings, *, replace: bool) -> list[str]:
    table = Table(snapshot.records, frame_id=snapshot.header.frame_id)
    return files.write(path, table, precision=settings.precision or FINEST, replace=replace)


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros")


class MapStore:
    """Replaces a file only with a later state of the same map.

    Where map_file holds something else, the new map takes a numbered name; or, when resuming, the
    old one does, so that the next run carries on from this one.
    """

    def __init__(self, settings: Settings) -> None:
        wanted = Path(settings.map_file or ros_home() / "pcsimp_map.pcd")
        self._wanted = wanted.expanduser().absolute()
        self._resume = settings.resume
        files.check_writable(self._wanted)
        self.path = self._wanted
        self.written = False
        self._owned_by: int | None = None
        """The generation of the map that may replace `path`."""
        self._version = 0

    def resume(self, mapper: Mapper) -> list[str]:
        """Returns what to tell the user. On a first run there is no file, and nothing to load."""
        if not (self._resume and self.path.exists()):
            return []
        lost = load_map(self.path, mapper)
        self._owned_by, self._version = None if lost else mapper.generation, mapper.version
        return [
            f"resumed from {self.path}",
            *(f"{note}; a numbered copy keeps it" for note in lost),
        ]

    def is_behind(self, mapper: Mapper) -> bool:
        return mapper.version != self._version and mapper.size > 0

    def save(self, mapper: Mapper, settings: Settings) -> int:
        """Returns the number of points saved."""
        snapshot = mapper.snapshot(settings)
        if not len(snapshot.records):
            raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
        owned = self._owned_by == snapshot.generation
        if not owned and self._wanted.exists():
            numbered = (self._wanted.with_stem(f"{self._wanted.stem}-{n}") for n in count(2))
            free = next(path for path in numbered if not path.exists())
            if self._resume:
                with staged(free, replace=False) as draft:
                    shutil.copyfile(self._wanted, draft)
                owned, self._owned_by = True, snapshot.generation
            else:
                self.path = free
        write_map(self.path, snapshot, settings, replace=owned)
        self._owned_by, self._version, self.written = snapshot.generation, snapshot.version, True
        return len(snapshot.records)
