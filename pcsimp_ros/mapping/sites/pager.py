"""Keeps the tiles around the robot in the store, and all the others in pages."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.tiling import Key, Tiling
from pcsimp_ros.io.sites.writer import OVERVIEW_CELLS
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors
from pcsimp_ros.mapping.sites.pages import (
    HeldPage,
    Page,
    SavedPage,
    Scratch,
    ScratchPage,
    as_resumed,
    distinct,
)
from pcsimp_ros.mapping.store.columns import StoredPoints
from pcsimp_ros.mapping.store.points import PointStore
from pcsimp_ros.poses.registration import one_in_each_voxel
from pcsimp_ros.poses.transform import Transform

RESIDENT_SHARE = 0.6
REACH = 100.0
"""Tiles whose middles lie within this many metres are held, up to that share of the store."""


class Contents(NamedTuple):
    """All the points of a paged map at one moment."""

    pages: tuple[Page, ...]
    """The last is a copy of the store."""
    corrections: Transform
    places: Floats
    """Where the sensor was at each anchor, in local coordinates."""
    tiling: Tiling
    origin: Site | None
    """The site that was resumed."""


class _Shelved(NamedTuple):
    """A page, and the middle of its tile as the anchor of one of its points has it."""

    page: Page
    middle: Floats
    anchor: int


class Pager:
    """There is at most one page for each tile. A correction changes none of them."""

    def __init__(
        self, store: PointStore, anchors: Anchors, tiling: Tiling, scratch: Scratch
    ) -> None:
        self._store = store
        self._anchors = anchors
        self._tiling = tiling
        self._scratch = scratch
        self._origin: Site | None = None
        self._shelf: dict[Key, _Shelved] = {}
        self._middles: tuple[list[Key], Floats] | None = None
        """The pages, and where their middles are in the map."""
        self._saved: dict[Key, SavedPage] = {}
        self._position: Floats = np.zeros(3)
        self._looked_from: Floats = np.full(3, math.inf)
        store.exchange(np.zeros(0, bool), [], 0)  # Even the first frame gets one point in a cell.

    @property
    def paged(self) -> int:
        """How many points are not in the store."""
        return sum(shelved.page.size for shelved in self._shelf.values())

    def resume(self, site: Site, on_note: Callable[[str], None]) -> None:
        """Takes each tile of a site as a page, and reads only the overview."""
        notes: list[str] = []
        overview = joined(site.read([site.overview], notes))
        for note in notes:
            on_note(note)
        points = as_resumed(overview, self._tiling.rounded(overview.xyz))
        samples = dict(self._tiling.split(points.xyz))
        self._origin, self._middles = site, None
        for key in site.tiles:
            sample = points.take(samples.get(key, np.zeros(0, int)))
            self._saved[key] = SavedPage(site, key, sample, on_note, self._scratch)
            self._shelf[key] = _Shelved(self._saved[key], self._middle(key), RESUMED)

    def needed(self, xyz: Floats) -> Bools:
        """Returns which of these points in the map have no neighbour that stands for them already.

        Without this, noise would go on filling the cells beside each surface. In a tile that is
        paged out every point counts, since that neighbour may yet be merged away.
        """
        tiling, is_needed = self._tiling, np.ones(len(xyz), bool)
        places = self._store.beside_others(xyz, tiling.gap - tiling.step)
        is_needed[places] = False
        for step in tiling.cell * np.array([(0, 0, 0), (1, 1, 0), (-1, -1, 0)]):
            for key, rows in tiling.split(xyz.take(places, axis=0) + step):
                is_needed[places[rows]] |= key in self._shelf
        return is_needed

    def misses_pages(self, position: Floats) -> bool:
        """Notes where the robot is, and returns whether pages may have come within its reach."""
        self._position = position
        if math.dist(position[:2], self._looked_from[:2]) < self._tiling.side / 2:
            return False
        self._looked_from = position
        return bool(self._near_pages())

    def look_again(self) -> None:
        """Takes note that the pages have moved."""
        self._looked_from, self._middles = np.full(3, math.inf), None

    def turn(self, hidden: Callable[[], Bools], *, is_full: bool) -> bool:
        """Brings in the nearest pages and writes out the farthest tiles, and says if it did."""
        store, near = self._store, self._near_pages()
        held = dict(self._tiling.split(self._tiling.rounded(store.in_map(slice(None)))))
        wanted = self._wanted(held, near)
        if not (is_full or wanted & near.keys()):
            return False
        is_hidden = hidden()
        is_kept, shelf = ~is_hidden, self._shelf.copy()
        arriving = {key: shelf[key].page.load() for key in wanted & near.keys()}
        for key in [key for key, points in arriving.items() if len(points.xyz)]:
            del shelf[key]
        for key in held.keys() - wanted:
            rows = held[key][is_kept[held[key]]]
            if len(rows):
                shelf[key] = self._shelved(key, rows, shelf.get(key))
            is_kept[rows] = False
        # Nothing has changed so far, so a full disk loses nothing.
        self._shelf, self._middles = shelf, None
        store.exchange(is_kept, [arriving[key] for key in sorted(arriving)], int(is_hidden.sum()))
        return True

    def contents(self, is_hidden: Bools) -> Contents:
        """Returns all the points that belong in the map."""
        rows = np.flatnonzero(~is_hidden)
        points = self._store.points.bare(rows)
        xyz = self._anchors.to_map(points.xyz, points.anchors)
        held = HeldPage(points, self._sample(points, xyz))
        pages = *(shelved.page for _, shelved in sorted(self._shelf.items())), held
        places = self._anchors.sensor_poses.translation
        return Contents(pages, self._anchors.corrections, places, self._tiling, self._origin)

    def _near_pages(self) -> dict[Key, float]:
        """Returns the pages within reach, and their distances."""
        if self._middles is None:
            middles = np.array([shelved.middle for shelved in self._shelf.values()]).reshape(-1, 3)
            anchors = np.array([shelved.anchor for shelved in self._shelf.values()], int)
            self._middles = list(self._shelf), self._anchors.to_map(middles, anchors)
        keys, middles = self._middles
        distances = np.hypot(*(middles - self._position)[:, :2].T)
        near = {keys[row]: float(distances[row]) for row in np.flatnonzero(distances <= REACH)}
        return {key: far for key, far in near.items() if not self._shelf[key].page.is_damaged}

    def _wanted(self, held: dict[Key, Ints], near: dict[Key, float]) -> set[Key]:
        distances = {
            key: math.dist(self._middle(key)[:2], self._position[:2]) for key in held
        } | near
        wanted, room = set(), RESIDENT_SHARE * self._store.capacity
        for key in sorted(distances, key=lambda key: (distances[key], key)):
            room -= len(held.get(key, ())) + (self._shelf[key].page.size if key in near else 0)
            if room < 0 or distances[key] > REACH:
                break
            wanted.add(key)
        return wanted

    def _shelved(self, key: Key, rows: Ints, earlier: _Shelved | None) -> _Shelved:
        points, xyz = self._store.points.take(rows), self._store.in_map(rows)
        saved = self._saved.get(key)
        is_as_saved = saved and not earlier and saved.size == len(rows) and not points.anchors.any()
        if saved and is_as_saved and self._anchors.corrections[RESUMED].is_identity:
            return _Shelved(saved, self._middle(key), RESUMED)
        anchor = int(points.anchors[-1])
        middle = np.append(self._middle(key)[:2], xyz[-1, 2])
        if earlier:
            old = earlier.page.load()
            parts = [(old, self._anchors.to_map(old.xyz, old.anchors)), (points, xyz)]
            points, xyz = distinct(parts, self._tiling.cell)
        page = ScratchPage(points, self._sample(points, xyz), self._scratch)
        local = self._anchors.corrections[anchor].inverse().apply(middle[None])[0]
        return _Shelved(page, local, anchor)

    def _sample(self, points: StoredPoints, xyz: Floats) -> StoredPoints:
        return points.bare(one_in_each_voxel(xyz, self._tiling.side / OVERVIEW_CELLS))

    def _middle(self, key: Key) -> Floats:
        return np.array([key[0] + 0.5, key[1] + 0.5, 0]) * self._tiling.side
