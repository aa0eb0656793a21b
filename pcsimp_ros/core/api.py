"""The library's two entry points."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from pcsimp_ros.arrays import Bools, Floats, Ints
from pcsimp_ros.core import adaptive, covering, kmeans, paper
from pcsimp_ros.core.cloud import by_input_row, order, to_input_frame
from pcsimp_ros.core.gaps import close_gaps
from pcsimp_ros.core.selection import Partition, Selection
from pcsimp_ros.core.tree import ClusterTree
from pcsimp_ros.kernels import Cloud
from pcsimp_ros.setting_rules import Group, Rule
from pcsimp_ros.settings import MOST_POINTS, Settings, names_in, settings_for

_SIMPLIFY_SETTINGS = names_in(Group.COUNT, Group.METHOD, Group.HU, Group.ZHANG)
_KMEANS_SETTINGS = names_in(Group.ZHANG) | {"threads", "seed"}
_K = Rule(Group.ZHANG, int, "The number of clusters.", 1, MOST_POINTS)
_ROUNDED_UP = 1 + 2.0**-50
"""A distance times this is no less than the same distance summed in another order."""


def _renumber(labels: Ints) -> tuple[Ints, Bools]:
    """Closes the gaps that empty clusters leave in the numbering, and says which are in use."""
    used = np.bincount(labels) > 0
    return labels if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[labels], used


class Result:
    """The points that `simplify` kept. All but `indices` and `valid` is worked out on first use."""

    def __init__(
        self,
        cloud: Cloud,
        whole: Cloud,
        xyz: Floats,
        selection: Selection | None,
        settings: Settings,
    ) -> None:
        """`cloud` is what the method saw: `whole`, or a version of it with its gaps closed."""
        self._whole = whole
        self._cloud, self._xyz, self._selection, self._settings = cloud, xyz, selection, settings
        self._kept = selection.kept if selection else np.zeros(0, np.int32)
        self.indices: Ints = cloud.ascending_rows(self._kept)
        """Ascending rows of the input."""
        self.valid = cloud.valid
        """How many rows of the input are valid."""

    def __getstate__(self) -> dict[str, Any]:
        """The compiled cloud cannot be pickled, so everything is worked out first."""
        names = "indices", "valid", "gap", "tree", "cluster", "membership", "feature"
        return {name: getattr(self, name) for name in names}

    @cached_property
    def _partition(self) -> Partition | None:
        return self._selection.partition() if self._selection else None

    @cached_property
    def _labels(self) -> Ints:
        return _renumber(self._partition.labels)[0] if self._partition else self._kept

    @cached_property
    def _places(self) -> Ints:
        return self._kept[np.argsort(self._cloud.index[self._kept])]

    @cached_property
    def tree(self) -> ClusterTree:
        """The cluster tree of the partition that was used."""
        labels = self._labels
        if self._cloud is not self._whole:
            labels = by_input_row(self._cloud, labels, len(self._xyz))[self._whole.index]
        return ClusterTree(self._whole, self._xyz, labels, self._settings)

    def tree_after(self, earlier: ClusterTree | None) -> ClusterTree:
        """Returns a tree of the same groups that stays close to the frame before's, for display."""
        selection = self._selection
        if (
            not earlier
            or not selection
            or selection.groups is None
            or self._cloud is not self._whole
        ):
            return self.tree
        start = (earlier.centers - self._cloud.origin) / self._cloud.unit
        found = adaptive.partition(
            self._cloud, selection.kept, selection.groups, self._settings, start
        )
        root = None if earlier.root is None else earlier.centers[earlier.root]
        return ClusterTree(self._cloud, self._xyz, _renumber(found.labels)[0], self._settings, root)

    @cached_property
    def gap(self) -> float:
        """No valid point is farther than this from a kept one. It is NaN for the paper method."""
        if len(self._kept) == self._cloud.size:
            return 0.0
        if not self._selection or self._selection.groups is None:
            return math.nan
        xyz = self._xyz.take(self._cloud.index, axis=0).astype(np.float64)
        xyz -= xyz.take(self._selection.groups.spread(self._kept), axis=0)
        return math.sqrt(np.einsum("ij,ij->i", xyz, xyz).max()) * _ROUNDED_UP

    @cached_property
    def cluster(self) -> Ints:
        """Each kept point's cluster in `tree`."""
        return self._labels[self._places]

    @cached_property
    def membership(self) -> Floats:
        """Each kept point's membership in its cluster, from 0 to 1."""
        if not self._partition:
            return np.zeros(0, np.float32)
        points, labels = self._cloud.points()[self._places], self._partition.labels[self._places]
        exponents = self._partition.prototypes.exponents(points, labels)
        return np.exp(-exponents.astype(np.float64)).astype(np.float32)

    @cached_property
    def feature(self) -> Bools:
        """Whether each kept point is a Z-score feature."""
        if not self._selection:
            return np.zeros(0, bool)
        features = self._selection.features()
        return features.is_feature[features.probe_of[self._places]]


class Clusters:
    """What `density_kmeans` found."""

    def __init__(self, cloud: Cloud, xyz: Floats, k: int, settings: Settings) -> None:
        self._cloud, self._xyz, self._settings = cloud, xyz, settings
        self._labels: Ints = np.zeros(0, np.int32)
        self.centers: Floats = np.zeros((0, 3))
        """(k, 3), in the input's frame."""
        self.iterations = 0
        if cloud.size:
            weights = None
            if len(cloud.repeats):
                repeats = np.bincount(cloud.repeats[:, 1], minlength=cloud.size)
                weights = (repeats + 1).astype(np.float32)
            scales = kmeans.Scales.of(cloud, k, settings)
            found = kmeans.cluster(cloud, k, settings, scales, weights=weights)
            self._labels, used = _renumber(found.labels)
            self.centers = to_input_frame(cloud, found.contours.centres[np.flatnonzero(used)])
            self.iterations = found.iterations
        self.labels = by_input_row(cloud, self._labels, len(xyz))
        """Each input row's nearest centre; -1 for an invalid row."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("labels", "centers", "iterations", "tree")}

    @cached_property
    def tree(self) -> ClusterTree:
        """The cluster tree of the partition that was used."""
        return ClusterTree(self._cloud, self._xyz, self._labels, self._settings)


def simplify(xyz: Any, **settings: Any) -> Result:
    """Chooses an exact number of the (N, 3) points: `points`, or `ratio` of the valid ones.

    Rows that are not finite, or beyond 1e15, are passed over, and no position is kept twice.
    The keywords are the fields of `pcsimp_ros.settings.Settings`.
    """
    return simplify_with(xyz, settings_for("simplify", settings, _SIMPLIFY_SETTINGS))


def simplify_with(
    xyz: Any,
    settings: Settings,
    *,
    skip_origin: bool = False,
    borrow: bool = False,
    importance: Floats | None = None,
) -> Result:
    """`simplify` for the pipeline and the map.

    `skip_origin` passes over (0, 0, 0), which from a sensor means no return. `borrow` saves a copy
    where xyz stays as it is. `importance` weighs each row's error, in the adaptive method.
    """
    cloud, copy = order(xyz, settings.thread_count, skip_origin=skip_origin, borrow=borrow)
    if settings.max_gap and cloud.size:
        selection: Selection | None = covering.select(cloud, settings.max_gap, settings)
        if selection and len(selection.kept) <= (settings.points or cloud.size):
            return Result(cloud, cloud, copy, selection, settings)
    closed = close_gaps(cloud, copy, settings.thread_count)
    whole, cloud = cloud, closed or cloud
    count = min(settings.budget(cloud.valid), cloud.size)
    if count == 0:
        selection = None
    elif settings.method == "paper":
        selection = paper.select(cloud, count, settings)
    else:
        selection = adaptive.select(cloud, count, settings, importance=importance)
    return Result(cloud, whole, copy, selection, settings)


def density_kmeans(xyz: Any, k: int = 100, **settings: Any) -> Clusters:
    """Zhang et al.'s k-means of the (N, 3) points, with at most a cluster a distinct position."""
    chosen, k = settings_for("density_kmeans", settings, _KMEANS_SETTINGS), _K.check("k", k)
    cloud, copy = order(xyz, chosen.thread_count)
    return Clusters(cloud, copy, min(k, cloud.size), chosen)
