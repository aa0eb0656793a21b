"""How well a robot finds itself on a .pcsimp file, against voxel centroids in Draco as large.

The measure is that of localising.py. Our file holds the default map of the even frames.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from matplotlib.figure import Figure

from benchmarks import codecs, common
from benchmarks.localising import centroids, error_on, prepare
from pcsimp_ros import compress, decompress
from pcsimp_ros.arrays import Floats

NAMES = "hall", "livox_courtyard", "kitti_traffic", "riverside"
SIZES = 10_000, 20_000, 50_000, 100_000, 200_000
STEPS_IN_A_VOXEL = 3, 8, 20
"""Draco gets the best of these steps at each size."""
NEAR_ENOUGH, MOST_ROUNDS = 0.02, 8
SIZE_POWER = 1.7
"""Draco's size falls as about this power of the voxel."""


def in_draco(stack: Floats, size: int, steps: int) -> Floats:
    """Returns the centroids that Draco holds in so many bytes."""
    side = 0.5
    for _ in range(MOST_ROUNDS):
        step = side / steps
        lattice = np.rint(centroids(stack, side) / step)
        excess = codecs.draco(lattice) / size
        if abs(excess - 1) < NEAR_ENOUGH:
            break
        side *= excess ** (1 / SIZE_POWER)
    return lattice * step


def millimetres(name: str) -> Floats:
    """Returns the errors at each size: a row for our file, for Draco and for the map itself."""
    mapped, stack, trials = prepare(name, None)
    ours = [error_on(decompress(compress(mapped, bytes=size)).xyz, trials) for size in SIZES]
    draco = [
        min(error_on(in_draco(stack, size, steps), trials) for steps in STEPS_IN_A_VOXEL)
        for size in SIZES
    ]
    return 1000 * np.array([ours, draco, [error_on(mapped, trials)] * len(SIZES)])


def main() -> None:
    with ProcessPoolExecutor() as pool:
        errors = dict(zip(NAMES, pool.map(millimetres, NAMES), strict=True))
    kilobytes = [size // 1000 for size in SIZES]
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for (name, (ours, draco, whole)), panel in zip(
        errors.items(), figure.subplots(1, len(NAMES)), strict=True
    ):
        panel.loglog(kilobytes, ours, "o-", label="pcsimp")
        panel.loglog(kilobytes, draco, "o-", label="voxel centroids in Draco")
        panel.loglog(kilobytes, whole, ":", color="grey", label="the map, not compressed")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" * (f"{value:e}"[0] in "235"))
        panel.set_xticks([], minor=True)
        panel.set(title=name, xlabel="kB", xticks=kilobytes, xticklabels=kilobytes)
    figure.supylabel("localisation error, mm")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(common.output("localising_against_bytes.png"), dpi=90)

    shares = {
        name: [*ours / draco, whole[0] / draco[-1]] for name, (ours, draco, whole) in errors.items()
    }
    shares["geometric mean"] = common.geometric_mean([*shares.values()])
    headings = ["", *(f"{size} kB" for size in kilobytes), "the map itself, against 200 kB"]
    common.table(
        "Multiples of Draco's error", headings, [[name, *row] for name, row in shares.items()]
    )
