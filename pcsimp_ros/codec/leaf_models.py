"""What the coder of surfaces knows before it starts. A released version's never changes."""

from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from pcsimp_ros import kernels
from pcsimp_ros.arrays import Ints

PRIOR_UNIT = 4096
"""The stored weights of the contexts are in this unit, which is a sixteenth of a logit."""
NETWORK_FILE = "leaf_network.npz"
_NO_LAYER = np.zeros(0, np.int8)


class LeafModel(NamedTuple):
    """How the decisions that describe leaves are foreseen, and how finely planes are given."""

    weights: Ints
    """The weight with which each context starts."""
    rate: int
    """Each of those weights moves by this many 1024ths of a decision's error."""
    height_steps: tuple[int, ...]
    slope_steps: tuple[int, ...]
    """The steps in which a patch differs from its prediction, by level."""
    inputs: Ints = _NO_LAYER
    """The network's weights from each feature to each hidden unit."""
    outputs: Ints = _NO_LAYER
    """Its weights from the hidden units to each decision."""

    def compiled(self) -> kernels.LeafModel:
        """Returns the model as the kernels take it."""
        return kernels.LeafModel(self.weights.astype(np.int32) * PRIOR_UNIT, *self[1:])


def stored(version: int) -> LeafModel:
    """Returns the model that the package ships for this version of the format."""
    folder = resources.files(__package__)
    if version == 1:
        weights = np.array(folder.joinpath("priors.txt").read_text("ascii").split(), np.int32)
        return LeafModel(
            weights, rate=10, height_steps=(12, 10, 7, 4, 3, 2), slope_steps=(128, 64, 24, 8, 3, 1)
        )
    with folder.joinpath(NETWORK_FILE).open("rb") as file, np.load(file) as arrays:
        return LeafModel(
            rate=7, height_steps=(15, 11, 7, 4, 2, 1), slope_steps=(96, 48, 18, 6, 2, 1), **arrays
        )


@cache
def model_of(version: int) -> kernels.LeafModel:
    """Returns that model, ready for the kernels."""
    return stored(version).compiled()
