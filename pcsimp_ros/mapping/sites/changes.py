"""Finds what a later visit has added to a site, and what it has removed."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pcsimp_ros.arrays import Bools, Floats
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.io.sites.index import Site, Tile
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.tiling import Key
from pcsimp_ros.poses.registration import thinned

SLIGHTEST = 0.15
"""Metres. A change is at least this far, and two gaps, from all that the other site has."""
PATCH_CELL, PATCH_POINTS, PATCH_REACH = 0.4, 12, 3.0
"""An old surface is fitted to so many cells of this size, and is taken to go on for this far."""
CACHED_TILES = 18


class Changes(NamedTuple):
    """The points that only one of two sites has."""

    added: PointCloud
    removed: PointCloud


def changes_between(old: Site, new: Site) -> Changes:
    """Compares the tiles that differ. Both sites must have one tiling."""
    read = lru_cache(CACHED_TILES)(lambda tile, is_old: _read(old if is_old else new, tile))
    least = max(SLIGHTEST, 2 * new.tiling.gap)

    def around(site: Site, key: Key) -> Floats:
        box = (np.array([key, np.add(key, 1)]) * site.tiling.side) + [[-PATCH_REACH], [PATCH_REACH]]
        xyz = joined([read(site.tiles[each], site is old) for each in site.keys_in(box)]).xyz
        is_inside = ((xyz[:, :2] >= box[0]) & (xyz[:, :2] <= box[1])).all(axis=1)
        return np.asarray(xyz[is_inside], np.float64)

    added, removed = [], []
    for key in sorted(old.tiles.keys() | new.tiles.keys()):
        if old.tiles.get(key) != new.tiles.get(key):
            before, after = around(old, key), around(new, key)
            earlier, later = read(old.tiles.get(key), True), read(new.tiles.get(key), False)
            removed.append(earlier.take(np.flatnonzero(_is_far(earlier.xyz, after, least))))
            later = later.take(np.flatnonzero(_is_far(later.xyz, before, least)))
            stayed = before[~_is_far(before, after, 2 * new.tiling.step)]
            added.append(later.take(np.flatnonzero(~_goes_on(later.xyz, stayed, least))))
    return Changes(joined(added), joined(removed))


def _read(site: Site, tile: Tile | None) -> PointCloud:
    return joined(site.read([tile], []))


def _is_far(xyz: Floats, others: Floats, least: float) -> Bools:
    is_far: Bools = np.isinf(cKDTree(others).query(xyz, distance_upper_bound=least)[0])
    return is_far


def _goes_on(xyz: Floats, old: Floats, least: float) -> Bools:
    """Returns which points only go on with an old surface, as the ground under a van does."""
    patches = thinned(old, PATCH_CELL)
    if len(patches) < PATCH_POINTS or not len(xyz):
        return np.zeros(len(xyz), bool)
    distances, rows = cKDTree(patches).query(xyz, PATCH_POINTS)
    middles = patches[rows].mean(axis=1)
    spreads = patches[rows] - middles[:, None]
    is_planar = np.ptp(old[:, 2]) < least
    axes = slice(2 if is_planar else 3)
    scatters = np.einsum("nki,nkj->nij", spreads[..., axes], spreads[..., axes])
    _, directions = np.linalg.eigh(scatters)
    normals = directions[:, :, 0]
    heights = np.abs(((xyz - middles)[:, axes] * normals).sum(axis=1))
    goes_on: Bools = (distances[:, 0] <= PATCH_REACH) & (heights <= least)
    return goes_on
