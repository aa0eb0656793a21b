"""Colours that stay with a cluster from frame to frame, although its number changes."""

import colorsys

import numpy as np

from pcsimp_ros.arrays import Floats, Ints

GOLDEN_SECTION = 0.618034
"""Steps of this share of the colour wheel never come near to repeating."""
SATURATION = 0.65


def hue(number: int) -> tuple[float, float, float]:
    """Returns the red, green and blue of a colour number. Successive ones lie far apart."""
    return colorsys.hsv_to_rgb(number * GOLDEN_SECTION % 1, SATURATION, 1.0)


class Colours:
    """Remembers the previous frame's cluster centres and their colour numbers."""

    def __init__(self) -> None:
        self._centres: Floats = np.zeros((0, 3))
        self._numbers: Ints = np.zeros(0, int)

    def match(self, centres: Floats) -> Ints:
        """Gives each cluster the number of the one that was in its place, or else an unused one."""
        numbers = np.full(len(centres), -1)
        distances = np.square(centres[:, None] - self._centres).sum(axis=2)
        while distances.size and distances.min() < np.inf:
            # Each round matches the pairs that are each other's nearest. There is always one.
            nearest = distances.argmin(axis=1)
            mutual = np.flatnonzero(distances.argmin(axis=0)[nearest] == np.arange(len(centres)))
            mutual = mutual[distances[mutual, nearest[mutual]] < np.inf]
            numbers[mutual] = self._numbers[nearest[mutual]]
            distances[mutual] = np.inf
            distances[:, nearest[mutual]] = np.inf
        is_new = numbers < 0
        numbers[is_new] = np.setdiff1d(np.arange(len(centres)), numbers)[: is_new.sum()]
        if len(centres):
            self._centres, self._numbers = centres, numbers
        return numbers
