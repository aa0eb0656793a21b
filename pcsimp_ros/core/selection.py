"""What a method returns."""

from collections.abc import Callable
from typing import NamedTuple

from pcsimp_ros.arrays import Ints
from pcsimp_ros.core.features import Features
from pcsimp_ros.core.membership import Prototypes


class Partition(NamedTuple):
    """The clusters, and the cluster of each point of the ordered cloud."""

    prototypes: Prototypes
    labels: Ints


class Selection(NamedTuple):
    """The kept points. Only the tree and the extra fields need the rest, so it comes on request."""

    kept: Ints
    """Places in the ordered cloud."""
    features: Callable[[], Features]
    partition: Callable[[], Partition]
    group_of: Callable[[], Ints] | None = None
    """For each point, the place in `kept` of the one that stands for it, if the method says."""
