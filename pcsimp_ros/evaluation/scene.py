"""A simulated, endless street along x, and rays cast into it."""

from functools import lru_cache

import numpy as np

from pcsimp_ros.arrays import Floats

BLOCK = 40.0
_BOX, _POST = 0, 1


@lru_cache(64)
def _block(number: int) -> Floats:
    """Rows of shape, centre x, y, half size x, y, bottom, top and brightness."""
    rng, things = np.random.default_rng(number % 2**32), []

    def add(shape: int, x: float, y: float, *size: float, bottom: float = 0) -> None:
        things.append(
            (shape, number * BLOCK + x, y, *size[:2], bottom, size[2], rng.uniform(0.3, 1))
        )

    x: float
    for side in -1, 1:
        for x in 9, 28:  # buildings, with alleys between them, and a porch each
            front = rng.uniform(9, 13)
            add(_BOX, x, side * (front + 5), rng.uniform(6, 8.5), 5, rng.uniform(4, 10))
            add(_BOX, x + rng.uniform(-4, 4), side * (front - 0.5), 1.2, 0.5, 2.6)
        add(_BOX, 20, side * 7.5, 18, 1.5, 0.15)  # pavement
        for x in 5, 18, 31:  # lamp posts
            add(_POST, x, side * 6.4, 0.07, 0.07, 5)
        x = rng.uniform(8, 34)  # a tree
        add(_POST, x, side * 8, 0.2, 0.2, 2.4)
        add(_POST, x, side * 8, 1.3, 1.3, 4.5, bottom=2.4)
        for x in rng.uniform(3, 14), rng.uniform(22, 36):  # parked cars
            add(_BOX, x, side * 4.7, 2.1, 0.85, 0.9, bottom=0.25)
            add(_BOX, x - 0.2, side * 4.7, 1.1, 0.75, 1.45, bottom=0.9)
        for x in rng.uniform(0, BLOCK, 2):  # pedestrians and crates
            add(_POST, x, side * rng.uniform(6.8, 8), 0.22, 0.22, 1.75)
            add(_BOX, (x + 9) % BLOCK, side * 8.3, *rng.uniform(0.3, 0.5, 2), rng.uniform(0.6, 1.2))
    return np.array(things)


def cast(origin: Floats, directions: Floats, reach: float) -> tuple[Floats, Floats]:
    """The range and brightness of each ray, (columns, rows). A miss has an infinite range.

    `directions` are (columns, rows, 3) unit vectors, and those of a column share an azimuth.
    """
    dx, dy, dz = np.moveaxis(np.where(directions == 0, 1e-12, directions), 2, 0)
    ranges = np.where(dz < 0, -origin[2] / dz, np.inf)
    brightness = np.full(ranges.shape, 0.15)
    heading = np.stack([dx[:, 0], dy[:, 0]]) / np.hypot(dx[:, 0], dy[:, 0])
    blocks = range(int((origin[0] - reach) // BLOCK), int((origin[0] + reach) // BLOCK) + 1)
    for shape, *centre, half_x, half_y, bottom, top, shade in np.concatenate(
        [*map(_block, blocks)]
    ):
        x, y = np.subtract(centre, origin[:2])
        (c, s), radius = heading, np.hypot(half_x, half_y)
        passes = np.abs(x * s - y * c) <= half_x * np.abs(s) + half_y * np.abs(c)
        near = np.flatnonzero(passes & (x * c + y * s > -radius))
        if not len(near) or np.hypot(x, y) - radius > reach:
            continue
        spans = [_slab(dz[near], (bottom + top) / 2 - origin[2], (top - bottom) / 2)]
        if shape == _BOX:
            spans += [_slab(dx[near], x, half_x), _slab(dy[near], y, half_y)]
        else:
            level = dx[near] ** 2 + dy[near] ** 2
            middle = (x * dx[near] + y * dy[near]) / level
            chord = np.sqrt(np.maximum(middle**2 - (x * x + y * y - half_x**2) / level, 0))
            spans.append((middle - chord, middle + chord))
        enters, leaves = (
            np.maximum.reduce([s[0] for s in spans]),
            np.minimum.reduce([s[1] for s in spans]),
        )
        hit = (enters > 0) & (enters < leaves) & (enters < ranges[near])
        ranges[near] = np.where(hit, enters, ranges[near])
        brightness[near] = np.where(hit, shade, brightness[near])
    return np.where(ranges < reach, ranges, np.inf), brightness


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
        things = np.concatenate([_block(block + offset) for offset in (-1, 0, 1)])
        for shape, centre_x, centre_y, half_x, half_y, bottom, top, _ in things:
            beyond = [np.maximum(bottom - z, z - top)]
            if shape == _BOX:
                beyond += [np.abs(x - centre_x) - half_x, np.abs(y - centre_y) - half_y]
            else:
                beyond.append(np.hypot(x - centre_x, y - centre_y) - half_x)
            outside = np.linalg.norm(np.maximum(beyond, 0), axis=0)
            inside = np.maximum(-np.max(beyond, axis=0), 0)
            nearest[rows] = np.minimum(nearest[rows], outside + inside)
    return nearest
