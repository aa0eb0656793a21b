"""A simulated, endless street along x. Rays can be cast into it, and its surfaces are known."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats

BLOCK = 40.0
"""The street is made of blocks of this length, each with its own random details."""
ROAD_BRIGHTNESS = 0.15
_NEARLY_ZERO = 1e-12


class Solid(NamedTuple):
    """An upright box, or an upright cylinder whose radius is `half_x`."""

    x: float
    y: float
    half_x: float
    half_y: float
    top: float
    bottom: float = 0.0
    is_round: bool = False
    brightness: float = 0.5


def _post(x: float, y: float, radius: float, top: float, bottom: float = 0.0) -> Solid:
    return Solid(x, y, radius, radius, top, bottom, is_round=True)


def car(x: float, y: float) -> Iterator[Solid]:
    """Yields the body and the cabin of a car that points along the street."""
    yield Solid(x, y, 2.1, 0.85, top=0.9, bottom=0.25)
    yield Solid(x - 0.2, y, 1.1, 0.75, top=1.45, bottom=0.9)


def person(x: float, y: float) -> Solid:
    """Returns a standing person."""
    return _post(x, y, radius=0.22, top=1.75)


def _one_side(side: int, rng: np.random.Generator) -> Iterator[Solid]:
    """Yields what stands on the left (1) or the right (-1) of a block. Lengths are in metres."""
    for x in 9.0, 28.0:  # There are two buildings, each with a porch, and alleys between them.
        front = rng.uniform(9, 13)
        yield Solid(x, side * (front + 5), rng.uniform(6, 8.5), 5, top=rng.uniform(4, 10))
        yield Solid(x + rng.uniform(-4, 4), side * (front - 0.5), 1.2, 0.5, top=2.6)
    yield Solid(20, side * 7.5, 18, 1.5, top=0.15)  # This is the pavement.
    for x in 5.0, 18.0, 31.0:  # These are lamp posts.
        yield _post(x, side * 6.4, radius=0.07, top=5)
    tree = rng.uniform(8, 34)
    yield _post(tree, side * 8, radius=0.2, top=2.4)
    yield _post(tree, side * 8, radius=1.3, top=4.5, bottom=2.4)
    for x in rng.uniform(3, 14), rng.uniform(22, 36):
        yield from car(x, side * 4.7)
    for x in rng.uniform(0, BLOCK, 2):  # Each person who stands here has a crate nearby.
        yield person(x, side * rng.uniform(6.8, 8))
        half_x, half_y = rng.uniform(0.3, 0.5, 2)
        yield Solid((x + 9) % BLOCK, side * 8.3, half_x, half_y, top=rng.uniform(0.6, 1.2))


@lru_cache(64)
def _block(number: int) -> list[Solid]:
    rng = np.random.default_rng(number % 2**32)
    return [
        solid._replace(x=number * BLOCK + solid.x, brightness=rng.uniform(0.3, 1))
        for side in (-1, 1)
        for solid in _one_side(side, rng)
    ]


def _solids_between(start: float, end: float) -> list[Solid]:
    numbers = range(int(start // BLOCK), int(end // BLOCK) + 1)
    return [solid for number in numbers for solid in _block(number)]


def cast(
    origin: Floats, directions: Floats, reach: float, traffic: Iterable[Solid] = ()
) -> tuple[Floats, Floats]:
    """Returns the range and the brightness of each ray. A miss has an infinite range.

    `directions` are (columns, rows, 3) unit vectors, and those of a column share an azimuth.
    """
    dx, dy, dz = np.moveaxis(np.where(directions == 0, _NEARLY_ZERO, directions), 2, 0)
    ranges = np.where(dz < 0, -origin[2] / dz, np.inf)
    brightness = np.full(ranges.shape, ROAD_BRIGHTNESS)
    cos, sin = np.stack([dx[:, 0], dy[:, 0]]) / np.hypot(dx[:, 0], dy[:, 0])
    for solid in [*_solids_between(origin[0] - reach, origin[0] + reach), *traffic]:
        x, y = solid.x - origin[0], solid.y - origin[1]
        radius = np.hypot(solid.half_x, solid.half_y)
        passes = np.abs(x * sin - y * cos) <= solid.half_x * np.abs(sin) + solid.half_y * np.abs(
            cos
        )
        columns = np.flatnonzero(passes & (x * cos + y * sin > -radius))
        if not len(columns) or np.hypot(x, y) - radius > reach:
            continue
        enters, leaves = _span_within(solid, origin, dx[columns], dy[columns], dz[columns])
        is_hit = (enters > 0) & (enters < leaves) & (enters < ranges[columns])
        ranges[columns] = np.where(is_hit, enters, ranges[columns])
        brightness[columns] = np.where(is_hit, solid.brightness, brightness[columns])
    return np.where(ranges < reach, ranges, np.inf), brightness


def _span_within(
    solid: Solid, origin: Floats, dx: Floats, dy: Floats, dz: Floats
) -> tuple[Floats, Floats]:
    """Returns the ranges at which each ray enters and leaves the solid."""
    x, y = solid.x - origin[0], solid.y - origin[1]
    spans = [_slab(dz, (solid.bottom + solid.top) / 2 - origin[2], (solid.top - solid.bottom) / 2)]
    if solid.is_round:
        level = dx**2 + dy**2
        middle = (x * dx + y * dy) / level
        half_chord = np.sqrt(np.maximum(middle**2 - (x * x + y * y - solid.half_x**2) / level, 0))
        spans.append((middle - half_chord, middle + half_chord))
    else:
        spans += [_slab(dx, x, solid.half_x), _slab(dy, y, solid.half_y)]
    entries, exits = zip(*spans, strict=True)
    return np.maximum.reduce(entries), np.minimum.reduce(exits)


def _slab(direction: Floats, centre: float, half: float) -> tuple[Floats, Floats]:
    middle, margin = centre / direction, half / np.abs(direction)
    return middle - margin, middle + margin


def distance_to_surfaces(xyz: Floats) -> Floats:
    """Returns how far each point lies from the nearest true surface of the street."""
    nearest = np.abs(xyz[:, 2])
    block_of = np.floor(xyz[:, 0] / BLOCK).astype(int)
    for block in np.unique(block_of).tolist():
        rows = np.flatnonzero(block_of == block)
        x, y, z = xyz[rows].T
        for solid in _solids_between((block - 1) * BLOCK, (block + 1) * BLOCK):
            beyond = [np.maximum(solid.bottom - z, z - solid.top)]
            if solid.is_round:
                beyond.append(np.hypot(x - solid.x, y - solid.y) - solid.half_x)
            else:
                beyond += [np.abs(x - solid.x) - solid.half_x, np.abs(y - solid.y) - solid.half_y]
            outside = np.linalg.norm(np.maximum(beyond, 0), axis=0)
            inside = np.maximum(-np.max(beyond, axis=0), 0)
            nearest[rows] = np.minimum(nearest[rows], outside + inside)
    return nearest
