"""Stored points that are not in memory. A page never changes, so any thread may read it."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import OutputError
from pcsimp_ros.io.atomic import scratch_folder
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.tiling import Key
from pcsimp_ros.kernels import CellSet, tally
from pcsimp_ros.mapping.route.anchors import RESUMED
from pcsimp_ros.mapping.store.columns import Measured, StoredPoints, attributes_of

_numbers = count()


class Scratch:
    """A hidden folder beside a path. It is made when it is first used, and goes with its pages."""

    def __init__(self, beside: Path) -> None:
        self._beside = beside
        self._folder: Path | None = None
        self._undo = ExitStack()
        weakref.finalize(self, self._undo.close)

    def new_path(self, suffix: str) -> Path:
        """Returns a name that has not been used."""
        try:
            self._folder = self._folder or self._undo.enter_context(scratch_folder(self._beside))
        except OSError as error:
            raise OutputError(
                f"cannot write beside {self._beside}: {error.strerror}; "
                "check the free space and permissions there"
            ) from error
        return self._folder / f"{next(_numbers)}{suffix}"


class Page(ABC):
    """`sample` is a few of its points, which stay in memory."""

    def __init__(self, size: int, anchors: Ints, sample: StoredPoints) -> None:
        self.number = next(_numbers)
        self.size = size
        self.anchors = anchors
        """Each anchor that has any of its points."""
        self.sample = sample
        self.is_damaged = False

    @abstractmethod
    def load(self) -> StoredPoints:
        """Returns its points, in the order of their anchors."""


class HeldPage(Page):
    """A copy of the points that the store holds."""

    def __init__(self, points: StoredPoints, sample: StoredPoints) -> None:
        super().__init__(len(points.xyz), points.anchors[:0], sample)
        self._points = points

    def load(self) -> StoredPoints:
        """Returns the copy."""
        return self._points


class ScratchPage(Page):
    """Points that have left the store, with all that it knew of them."""

    def __init__(self, points: StoredPoints, sample: StoredPoints, scratch: Scratch) -> None:
        super().__init__(len(points.xyz), np.unique(points.anchors), sample)
        self._scratch = scratch
        try:
            self._path = scratch.new_path(".npz")
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            np.savez(self._path, *points)
        except OSError as error:
            raise OutputError(
                f"cannot page the map out: {error.strerror}; check the free space beside its file"
            ) from error

    def load(self) -> StoredPoints:
        """Reads the points back."""
        with np.load(self._path) as columns:
            return StoredPoints(*columns.values())


class SavedPage(Page):
    """A tile of the site that was resumed. `keeper` is whatever keeps that site in being."""

    def __init__(
        self,
        site: Site,
        key: Key,
        sample: StoredPoints,
        on_note: Callable[[str], None],
        keeper: object,
    ) -> None:
        super().__init__(site.tiles[key].points, np.array([RESUMED]), sample)
        self.site = site
        self.key = key
        self._on_note = on_note
        self._keeper = keeper

    def load(self) -> StoredPoints:
        """Decodes the tile. A damaged one has no points, and is named once."""
        notes: list[str] = []
        cloud = joined(self.site.read([self.site.tiles[self.key]], notes))
        if notes and not self.is_damaged:
            self.is_damaged = True
            self._on_note(notes[0])
        return as_resumed(cloud, self.site.tiling.rounded(cloud.xyz))


def as_resumed(cloud: PointCloud, xyz: Floats) -> StoredPoints:
    """Returns a saved map's points as the store holds them."""
    return StoredPoints.of(Measured(xyz, attributes_of(cloud, np.arange(len(cloud))), RESUMED, 0))


def distinct(
    parts: Sequence[tuple[StoredPoints, Floats]], cell: float
) -> tuple[StoredPoints, Floats]:
    """Joins points and their places in the map, and keeps what the store would have kept.

    That is the earliest point in each cell, and every point of a saved map.
    """
    points = StoredPoints.joined([points for points, _ in parts])
    rows = np.argsort(points.anchors, kind="stable")
    xyz = np.concatenate([xyz for _, xyz in parts]).take(rows, axis=0)
    is_kept = points.anchors[rows] == RESUMED
    cells = CellSet(cell, 0, len(xyz)).visit(xyz, claim=True)
    is_kept[tally(cells, None, np.empty(len(xyz), np.float32), 0)] = True
    return points.take(rows[is_kept]), xyz[is_kept]
