"""A site's index, which names its tiles, and the reading of those."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.decoder import decode
from pcsimp_ros.errors import InputError, brief
from pcsimp_ros.io.sites import INDEX, TILES
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.tiling import Key, Tiling
from pcsimp_ros.settings import DEFAULT_SETTINGS

VERSION = 1
LARGEST_INDEX = 256 << 20
LARGEST_KEY = 2**40
_FILE_NAME = re.compile(r"[\w-]+\.pcsimp", re.ASCII)


class Tile(NamedTuple):
    """A file in the site's folder of tiles."""

    file: str
    points: int


@dataclass(frozen=True)
class Site:
    """A site as one save left it."""

    folder: Path
    tiling: Tiling
    frame: str = ""
    fields: tuple[str, ...] = ()
    tiles: dict[Key, Tile] = field(default_factory=dict)
    overview: Tile | None = None
    """A few points from all over the site."""
    recipe: str = ""
    is_measured: bool = True
    unread: set[str] = field(default_factory=set, compare=False)
    """The files that could not be read when they were last tried."""

    @classmethod
    def open(cls, folder: Path) -> "Site":
        """Reads the index, or raises an InputError that says what is wrong with "it", the site."""
        try:
            with (folder / INDEX).open("rb") as file:
                return cls._parse(folder, json.loads(file.read(LARGEST_INDEX)))
        except OSError as error:
            raise InputError(f"its {INDEX} cannot be read: {error.strerror}") from error
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise InputError(f"its {INDEX} is damaged ({brief(error)}); copy it again") from error

    @classmethod
    def _parse(cls, folder: Path, index: Any) -> "Site":
        if index["version"] != VERSION:
            raise InputError(f"it has version {index['version']!r} of the format; upgrade pcsimp")
        tiling = Tiling(*(float(index[name]) for name in Tiling._fields))
        tiles = {(int(tile["x"]), int(tile["y"])): _tile(tile) for tile in index["tiles"]}
        is_sane = all(0 < length < math.inf for length in tiling)
        if not is_sane or any(max(map(abs, key)) > LARGEST_KEY for key in tiles):
            raise ValueError("a length or a tile's place is out of range")
        fields, overview = tuple(map(str, index["fields"])), _tile(index["overview"])
        frame, recipe = str(index["frame"]), str(index["recipe"])
        return cls(folder, tiling, frame, fields, tiles, overview, recipe, bool(index["measured"]))

    @property
    def text(self) -> str:
        """The index as it is stored."""
        tiles = [{"x": x, "y": y, **tile._asdict()} for (x, y), tile in sorted(self.tiles.items())]
        index = {"version": VERSION, "frame": self.frame, **self.tiling._asdict()}
        index |= {"fields": self.fields, "measured": self.is_measured, "recipe": self.recipe}
        index |= {"overview": self.overview and self.overview._asdict(), "tiles": tiles}
        return json.dumps(index) + "\n"

    @property
    def points(self) -> int:
        """How many points the tiles hold."""
        return sum(tile.points for tile in self.tiles.values())

    @property
    def files(self) -> set[str]:
        """The names of all the files in its folder of tiles."""
        return {tile.file for tile in (*self.tiles.values(), self.overview) if tile}

    def keys_in(self, box: Floats) -> list[Key]:
        """Returns the tiles that reach into a box, which is its lowest and its highest corner."""
        (left, low), (right, high) = box[:, :2] / self.tiling.side
        return [
            (x, y)
            for x, y in self.tiles
            if left < x + 1 and x <= right and low < y + 1 and y <= high
        ]

    def sample(self, most: int) -> PointCloud:
        """Returns about so many points, evenly drawn from one tile at a time."""
        stride = self.points // most + 1
        clouds = (cloud for tile in self.tiles.values() for cloud in self.read([tile], []))
        return joined([cloud.take(np.arange(0, len(cloud), stride)) for cloud in clouds])

    def read(self, tiles: Iterable[Tile | None], notes: list[str]) -> list[PointCloud]:
        """Returns the points of each tile. One that cannot be read gets a note instead."""
        clouds = []
        for tile in filter(None, tiles):
            path = self.folder / TILES / tile.file
            try:
                clouds.append(self._decode(tile if path.exists() else self._successor(tile)))
                self.unread.discard(tile.file)
            except (OSError, InputError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                notes.append(f"the tile {path} was left out: {cause}")
                self.unread.add(tile.file)
        return clouds

    def _decode(self, tile: Tile) -> PointCloud:
        cloud = decode(
            (self.folder / TILES / tile.file).read_bytes(), DEFAULT_SETTINGS.thread_count
        )
        if len(cloud) != tile.points:
            raise InputError("it is not the file that the index lists")
        return cloud

    def _successor(self, tile: Tile) -> Tile:
        """Returns what another run's save has put in a tile's place, or else the tile itself."""
        later = Site.open(self.folder)
        if (later.frame, later.tiling) != (self.frame, self.tiling):
            return tile
        successors = {old: later.tiles.get(key, old) for key, old in self.tiles.items()}
        return successors.get(tile) or later.overview or tile


def _tile(entry: Any) -> Tile:
    tile = Tile(entry["file"], int(entry["points"]))
    if not _FILE_NAME.fullmatch(tile.file) or tile.points < 0:
        raise ValueError(f"{tile.file!r} is no tile")
    return tile


def open_site(folder: Path) -> Site:
    """Returns the site, or raises an InputError that names it."""
    try:
        return Site.open(folder)
    except InputError as error:
        raise InputError(f"cannot read {folder}: {error}") from error
