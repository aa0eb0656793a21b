"""Saves and resumes a map without ever replacing another run's."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from pcsimp_ros.arrays import Column
from pcsimp_ros.cloud.attributes import PACKED_COLOUR_FIELDS, standard_attributes
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.cloud.records import AXES, CHANNELS
from pcsimp_ros.codec.encoder import AS_SURFACES, DESCRIBED_AFRESH
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import FileIdentity, TargetTakenError, free_name, identify, staged
from pcsimp_ros.io.sites import INDEX, SITE_SUFFIX, is_site
from pcsimp_ros.io.sites.index import Site, open_site
from pcsimp_ros.io.sites.tiling import USUAL_GAP
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.mapping.store.points import FINEST
from pcsimp_ros.settings import Settings

SAVE_ATTEMPTS = 5
"""Another run may take a free name while the map is being written."""
MOST_ERASED = 0.02
"""A resumed file is copied if frames erase more of it than this, as after a wrong start."""


def load_map(path: Path, mapper: Mapper) -> list[str]:
    """Adds a saved map's points and takes over its frame. Returns what the map cannot keep."""
    saved = open_site(path) if is_site(path) and mapper.settings.map_gap else files.read(path)
    frame = saved.frame if isinstance(saved, Site) else saved.header.frame_id
    if mapper.frame and frame and mapper.frame != frame:
        raise InputError(
            f"{path} is a map in {frame!r}, not in {mapper.frame!r}; "
            "use that frame, or start a new map"
        )
    mapper.resume(saved)
    if isinstance(saved, Site):
        others = sorted(set(saved.fields) - mapper.builder.fields)
        return [f"the field {name!r} of {path} will not be in the map" for name in others]

    held = {*AXES, "intensity"}
    if "rgb" in standard_attributes(saved):
        held |= {*PACKED_COLOUR_FIELDS, *CHANNELS}
    columns = saved.columns()
    lost = [f"the field {n!r}" for n in columns if n not in held and not _is_blank(columns[n])]
    if saved.file.has_coordinate_system:
        lost.append("the coordinate system")
    return [*saved.file.notes, *(f"{what} of {path} will not be in the map" for what in lost)]


def with_gap(settings: Settings, output: Path | None, resumed: Path | None) -> Settings:
    """Returns the settings with the gap that a site needs: the resumed one's, or the usual one."""
    if settings.map_gap or not (output and is_site(output)):
        return settings
    is_resumed = resumed is not None and (resumed / INDEX).exists()
    return settings.changed(
        map_gap=open_site(resumed).tiling.gap if resumed and is_resumed else USUAL_GAP
    )


def map_path(settings: Settings) -> Path:
    """Returns the node's map_file, or the usual one."""
    suffix = files.COMPRESSED_SUFFIX if settings.map_bytes or settings.max_error else ".pcd"
    suffix = SITE_SUFFIX if settings.map_gap and suffix == ".pcd" else suffix
    return Path(settings.map_file or ros_home() / f"pcsimp_map{suffix}").expanduser().absolute()


def _is_blank(values: Column) -> bool:
    """LAS fills the standard fields that it was not given with zero, or with one."""
    return values.dtype.kind in "fiu" and values.min(initial=1) == values.max(initial=0) in (0, 1)


def for_saving(settings: Settings, state: MapState) -> Settings:
    """Returns the settings with the step to which a saved map's coordinates may be rounded."""
    finest = min(FINEST, state.saved.precision or FINEST)
    return settings.changed(precision=settings.precision or finest)


def loses_anything(state: MapState, settings: Settings, notes: list[str]) -> bool:
    """Returns whether a save that gave these notes lacks something of the resumed file."""
    saved, are_surfaces = state.saved, AS_SURFACES in notes
    is_erased = state.erased_of_saved_map > MOST_ERASED
    is_thinned = not state.contents and state.size > (settings.map_points or math.inf)
    is_rounded = (settings.precision or 0) > (saved.precision or FINEST) and not are_surfaces
    is_described_anew = DESCRIBED_AFRESH in notes or (are_surfaces and not saved.surfaces)
    return is_erased or is_thinned or is_rounded or is_described_anew


def ros_home() -> Path:
    """Returns the folder in which ROS keeps a user's files."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros")


class MapFile:
    """Replaces a file only if this run loaded or wrote it, with a later state of the same map.

    Where map_file holds anything else, the new map takes a numbered name. When a resumed map is
    reset, the old one takes that name instead, so that the next run carries on from this one.
    """

    def __init__(self, settings: Settings) -> None:
        self._wanted = map_path(settings)
        self._resume = settings.resume
        files.check_writable(self._wanted, settings)
        self.path = self._wanted
        self.written = False
        self._identity: FileIdentity | None = None
        """The file that this run last loaded or wrote at `path`."""
        self._generation: int | None = None
        """The generation of the map that holds all that the file holds."""
        self._version = 0
        self._is_only_copy = False
        """Whether the file holds the resumed map, and no numbered copy has been made of it."""

    def resume(self, mapper: Mapper) -> list[str]:
        """Loads the map, if asked to and if there is one. Returns what to tell the user."""
        self._identity = identify(self.path) if self._resume else None
        if self._identity is None:
            return []
        lost = load_map(self.path, mapper)
        self._generation = None if lost else mapper.generation
        self._version, self._is_only_copy = mapper.version, True
        return [
            f"resumed from {self.path}",
            *(f"{note}; a numbered copy keeps it" for note in lost),
        ]

    def is_behind(self, state: MapState) -> bool:
        """Returns whether the map holds something that its file does not."""
        is_current = state.version == self._version and identify(self.path) == self._identity
        return state.size > 0 and not is_current

    def save(self, state: MapState, snapshot: PointCloud, settings: Settings) -> None:
        """Writes the snapshot of this state to `path`, which this may change."""
        if not len(snapshot):
            raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
        if self._identity and self._generation != state.generation:
            if self._resume and identify(self._wanted) == self._identity:
                self._keep_a_copy()
                self._generation = state.generation
            else:
                self._identity = None
        for attempts_left in reversed(range(SAVE_ATTEMPTS)):
            if self._identity is None or identify(self.path) not in (None, self._identity):
                self.path, self._identity = free_name(self._wanted), None
            try:
                self._write(state, snapshot, settings)
            except TargetTakenError:
                if not attempts_left:
                    raise
            else:
                return

    def _write(self, state: MapState, snapshot: PointCloud, settings: Settings) -> None:
        # The draft is identified before it has its name, which another run might take at once.
        with staged(self.path, replace=self._identity or False) as draft:
            notes = files.write_in_place(draft, snapshot, for_saving(settings, state))
            if self._is_only_copy and self._identity and loses_anything(state, settings, notes):
                self._keep_a_copy()
            identity = identify(draft)
        self._identity = identity
        self._generation = state.generation
        self._version = state.version
        self.written = True

    def _keep_a_copy(self) -> None:
        with suppress(FileNotFoundError), staged(free_name(self._wanted), replace=False) as draft:
            shutil.copyfile(self.path, draft)
        self._is_only_copy = False
