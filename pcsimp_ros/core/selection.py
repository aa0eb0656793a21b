"""What a method returns."""

from dataclasses import dataclass

from pcsimp_ros.arrays import Ints
from pcsimp_ros.core.features import Features
from pcsimp_ros.core.membership import Prototypes


@dataclass(frozen=True)
class Selection:
    """The kept points, with the features and the partition that led to them."""

    kept: Ints
    """Places in the ordered cloud."""
    features: Features
    prototypes: Prototypes
    labels: Ints
    """The subcluster of each point of the ordered cloud."""
