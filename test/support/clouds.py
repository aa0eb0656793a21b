"""Small clouds whose geometry is known."""

from functools import cache

import numpy as np

from pcsimp_ros.evaluation import simulator


def room(count=6000, seed=0, noise=0.002):
    """A floor and two walls, 4 m a side."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 4, (count, 3))
    points[np.arange(count), rng.integers(0, 3, count)] = 0
    return points + rng.normal(0, noise, points.shape)


@cache
def street():
    xyz = simulator.spinning_frame(simulator.driving(0), 0).xyz
    return xyz[np.isfinite(xyz).all(axis=1)]


def corner_scan():
    """Two walls in the plane z = 0. Row 0 and row 200 are their ends, and row 100 is the corner."""
    along = np.arange(100) * 0.05
    first = np.stack([along, np.full(100, 5.0), np.zeros(100)], axis=1)
    second = np.stack([np.full(101, 5.0), 5 - np.arange(101) * 0.05, np.zeros(101)], axis=1)
    return np.vstack([first, second])


def awkward(seed):
    """A random mixture of the shapes, scales and faults that break samplers."""
    rng = np.random.default_rng(seed)
    parts = []
    for _ in range(rng.integers(1, 5)):
        count = int(rng.choice([1, 3, 17, 200, 3000]))
        part = rng.normal(size=(count, 3)) * rng.choice([0, 1e-9, 1e-3, 1, 50], 3)
        if rng.random() < 0.3:
            part = np.round(part, 1)
        parts.append(part + rng.choice([0, 0, 10, 1e6, 1e14]) * rng.normal(size=3))
    xyz = np.vstack(parts) * rng.choice([1, 1, 1e-30])
    xyz = np.vstack([xyz, xyz[: rng.integers(0, 50)]])
    for value in np.nan, np.inf, -3.4e38:
        xyz[rng.random(len(xyz)) < 0.01, rng.integers(0, 3)] = value
    return rng.permutation(xyz).astype(rng.choice(["f4", "f8"]))
