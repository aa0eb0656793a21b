"""Ways to share an exact number of points among clusters."""

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.kernels import GainTree

GAIN_POWER = 2.7
"""On LiDAR frames, the gain of a split falls as about this power of the number of groups."""
STEEPEST_FALL = 0.1
"""That estimate takes the threshold no lower than this share of itself in one round."""
OVERSHOOT = 0.94
MOST_ROUNDS = 24


def by_size(sizes: Ints, total: int) -> Ints:
    """In proportion to the sizes, by largest remainder."""
    quotas, remainders = np.divmod(sizes.astype(np.int64) * total, sizes.sum())
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return np.asarray(quotas, np.int32)


def by_gain(tree: GainTree, total: int, guess: float) -> None:
    """Splits groups down to a threshold of gain, which falls from `guess` until there are enough.

    The splits that gain the least are then undone, which leaves the same `total` groups whatever
    the guess was.
    """
    threshold, rounds = guess, 0
    while (count := tree.split(threshold)) < total:
        rounds += 1
        fall = max((count / total) ** GAIN_POWER, STEEPEST_FALL) * OVERSHOOT**rounds
        threshold = threshold * fall if rounds < MOST_ROUNDS else 0
    tree.prune(total)
