"""Ways to share an exact number of points among clusters."""

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.kernels import Groups


def by_size(sizes: Ints, total: int) -> Ints:
    """In proportion to the sizes, by largest remainder."""
    quotas, remainders = np.divmod(sizes.astype(np.int64) * total, sizes.sum())
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return np.asarray(quotas, np.int32)


def by_gain(groups: Groups, clusters: int, total: int, guess: float) -> Ints:
    """One point a cluster, and each further point where a split gains most.

    Clusters split in parallel down to a common threshold, which falls from `guess` until they
    have enough groups between them. The guess affects the time and not the result.
    """
    limits = np.full(clusters, total, np.int32)
    threshold, rounds = guess, 0
    while (count := groups.split(threshold, limits)) < total:
        rounds += 1
        # On a surface the number of groups goes as the threshold to the power of -2/3.
        threshold *= (count / total) ** 1.5 * 0.94**rounds if rounds < 24 else 0
    gains, counts = groups.gains()
    surplus = count - total
    if surplus:
        cutoff = np.partition(gains, surplus - 1)[surplus - 1]
        undone = np.flatnonzero(gains < cutoff)
        undone = np.append(undone, np.flatnonzero(gains == cutoff)[len(undone) - surplus :])
        owners = np.searchsorted(np.cumsum(np.maximum(counts - 1, 0)), undone, side="right")
        counts -= np.bincount(owners, minlength=clusters)
    return counts
