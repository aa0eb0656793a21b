"""The measurements that a map is chosen from: the first real point in each cell of a grid.

The cells start at the size of the range noise, so that seeing a wall again adds nothing. When the
store is full, the grid gets coarser. Every cell lies within one cell of any coarser grid, so what
remains is exactly what that grid would have kept from the start. Nothing wears down, and the start
of a route is held as finely as its end.

Points are in the order of their anchors, and in local coordinates, so a correction changes none of
them. Only the grid and the blocks' bounds are in the map's frame, and both can be made anew.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from pcsimp_ros.arrays import Bools, Column, Floats, Ints
from pcsimp_ros.cloud.filters import ranges_of
from pcsimp_ros.cloud.rows import take_rows
from pcsimp_ros.kernels import CellSet, copy_rows, tally
from pcsimp_ros.mapping.route.anchors import RESUMED, Anchors
from pcsimp_ros.mapping.store.columns import Measured, StoredPoints
from pcsimp_ros.poses.registration import one_in_each_voxel

FINEST = 0.001
"""Two points within one cell of this size are the same point."""
LEAST_ROOM, MOST_ROOM = 0.12, 0.4
"""The shares of the capacity that making room aims to free."""
HARDLY_ANY_ROOM = 0.05
BLOCK = 1024
"""The store knows the bounds of each run of this many rows."""
KNOWN_GROUND = 0.5
"""A frame is on known ground if at most this share of its points have no close neighbour."""
_NEIGHBOURS = np.array(sorted(product((-1, 0, 1), repeat=3), key=np.count_nonzero)[1:])
_FACES = 6
_BLOCKS_AT_ONCE = 16
_ROWS_AT_ONCE = _BLOCKS_AT_ONCE * BLOCK
_HITS = StoredPoints._fields.index("hits")


def parts(size: int) -> Iterator[slice]:
    """Cuts so many rows into parts. Working on one at a time bounds the memory."""
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, size, _ROWS_AT_ONCE))


def compress(columns: Sequence[Column], is_kept: Bools, out: Sequence[Column]) -> None:
    """Writes the kept rows of columns to the starts of others, which may be the same ones."""
    end = 0
    for part in parts(len(is_kept)):
        rows = np.flatnonzero(is_kept[part])
        for column, target in zip(columns, out, strict=True):
            copy_rows(column[part], rows, target[end : end + len(rows)])
        end += len(rows)


class PointStore:
    """Holds points up to a fixed capacity, in the order in which they came.

    The first points that it is given, a saved map or one frame, hold no repeated measurements.
    They are all kept, however close they lie, until the grid has to get coarser or is paged.
    """

    def __init__(self, capacity: int, resolution: float, anchors: Anchors, pinned: int = 0) -> None:
        """There is further room for `pinned` points of a saved map, which are never merged."""
        self.capacity = capacity + pinned
        self._free_capacity = capacity
        self._resolution = resolution
        self._anchors = anchors
        self.coarseness = 0.0
        self.size = 0
        self.deleted = 0
        self.revision = 0
        """Rises whenever the rows change."""
        self._columns: list[Column] = list(StoredPoints.zeros(self.capacity))
        self._cells = CellSet(resolution, 0, 0)
        self._first_points = 0
        self._owners: Ints = np.zeros(0, np.int32)
        """For each cell of the first points, the row of the earliest."""
        self._sharers = 0
        """How many of the first points share a cell. A later row is its cell's number plus this."""
        self._bounds = np.zeros((self.capacity // BLOCK, 2, 3))
        """The lowest and the highest corner of each of the first `_bounded` blocks."""
        self._bounded = 0
        self._offered = self._taken = 0

    @property
    def points(self) -> StoredPoints:
        """Views of the columns, which hold until the store next changes."""
        return StoredPoints(*(column[: self.size] for column in self._columns))

    @property
    def resumed(self) -> int:
        """How many of the first points are a saved map's."""
        return int(np.searchsorted(self.points.anchors, RESUMED, "right"))

    def in_map(self, rows: Ints | slice) -> Floats:
        """Returns where the points in these rows lie in the map."""
        points = self.points
        xyz = points.xyz[rows] if isinstance(rows, slice) else take_rows(points.xyz, rows)
        return self._anchors.to_map(xyz, points.anchors[rows])

    def add(self, measured: Measured, make_room: Callable[[], object]) -> int:
        """Keeps each point that is the first in its cell. Returns how many last rows are new.

        `make_room` is called whenever the store is full.
        """
        if self.revision == 0:
            rows = one_in_each_voxel(measured.xyz, FINEST)[: self.capacity]
            self._append(measured, rows)
            self.points.hits[:] = 1
            self._first_points = self.size
            self.regrid()
            if len(measured.xyz) <= self.capacity:
                return self.size
        added = 0
        while len(measured.xyz):
            numbers = self._rows_of(self._anchors.to_map(measured.xyz, measured.anchor))
            new = tally(numbers, None, self._columns[_HITS], self.size)
            self._append(measured, new)
            added += len(new)
            self._offered += len(numbers)
            self._taken += len(new)
            rest = slice(len(numbers), None)
            measured = measured._replace(
                xyz=measured.xyz[rest], attributes=measured.attributes[rest]
            )
            if len(measured.xyz):
                make_room()
                added = 0
        return added

    def beside_others(self, xyz: Floats, gap: float) -> Ints:
        """Returns the places of the points whose cell is empty, but that have one within `gap`."""
        places = np.flatnonzero(self._rows_of(xyz, claim=False) < 0)
        left, found = xyz.take(places, axis=0), []
        for number, step in enumerate(self._resolution * _NEIGHBOURS):
            # On new ground, few points have a neighbour, so only the likeliest cells are tried.
            if number == _FACES and len(places) > KNOWN_GROUND * len(xyz):
                break
            rows = self._rows_of(left + step, claim=False)
            tried = np.flatnonzero(rows >= 0)
            is_near = np.zeros(len(left), bool)
            is_near[tried] = ranges_of(self.in_map(rows[tried]) - left.take(tried, axis=0)) <= gap
            found.append(places[is_near])
            places, left = places[~is_near], left[~is_near]
        return np.concatenate(found)

    def spans_near(self, centre: Floats, reach: float) -> Ints:
        """Returns the first and the end row of each block that may have points within reach."""
        full = self.size // BLOCK
        for first in range(self._bounded, full, _BLOCKS_AT_ONCE):
            end = min(first + _BLOCKS_AT_ONCE, full)
            xyz = self.in_map(slice(first * BLOCK, end * BLOCK))
            axes = np.ascontiguousarray(xyz.T).reshape(3, -1, BLOCK)
            self._bounds[first:end] = np.stack([axes.min(axis=2).T, axes.max(axis=2).T], axis=1)
        self._bounded = full
        nearest = np.clip(centre, self._bounds[:full, 0], self._bounds[:full, 1])
        is_near = np.linalg.norm(nearest - centre, axis=1) <= reach
        starts = np.append(np.flatnonzero(is_near), full) * BLOCK
        return np.stack([starts, np.minimum(starts + BLOCK, self.size)], axis=1)

    def regrid(self) -> None:
        """Fills a new grid, and merges the points that now share a cell."""
        del self._cells
        self._bounded = 0
        first, hits = self._first_points, self.points.hits
        firsts = np.ascontiguousarray(self.in_map(slice(0, first)))
        cells = CellSet(self._resolution, self.coarseness, first).visit(firsts, claim=True)
        self._owners = tally(cells, None, np.empty(first, np.float32), 0)
        self._sharers = first - len(self._owners)
        self._cells = CellSet(self._resolution, self.coarseness, self.capacity - self._sharers)
        self._cells.visit(firsts, claim=True)
        totals = np.zeros(self.capacity, np.float32)
        totals[:first] = hits[:first]
        is_kept = np.arange(self.size) < first
        for start in range(first, self.size, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            new = tally(self._rows_of(self.in_map(part)), hits[part], totals, first)
            is_kept[part][new] = True
            first += len(new)
        if not is_kept.all():
            self._keep(is_kept)
        self._columns[_HITS] = totals

    def _rows_of(self, xyz: Floats, *, claim: bool = True) -> Ints:
        """Claims the points' cells until the grid is full, and returns the row of each, or -1."""
        numbers = self._cells.visit(xyz, claim=claim)
        if not self._sharers:
            return numbers
        rows = np.where(numbers < 0, numbers, numbers + self._sharers)
        is_first = (numbers >= 0) & (numbers < len(self._owners))
        rows[is_first] = self._owners[numbers[is_first]]
        return rows

    def _append(self, measured: Measured, rows: Ints) -> None:
        new = slice(self.size, self.size + len(rows))
        self.size += len(rows)
        self.revision += 1
        points = self.points
        copy_rows(measured.xyz, rows, points.xyz[new])
        copy_rows(measured.attributes, rows, points.attributes[new])
        points.anchors[new] = points.witnesses[new] = measured.anchor
        points.sensors[new] = measured.sensor
        points.scores[new] = 0

    def _keep(self, is_kept: Bools) -> None:
        """Keeps these rows, and closes the gaps between them."""
        compress(self.points, is_kept, self.points)
        self._first_points = int(np.count_nonzero(is_kept[: self._first_points]))
        self.size = int(np.count_nonzero(is_kept))
        self.revision += 1

    def exchange(self, is_kept: Bools, arriving: Sequence[StoredPoints], deleted: int) -> None:
        """Keeps these rows, and takes in points from pages. `deleted` of the others are in none."""
        self._keep(is_kept)
        self.deleted += deleted
        for points in arriving:
            new = slice(self.size, self.size + len(points.xyz))
            for column, values in zip(self._columns, points, strict=True):
                column[new] = values
            self.size = new.stop
        if arriving:
            order = np.argsort(self.points.anchors, kind="stable")
            for column in self.points:
                column[:] = column.take(order, axis=0)
        self._first_points = self.resumed
        self.regrid()

    def make_room(self, is_expendable: Bools) -> None:
        """Deletes these points and, if that is not enough, makes the grid coarser."""
        # Room for as many more as were just taken keeps the cost for each point offered constant.
        wanted = min(max(self._taken / max(self._offered, 1), LEAST_ROOM), MOST_ROOM)
        self._offered = self._taken = 0
        if is_expendable.any():
            self.deleted += int(np.count_nonzero(is_expendable))
            self._keep(~is_expendable)
        if self._room() >= LEAST_ROOM:
            self.regrid()
            return
        self._first_points = self.resumed if self.capacity > self._free_capacity else 0
        # Three steps double a cell along every axis. One step at most halves the count, so even
        # two leave the budget covered.
        steps = 3 * wanted
        while self._room() < wanted:
            self.coarseness += steps
            self.regrid()
            steps = 2 if self._room() < HARDLY_ANY_ROOM else 3 * wanted

    def _room(self) -> float:
        return (self.capacity - self.size) / self._free_capacity
