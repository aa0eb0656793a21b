"""Cuts a paged map into tiles, and finds which of them have changed since an earlier cut."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io.sites.tiling import Key
from pcsimp_ros.mapping.route.anchors import RESUMED, corrected
from pcsimp_ros.mapping.sites.pager import REACH, Contents
from pcsimp_ros.mapping.sites.pages import Page, SavedPage, distinct
from pcsimp_ros.mapping.store.columns import StoredPoints
from pcsimp_ros.poses.transform import Transform

SLIGHT_MOVE = 0.02
"""A tile is cut again once an anchor has moved points within reach by this share of the gap."""
CACHED_PAGES = 4


class Record(NamedTuple):
    """What a cut was made of."""

    keys: dict[int, frozenset[Key]]
    """The tiles that each page has points in, by the page's number."""
    corrections: Floats


NO_CUT = Record({}, np.zeros((0, 3, 4)))


class Cut:
    """`changed` are the tiles that differ from the earlier cut's, and `record` is for the next."""

    def __init__(
        self, contents: Contents, fields: Collection[str], earlier: Record = NO_CUT
    ) -> None:
        self._contents = contents
        self._fields = fields
        matrices = contents.corrections.matrices
        known = len(earlier.corrections)
        has_moved = np.ones(len(matrices), bool)
        has_moved[:known] = _shifts(contents, earlier) > SLIGHT_MOVE * contents.tiling.gap
        matrices[:known][~has_moved[:known]] = earlier.corrections[~has_moved[:known]]
        corrections = self._corrections = Transform.from_matrices(matrices)
        self._is_resumed_in_place = corrections[RESUMED].is_identity

        def cut(page: Page) -> tuple[StoredPoints, Floats, dict[Key, Ints]]:
            points = page.load()
            xyz = contents.tiling.rounded(corrected(corrections, points.xyz, points.anchors))
            return points, xyz, dict(contents.tiling.split(xyz))

        self._held = cut(contents.pages[-1])
        self._cut = lru_cache(CACHED_PAGES)(cut)
        keys, stale = {}, earlier.keys.copy()
        self.changed: set[Key] = set()
        self._pages: dict[Key, list[Page]] = defaultdict(list)
        for page in contents.pages:
            if page.number in stale and not has_moved[page.anchors].any():
                keys[page.number] = stale.pop(page.number)
            else:
                keys[page.number] = self._keys_of(page)
                self.changed |= keys[page.number]
            for key in keys[page.number]:
                self._pages[key].append(page)
        self.changed.update(*stale.values())
        self.record = Record(keys, matrices)

    def tiles(self) -> Iterator[tuple[Key, PointCloud]]:
        """Yields each tile that has changed, and has points."""
        for key in sorted(self.changed & self._pages.keys()):
            yield key, self.tile(key)

    def saved_page(self, key: Key) -> SavedPage | None:
        """Returns the resumed site's tile, if that is all that this one holds."""
        page, *others = self._pages[key]
        is_whole = isinstance(page, SavedPage) and self._is_resumed_in_place and not others
        return page if is_whole and isinstance(page, SavedPage) else None

    def has(self, key: Key) -> bool:
        """Returns whether any page has points in this tile."""
        return key in self._pages

    def tile(self, key: Key) -> PointCloud:
        """Returns the rounded points of a tile."""
        parts = []
        for points, xyz, rows_of in map(self._cut_of, self._pages[key]):
            rows = rows_of.get(key, np.zeros(0, int))
            parts.append((points.take(rows), xyz.take(rows, axis=0)))
        points, xyz = parts[0]
        if len(parts) > 1:
            # Cells go by the places before rounding, as they do in the store.
            places = [corrected(self._corrections, p.xyz, p.anchors) for p, _ in parts]
            points, xyz = distinct(
                [(p, at) for (p, _), at in zip(parts, places, strict=True)],
                self._contents.tiling.cell,
            )
            xyz = self._contents.tiling.rounded(xyz)
        return points.as_cloud(xyz, self._fields)

    def _cut_of(self, page: Page) -> tuple[StoredPoints, Floats, dict[Key, Ints]]:
        return self._held if page is self._contents.pages[-1] else self._cut(page)

    def _keys_of(self, page: Page) -> frozenset[Key]:
        if isinstance(page, SavedPage) and self._is_resumed_in_place:
            return frozenset([page.key])
        return frozenset(self._cut_of(page)[2])


def _shifts(contents: Contents, earlier: Record) -> Floats:
    """Returns how far each anchor of the earlier cut has since moved a point within its reach."""
    places = contents.places[: len(earlier.corrections)]
    before = Transform.from_matrices(earlier.corrections)
    now = contents.corrections[: len(earlier.corrections)]
    shifts = (now.rotation - before.rotation) @ places[..., None]
    turns = np.linalg.norm(now.rotation - before.rotation, axis=(1, 2))
    moves = np.linalg.norm(shifts[..., 0] + now.translation - before.translation, axis=1)
    return np.asarray(moves + REACH * turns)


def samples(contents: Contents, fields: Collection[str], pages: slice = slice(None)) -> PointCloud:
    """Returns a few rounded points of each of these pages."""
    points = StoredPoints.joined([page.sample for page in contents.pages[pages]])
    xyz = corrected(contents.corrections, points.xyz, points.anchors)
    return points.as_cloud(contents.tiling.rounded(xyz), fields)
