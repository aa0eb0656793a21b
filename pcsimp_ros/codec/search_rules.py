"""What the search for leaves minimises. Lengths are in cells, and the mean cell's samples weigh 1.

`crowding` is the mean number of points in an occupied cell. It is near 1 in a sparse map.
"""

from dataclasses import dataclass

from pcsimp_ros.codec.leaves import fills

USUAL_PRICE = 0.08
"""At a given number of bytes, the error is least for the cell size at which this is the price."""
COARSEST_FILL, DENSEST_FILL = 2, 6
FILLED_FOR_EACH_GIVEN = 3
"""The densest patches have about this many points for each given one in a cell. With more, a lone
point would become a little flat clump, and registration would take its normal for a surface's."""
DENSE_ERROR, SPARSE_ERROR = 0.14, 0.4
"""The two-way error that a map comes to if its cells are crowded, and if each has one point."""
TAIL_START, FILL_TAIL_START, FILL_ALLOWANCE = 3.3, 3.3, 1.5
"""The distances of the same names in SearchRules, as multiples of that error."""
FILL_WEIGHT = 2.0
"""The points of the densest patch weigh this much for each cell."""
WIDEST_FILL = 0.3
"""Metres. A wall is not filled in farther than this from its points, so a doorway stays open."""
EMPTY_VOXEL = 0.42
"""Larger cells are held to this instead, which forbids filling any empty voxel."""


@dataclass(frozen=True)
class SearchRules:
    """The terms of the cost of a leaf."""

    bit_price: float
    fills: tuple[int, int, int]
    """How densely the patches are filled, as `leaves.fills` gives it."""
    tail_start: float
    """From here on a sample's distance costs more, which bounds the 99th centile."""
    fill_weight: float
    fill_allowance: float
    """Each point of a leaf has that weight, for its distance from the samples beyond this."""
    fill_tail_start: float
    """From here on that distance costs more too."""
    widest_upright_fill: float
    widest_level_fill: float = 3.0
    """No point of a patch may lie farther than these from the samples."""
    noise: float = 0.025
    """A sample is never counted as nearer to a patch than this."""
    tail_length: float = 0.2
    tail_slope: float = 15.0
    fill_tail_slope: float = 7.0
    """Within the tails, a distance costs so many times more."""


def fill_for(crowding: float) -> int:
    """Returns how many points the densest patch is to have along each cell."""
    wanted = round((FILLED_FOR_EACH_GIVEN * crowding) ** 0.5)
    return int(min(max(wanted, COARSEST_FILL), DENSEST_FILL))


def rules_for(price: float, cell: float, crowding: float) -> SearchRules:
    """Returns the rules for cells of this many metres, if a bit costs as much as this error."""
    error = for_crowding(DENSE_ERROR, SPARSE_ERROR, crowding)
    fill = fill_for(crowding)
    return SearchRules(
        bit_price=price,
        fills=fills(fill),
        tail_start=TAIL_START * error,
        fill_weight=FILL_WEIGHT / fill**2,
        fill_allowance=FILL_ALLOWANCE * error,
        fill_tail_start=FILL_TAIL_START * error,
        widest_upright_fill=max(WIDEST_FILL / cell, EMPTY_VOXEL),
    )


def for_crowding(if_dense: float, if_sparse: float, crowding: float) -> float:
    """Returns the value for a map, given those for the densest and for the sparsest of maps."""
    return if_dense + (if_sparse - if_dense) / crowding
