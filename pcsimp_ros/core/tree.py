"""Clusters' relations, the cluster tree and the isolation table (Zhang et al., section 4).

In the text, overlap in one direction would make a relation. Here the widest gap over all directions
decides: none is intersecting, up to Delta is adjacent, and more is isolated. Delta is a sixteenth
of a typical cluster's width, and at least twice the spacing. The degree counts the directions that
overlap.

The root has the most relations. Children are related clusters that are not yet placed, the
strongest first. Further groups hang rightmost on the root, and clusters with no relation form the
isolation table.
"""

import json
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.core.cloud import by_input_row, to_input_frame
from pcsimp_ros.core.contours import Contours, direction_vectors
from pcsimp_ros.core.kmeans import Scales
from pcsimp_ros.core.regions import Regions
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.settings import Settings

INTERSECTING, ADJACENT, ISOLATED = "intersecting", "adjacent", "isolated"
LOYALTY = 1.6
PAIRS_AT_ONCE = 10_000
"""About this many pairs of clusters are compared at a time, which bounds the memory."""


@dataclass(frozen=True)
class Relation:
    """How two clusters lie to each other."""

    kind: str
    degree: int
    """The number of directions along which the two contours overlap."""
    gap: float
    """The widest gap between them along any direction; negative where they overlap along all."""


def compare(lo: Floats, hi: Floats, other_lo: Floats, other_hi: Floats) -> tuple[Floats, Ints]:
    """The gap and degree between contours, (..., d), which are broadcast against each other."""
    gaps = np.maximum(other_lo - hi, lo - other_hi)
    return gaps.max(axis=-1), (gaps <= 0).sum(axis=-1)


def arrange(
    related: list[list[int]], favourite: int | None = None
) -> tuple[int | None, dict[int, list[int]], list[int]]:
    """The root, each tree node's children and the isolation table.

    `related` lists each cluster's relations, strongest first. A `favourite` is the root unless it
    has far fewer relations than the best.
    """
    children: dict[int, list[int]] = {}
    root = None
    strengths = [
        len(others) * (LOYALTY if c == favourite else 1) for c, others in enumerate(related)
    ]
    for top in sorted(range(len(related)), key=lambda c: -strengths[c]):
        if top in children or not related[top]:
            continue
        if root is None:
            root = top
        else:
            children[root].append(top)
        children[top] = []
        queue = deque([top])
        while queue:
            node = queue.popleft()
            children[node] = [other for other in related[node] if other not in children]
            children.update((other, []) for other in children[node])
            queue.extend(children[node])
    return root, children, [c for c, others in enumerate(related) if not others]


class ClusterTree:
    """The clusters of a partition and how they touch. Lengths are in the input's unit.

    Attributes:
        centers: (k, 3) mean of each cluster.
        sizes: (k,) distinct positions in each.
        lo, hi: (k, 3, d) contours in the planes xy, yz and zx, as offsets from the centre.
        densities: (k,) volume per point; smaller is denser.
        root: the cluster with the most relations, or None if no two are related.
        children: for each cluster in the tree, its children from left to right.
        isolated: the isolation table, clusters with no relation.
    """

    def __init__(
        self,
        cloud: Cloud,
        xyz: Floats,
        labels: Ints,
        settings: Settings,
        last_root: Floats | None = None,
    ) -> None:
        """`labels`, one for each point of the ordered cloud, must use every number below k.

        The cluster nearest `last_root` stays the root while it has enough relations.
        """
        self._cloud, self._xyz, self._labels = cloud, xyz, labels
        k = int(labels.max(initial=-1)) + 1
        contours = Contours(np.zeros((k, 3)), settings.directions)
        contours.update(cloud, labels, settings.thread_count)
        scales, unit = Scales.of(cloud, k, settings), cloud.unit
        self.centers = to_input_frame(cloud, contours.centres)
        self.sizes = contours.sizes
        self.lo, self.hi = contours.lo.astype(float) * unit, contours.hi.astype(float) * unit
        self.densities = contours.volumes(settings.density, scales.thickness) / self.sizes * unit**3
        self.adjacency = scales.adjacency * unit

        vectors = direction_vectors(settings.directions)
        along = (contours.centres.astype(float)[:, None] * vectors).sum(axis=2) * unit
        self._low = along + self.lo.reshape(along.shape)
        self._high = along + self.hi.reshape(along.shape)
        self._related: list[list[int]] = []
        at_once = PAIRS_AT_ONCE // max(k, 1) + 1
        for first in range(0, k, at_once):
            self._related += self._find_related(np.arange(first, min(first + at_once, k)))
        favourite = None
        if last_root is not None:
            favourite = int(np.square(self.centers - last_root).sum(axis=1).argmin())
        self.root, self.children, self.isolated = arrange(self._related, favourite)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "labels": self.labels, "_cloud": None}

    def __len__(self) -> int:
        return len(self.sizes)

    def _compare(self, ours: Ints, theirs: Ints | slice) -> tuple[Floats, Ints]:
        return compare(self._low[ours], self._high[ours], self._low[theirs], self._high[theirs])

    def _find_related(self, clusters: Ints) -> list[list[int]]:
        gaps, degrees = self._compare(clusters[:, None], slice(None))
        gaps[np.arange(len(clusters)), clusters] = np.inf
        rows, others = np.nonzero(gaps <= self.adjacency)
        strongest = others[np.lexsort((gaps[rows, others], -degrees[rows, others], rows))].tolist()
        ends = np.bincount(rows, minlength=len(clusters)).cumsum().tolist()
        return [strongest[start:end] for start, end in pairwise([0, *ends])]

    def _kind(self, gap: float) -> str:
        if gap <= 0:
            return INTERSECTING
        return ADJACENT if gap <= self.adjacency else ISOLATED

    def _relations(self, pairs: list[tuple[int, int]]) -> list[Relation]:
        gaps, degrees = self._compare(*np.array(pairs, int).reshape(-1, 2).T)
        return [
            Relation(self._kind(gap), degree, gap)
            for gap, degree in zip(gaps.tolist(), degrees.tolist(), strict=True)
        ]

    def neighbours(self, cluster: int) -> list[int]:
        """The clusters that intersect or adjoin this one, strongest relation first."""
        if cluster < 0:
            raise IndexError(f"{cluster} is the label of invalid rows, not of a cluster")
        return list(self._related[cluster])

    def relation(self, a: int, b: int) -> Relation:
        """Returns whether two clusters intersect, are adjacent or are isolated, and by how much."""
        return self._relations([(a, b)])[0]

    def edges(self) -> list[tuple[int, int, Relation]]:
        """Parent, child and their relation, for every edge of the tree."""
        pairs = [(parent, child) for parent, below in self.children.items() for child in below]
        return [
            (*pair, relation) for pair, relation in zip(pairs, self._relations(pairs), strict=True)
        ]

    @cached_property
    def labels(self) -> Ints:
        """The cluster of each input row; -1 for an invalid one."""
        return by_input_row(self._cloud, self._labels, len(self._xyz))

    @cached_property
    def _regions(self) -> Regions:
        return Regions(self._xyz, self.labels)

    def points_in_box(self, lower: Any, upper: Any) -> Ints:
        """Ascending input rows of the valid points with lower <= p <= upper."""
        low, high = np.asarray(lower, float), np.asarray(upper, float)

        def reaches(lo: Floats, hi: Floats) -> Bools:
            x, y, z = (hi >= low[:, None]) & (lo <= high[:, None])
            inside: Bools = x & y & z
            return inside

        return self._regions.find(reaches)

    def points_in_ball(self, center: Any, radius: float) -> Ints:
        """Ascending input rows of the valid points at most `radius` from `center`."""
        at = np.asarray(center, float)[:, None]

        def reaches(lo: Floats, hi: Floats) -> Bools:
            x, y, z = np.square((lo if lo is hi else np.clip(at, lo, hi)) - at)
            inside: Bools = np.sqrt(x + y + z) <= radius
            return inside

        return self._regions.find(reaches)

    def to_json(self) -> str:
        """Returns the tree, its clusters and their relations as JSON text."""
        clusters = [
            {
                "id": c,
                "size": int(self.sizes[c]),
                "center": self.centers[c].tolist(),
                "density": float(self.densities[c]),
                "contour": {"min": self.lo[c].tolist(), "max": self.hi[c].tolist()},
                "children": self.children.get(c, []),
                "relations": [{"with": o, **vars(self.relation(c, o))} for o in self._related[c]],
            }
            for c in range(len(self))
        ]
        whole = {"root": self.root, "isolated": self.isolated, "adjacency": self.adjacency}
        return json.dumps({**whole, "clusters": clusters})
