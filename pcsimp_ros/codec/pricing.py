"""Sets the price of a bit in each region of a map, so that its surfaces just fill a budget."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.codec import leaves, surfaces, tiling
from pcsimp_ros.codec.container import Tile, size_of
from pcsimp_ros.codec.samples import Samples
from pcsimp_ros.codec.search_rules import USUAL_PRICE, for_crowding

FULL_ENOUGH = 0.97
TARGET = (1 + FULL_ENOUGH) / 2
DENSE_POWER, SPARSE_POWER = 0.55, 0.25
"""The size falls as about these powers of the price, in a dense map and in a sparse one."""
POWER_CHANGE = 2.0
"""One search changes the estimate of that power by at most this factor."""
LARGEST_CHANGE = 4.0
SHARE_REPRICED = 4
"""To gain or lose a byte, tiles of this many bytes are searched again."""
WAVE_REGIONS, MOST_WAVES = 2, 8
"""The first search goes in waves of at least so many regions, each at the price that is needed."""
ROUNDS = 6


class Pricing:
    """The regions of one cell size, each with its tiles at the last price that it was given."""

    def __init__(self, samples: Samples, paint: leaves.Painter | None, threads: int) -> None:
        self._regions = surfaces.regions(samples)
        self._power = for_crowding(DENSE_POWER, SPARSE_POWER, samples.crowding)
        self._paint = paint
        self._threads = threads
        self._prices = np.full(len(self._regions), USUAL_PRICE)
        self._tiles: list[list[Tile]] = [[] for _ in self._regions]

    def fit(self, budget: int) -> list[Tile]:
        """Moves the prices until the tiles just fit. Returns none if they cannot."""
        self._search_in_waves(TARGET * budget)
        best: list[Tile] = []
        for round_ in range(2 * ROUNDS):
            sizes = self._sizes()
            if size_of(best) < sizes.sum() <= budget:
                best = list(chain(*self._tiles))
            if size_of(best) >= FULL_ENOUGH * budget or (best and round_ >= ROUNDS):
                break
            # The regions whose prices are the most out of line go first.
            change = TARGET * budget - sizes.sum()
            ranked = np.argsort(-np.sign(change) * self._prices, kind="stable")
            needed = np.searchsorted(np.cumsum(sizes[ranked]), SHARE_REPRICED * abs(change)) + 1
            chosen = ranked[: max(int(needed), 2)]
            self._reprice(chosen, change)
        return best

    def _reprice(self, chosen: Ints, change: float) -> None:
        """Searches these regions again for so many more bytes, and learns from what it gets."""
        before = max(int(self._sizes()[chosen].sum()), 1)
        factor = self._factor(before, before + change)
        self._prices[chosen] *= factor
        self._search(chosen.tolist())
        after = max(int(self._sizes()[chosen].sum()), 1)
        if factor != 1:
            found = math.log(before / after) / math.log(factor)
            self._power = min(max(found, self._power / POWER_CHANGE), self._power * POWER_CHANGE)

    def _search_in_waves(self, wanted: float) -> None:
        """Searches each region once. The bytes of each sample so far foretell those of the rest."""
        samples = np.array([region.size for region in self._regions])
        waves = min(max(len(samples) // WAVE_REGIONS, 1), MOST_WAVES)
        wave_of = np.arange(len(samples)) % waves
        for wave in range(waves):
            if wave:
                sizes, is_left = self._sizes(), wave_of >= wave
                at_usual_price = sizes @ (self._prices / USUAL_PRICE) ** self._power
                expected = at_usual_price * samples[is_left].sum() / samples[~is_left].sum()
                self._prices[is_left] = USUAL_PRICE * self._factor(expected, wanted - sizes.sum())
            self._search(np.flatnonzero(wave_of == wave).tolist())

    def _sizes(self) -> Ints:
        return np.array([size_of(tiles) for tiles in self._tiles])

    def _search(self, numbers: Iterable[int]) -> None:
        def search(number: int) -> None:
            found = self._regions[number].search(self._prices[number])
            self._tiles[number] = leaves.encode(found, self._paint)

        largest_first = sorted(numbers, key=lambda number: -self._regions[number].size)
        tiling.for_each(search, largest_first, self._threads)

    def _factor(self, size: float, wanted: float) -> float:
        """Returns the change of the price that turns the one size into the other."""
        factor = (max(size, 1) / max(wanted, 1)) ** (1 / self._power)
        return float(np.clip(factor, 1 / LARGEST_CHANGE, LARGEST_CHANGE))
