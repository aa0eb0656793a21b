"""What a method returns."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from pcsimp_ros.arrays import Ints
from pcsimp_ros.core.features import Features
from pcsimp_ros.core.membership import Prototypes


class Groups(Protocol):
    """Divides the ordered cloud among the kept points."""

    def sizes(self) -> Ints:
        """Returns how many points each group has."""

    def spread(self, by_group: Ints, /) -> Ints:
        """Gives each point the value of its group."""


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
    groups: Groups | None = None
    """The points that each kept one stands for, in the order of `kept`, if the method says."""
