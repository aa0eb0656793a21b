"""The map as users see it: the stored points, thinned to the budget."""

from dataclasses import dataclass

import numpy as np

from pcsimp_ros.arrays import Floats, Ints, Records
from pcsimp_ros.core.api import simplify_with
from pcsimp_ros.core.tree import ClusterTree
from pcsimp_ros.io.files.table import Table
from pcsimp_ros.io.frame import Header
from pcsimp_ros.mapping.point_store import StoredPoints
from pcsimp_ros.mapping.thinning import thin
from pcsimp_ros.settings import Settings

FLOAT32_REACH = 8192
"""Up to here float32 rounds by at most a quarter of a millimetre."""


@dataclass(frozen=True)
class Snapshot:
    header: Header
    records: Records
    version: int
    generation: int

    def tree(self, settings: Settings) -> ClusterTree:
        """Returns the cluster tree of the map's own points."""
        return simplify_with(Table(self.records).xyz, settings.changed(points=None, ratio=1)).tree


@dataclass(frozen=True)
class MapState:
    """The stored points at one moment. It never changes, so any thread may thin it."""

    header: Header
    points: StoredPoints
    attributes: frozenset[str]
    version: int
    generation: int

    def snapshot(self, settings: Settings) -> Snapshot:
        """Returns at most map_points of the points. For a full map this takes about a second."""
        rows = thin(self.points, settings)
        xyz, extra = self.points.xyz.take(rows, axis=0), self.points.extra.take(rows, axis=0)
        records = _records(xyz, extra, self.attributes)
        return Snapshot(self.header, records, self.version, self.generation)


def _records(xyz: Floats, extra: Ints, attributes: frozenset[str]) -> Records:
    precision = "<f4" if np.abs(xyz).max(initial=0) <= FLOAT32_REACH else "<f8"
    names = [name for name in ("intensity", "rgb") if name in attributes]
    records = np.empty(len(xyz), [(a, precision) for a in "xyz"] + [(n, "<f4") for n in names])
    records["x"], records["y"], records["z"] = xyz.T
    for name in names:
        records[name].view("<u4")[:] = extra[:, int(name == "rgb")]
    return records
