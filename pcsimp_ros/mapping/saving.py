"""Saves and resumes a map without ever replacing another run's."""

import os
import shutil
from itertools import chain, count
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import FileIdentity, TargetTakenError, identify, staged
from pcsimp_ros.io.files.table import CHANNELS, Table, packed_colour
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.point_store import FINEST
from pcsimp_ros.mapping.snapshot import MapState, Snapshot
from pcsimp_ros.settings import Settings

SAVE_ATTEMPTS = 5
"""Another run may take a free name while the map is being written."""


def load_map(path: Path, mapper: Mapper) -> list[str]:
    """Adds a saved map's points and takes over its frame. Returns what the map cannot keep."""
    table = files.read(path)
    if mapper.frame and table.frame_id and mapper.frame != table.frame_id:
        raise InputError(
            f"{path} is a map in {table.frame_id!r}, not in {mapper.frame!r}; "
            "use that frame, or start a new map"
        )
    records = table.records[is_valid(table.xyz)]
    extra, attributes = np.zeros((len(records), 2), np.uint32), set()
    if "intensity" in table.names:
        extra[:, 0] = records["intensity"].astype(np.float32).view(np.uint32)
        attributes.add("intensity")
    if (colour := packed_colour(records)) is not None:
        extra[:, 1] = colour
        attributes.add("rgb")
    xyz = Table(records).xyz.astype(np.float64)
    mapper.resume(table.frame_id, xyz, extra, frozenset(attributes))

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
    """Writes the map, and returns a sentence for each thing that the format could not keep."""
    precision = settings.precision or FINEST
    return files.write(path, _as_table(snapshot), precision=precision, replace=replace)


def _as_table(snapshot: Snapshot) -> Table:
    return Table(snapshot.records, frame_id=snapshot.header.frame_id)


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros")


class MapFile:
    """Replaces a file only if this run loaded or wrote it, with a later state of the same map.

    Where map_file holds anything else, the new map takes a numbered name. When a resumed map is
    reset, the old one takes that name instead, so that the next run carries on from this one.
    """

    def __init__(self, settings: Settings) -> None:
        wanted = Path(settings.map_file or ros_home() / "pcsimp_map.pcd")
        self._wanted = wanted.expanduser().absolute()
        self._resume = settings.resume
        files.check_writable(self._wanted)
        self.path = self._wanted
        self.written = False
        self._identity: FileIdentity | None = None
        """The file that this run last loaded or wrote at `path`."""
        self._generation: int | None = None
        """The generation of the map that holds all that the file holds."""
        self._version = 0

    def resume(self, mapper: Mapper) -> list[str]:
        """Loads the map, if asked to and if there is one. Returns what to tell the user."""
        self._identity = identify(self.path) if self._resume else None
        if self._identity is None:
            return []
        lost = load_map(self.path, mapper)
        self._generation = None if lost else mapper.generation
        self._version = mapper.version
        return [
            f"resumed from {self.path}",
            *(f"{note}; a numbered copy keeps it" for note in lost),
        ]

    def is_behind(self, state: MapState) -> bool:
        """Returns whether the map holds something that its file does not."""
        is_current = state.version == self._version and identify(self.path) == self._identity
        return len(state.points.xyz) > 0 and not is_current

    def save(self, snapshot: Snapshot, settings: Settings) -> None:
        """Writes the map to `path`, which this may change."""
        if not len(snapshot.records):
            raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
        if self._identity and self._generation != snapshot.generation:
            if self._resume and identify(self._wanted) == self._identity:
                with staged(self._free_name(), replace=False) as draft:
                    shutil.copyfile(self._wanted, draft)
                self._generation = snapshot.generation
            else:
                self._identity = None
        for attempts_left in reversed(range(SAVE_ATTEMPTS)):
            if self._identity is None or identify(self.path) not in (None, self._identity):
                self.path, self._identity = self._free_name(), None
            try:
                self._write(snapshot, settings)
            except TargetTakenError:
                if not attempts_left:
                    raise
            else:
                return

    def _write(self, snapshot: Snapshot, settings: Settings) -> None:
        # The draft is identified before it has its name, which another run might take at once.
        with staged(self.path, replace=self._identity or False) as draft:
            files.write_in_place(draft, _as_table(snapshot), settings.precision or FINEST)
            identity = identify(draft)
        self._identity = identity
        self._generation = snapshot.generation
        self._version = snapshot.version
        self.written = True

    def _free_name(self) -> Path:
        numbered = (self._wanted.with_stem(f"{self._wanted.stem}-{n}") for n in count(2))
        return next(path for path in chain([self._wanted], numbered) if not path.exists())
