"""Writes a site. A tile is named by its points and never changes, so only the index does."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.codec.tiling import group
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.atomic import identify, staged, sync
from pcsimp_ros.io.files import pcsimp
from pcsimp_ros.io.sites import INDEX, LOCK, TILES, UNREAD
from pcsimp_ros.io.sites.index import Site, Tile
from pcsimp_ros.io.sites.tiling import Key, Tiling
from pcsimp_ros.settings import Settings

DIGITS = 16
OVERVIEW_POINTS = 100_000
OVERVIEW_CELLS = 8
"""The overview has a point in each cube of which so many span a tile, or fewer in a large site."""


class SiteWriter:
    """Holds the site's lock until it is closed, or its process ends."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self._settings = settings.changed(map_bytes=None, max_error=None)
        self.notes: dict[str, None] = {}
        """What the tiles could not keep, each said once."""
        (folder / TILES).mkdir(parents=True, exist_ok=True)
        self._lock = (folder / LOCK).open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            self.close()
            raise OutputError(
                f"another run is writing {folder}; end that, or choose another"
            ) from error

    @property
    def holds_folder(self) -> bool:
        """Whether the folder that it locked is still there, and has not been moved or replaced."""
        lock = identify(self.folder / LOCK)
        return lock is not None and lock.inode == os.fstat(self._lock.fileno()).st_ino

    def close(self) -> None:
        """Lets another run write the site."""
        self._lock.close()

    def put(self, key: Key | None, cloud: PointCloud, tiling: Tiling) -> Tile:
        """Stores the rounded points of a tile or of the overview, unless that has been done."""
        steps = np.rint(cloud.xyz / tiling.step).astype("<i8")
        order = np.lexsort(steps.T)
        content = hashlib.sha256(steps.take(order, axis=0))
        for values in cloud.others().values():
            content.update(values.take(order, axis=0).tobytes())
        content.update(repr((tiling.step, cloud.names, cloud.file.is_measured)).encode())
        place = "overview" if key is None else f"x{key[0]}_y{key[1]}"
        tile = Tile(f"{place}-{content.hexdigest()[:DIGITS]}.pcsimp", len(cloud))
        bare = replace(
            cloud, header=Header(), file=FileDetails(is_filled_in=not cloud.file.is_measured)
        )
        settings = self._settings.changed(precision=tiling.step)
        self._store(
            tile, lambda to: self.notes.update(dict.fromkeys(pcsimp.write(to, bare, settings)))
        )
        return tile

    def adopt(self, tile: Tile, site: Site) -> Tile:
        """Takes over a tile of a site, which may be this one."""
        source = site.folder / TILES / tile.file
        if source.exists():  # Otherwise it stays listed, so that readers go on naming it.
            self._store(tile, lambda path: shutil.copyfile(source, path))
        return tile

    def commit(self, site: Site, kept: Collection[str] = ()) -> Site:
        """Makes this the site's content, and deletes the files that neither it nor `kept` names."""
        sync(self.folder / TILES)
        with staged(self.folder / INDEX, replace=True) as draft:
            draft.write_text(site.text, encoding="ascii")
        self.sweep({*site.files, *kept})
        return replace(site, folder=self.folder)

    def set_aside(self, names: Collection[str]) -> None:
        """Moves replaced tiles that could not be read to where no sweep deletes them."""
        tiles = self.folder / TILES
        for name in names:
            if (tiles / name).exists():
                (tiles / UNREAD).mkdir(exist_ok=True)
                (tiles / name).rename(tiles / UNREAD / name)

    def sweep(self, kept: Collection[str]) -> None:
        """Deletes all other tiles, and those that a run left half written."""
        for path in (self.folder / TILES).iterdir():
            if path.name not in kept and path.suffix in (".pcsimp", ".partial"):
                path.unlink()

    def _store(self, tile: Tile, write: Callable[[Path], object]) -> None:
        path = self.folder / TILES / tile.file
        if path.exists():
            return
        draft = path.with_suffix(".partial")
        try:
            write(draft)
            sync(draft)
            draft.rename(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise OutputError(
                f"cannot write {path}: {error.strerror}; check the free space"
            ) from error


def overview_of(cloud: PointCloud, tiling: Tiling) -> PointCloud:
    """Returns the first point in each of the overview's cubes."""
    side = tiling.side / OVERVIEW_CELLS
    while True:
        cloud = cloud.take(group(np.divide(cloud.xyz, side, dtype=np.float64, order="C"))[1])
        if len(cloud) <= OVERVIEW_POINTS:
            return cloud
        side *= 2


def refuse_if_in_use(folder: Path, settings: Settings) -> None:
    """Raises an OutputError if a run is writing the site."""
    if (folder / LOCK).exists():
        SiteWriter(folder, settings).close()
