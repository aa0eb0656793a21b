"""Maps in the .pcsimp format beside Draco, LAZ and G-PCC: bytes, errors, time and memory."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import cKDTree

from benchmarks import common
from benchmarks.codecs import draco, laz
from benchmarks.sequences import Sequence
from pcsimp_ros import compress, decompress, simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.evaluation import pictures
from pcsimp_ros.poses.registration import one_in_each_voxel

ERRORS = 0.11, 0.075
GPCC = {
    "hall": {"octree": (9_948, 23_296), "best": (1_641, 4_613)},
    "kitti_traffic": {"octree": (48_984, 102_490), "best": (15_577, 41_915)},
    "livox_courtyard": {"octree": (20_575, 37_543), "best": (7_429, 16_174)},
    "shack": {"octree": (2_778, 6_361), "best": (557, 1_677)},
    "riverside": {"octree": (429_453, 768_123), "best": (429_453, 768_123)},
    "kitti_street": {"octree": (93_325, 187_733), "best": (28_125, 91_825)},
}
"""The bytes of TMC13 v23.0-rc2 at those errors, measured as docs/benchmarks.md says."""
REFERENCE_CELL = 0.04
SAMPLE = 100_000
LATTICES = 0.45, 0.3, 0.2, 0.13, 0.07
PRECISION = 0.01
SPARSE_POINTS = 1_800_000


def placed(name: str) -> tuple[Floats, Floats]:
    """A sequence's points and intensities in the world, one in each cell."""
    frames = Sequence.named(name).frames()
    xyz = np.vstack([pose.apply(cloud.xyz) for cloud, pose in frames])
    intensity = np.concatenate([cloud.records["intensity"] for cloud, _ in frames])
    rows = one_in_each_voxel(xyz - REFERENCE_CELL / 2, REFERENCE_CELL)
    return xyz[rows], intensity[rows]


class Original:
    def __init__(self, xyz: Floats) -> None:
        self.xyz, self.tree = xyz, cKDTree(xyz, balanced_tree=False, compact_nodes=False)

    def errors(self, decoded: Floats) -> tuple[float, float]:
        """The two-way error, and the larger of the two directions' 99th percentiles."""
        rng = np.random.default_rng(0)
        other = cKDTree(decoded, balanced_tree=False, compact_nodes=False)
        gaps = [
            tree.query(xyz[rng.permutation(len(xyz))[:SAMPLE]], workers=-1)[0]
            for xyz, tree in ((self.xyz, other), (decoded, self.tree))
        ]
        return float(np.mean([g.mean() for g in gaps])), max(np.percentile(g, 99) for g in gaps)


def bytes_at(error: float, curve: list[tuple[int, float]]) -> float:
    sizes, errors = np.log(sorted(curve, key=lambda point: point[1])).T
    return float(np.exp(np.interp(np.log(error), errors, sizes)))


def surfaces(name: str, xyz: Floats, panel: object) -> list[list[object]]:
    original, gpcc = Original(xyz), GPCC[name]
    curves: dict[str, list[tuple[int, float]]] = {"pcsimp": [], "Draco": [], "LAZ": []}
    for side in LATTICES:
        cells = np.floor(xyz[one_in_each_voxel(xyz, side)] / side + 0.5)
        cells = cells[np.lexsort(cells.T)]
        error = original.errors(cells * side)[0]
        curves["Draco"].append((draco(cells), error))
        curves["LAZ"].append((laz(cells), error))
    results, shown = {}, {"original": xyz}
    for budget in gpcc["best"][0] // 4, gpcc["best"][0] // 2, *gpcc["best"]:
        data = compress(xyz, bytes=budget)
        decoded = decompress(data).xyz
        results[budget] = original.errors(decoded)
        curves["pcsimp"].append((len(data), results[budget][0]))
        if budget in gpcc["best"]:
            shown[f"{len(data):,} bytes"] = decoded
    figure = pictures.side_by_side(shown, share=0.9)
    figure.savefig(common.output(f"decoded_{name}.png"), dpi=pictures.DPI)

    curves["G-PCC octree"] = list(zip(gpcc["octree"], ERRORS, strict=True))
    curves["G-PCC, better mode"] = list(zip(gpcc["best"], ERRORS, strict=True))
    for label, curve in curves.items():
        sizes, errors = np.transpose(curve)
        panel.semilogx(sizes / 1000, errors * 100, "o-", label=label, markersize=4)
    panel.set(title=name, xlabel="kB", ylim=(0, 16))
    rows = []
    for number, error in enumerate(ERRORS):
        ours, best = bytes_at(error, curves["pcsimp"]), gpcc["best"][number]
        reached, tail = results[best]
        shares = ours / bytes_at(error, curves["Draco"]), ours / best, reached / error
        rows.append([f"{name}, {error} m", f"{ours:,.0f}", *shares, tail / reached])
    return rows


def points(title: str, xyz: Floats, intensity: Floats) -> list[object]:
    lattice, row = np.rint(xyz.astype(float) / PRECISION), [title]
    for values in None, intensity:
        ours = len(
            compress(xyz, {} if values is None else {"intensity": values}, precision=PRECISION)
        )
        row += [8 * ours / len(xyz), ours / draco(lattice, values), ours / laz(lattice, values)]
    return row


def speed(xyz: Floats, sparse: Floats) -> None:
    calls = {"Draco at 1 cm: encode": partial(draco, np.rint(xyz / PRECISION))}
    modes = {"precision": PRECISION}, {"bytes": 30_000}, {"bytes": 100_000}, {"max_error": 0.3}
    for settings in modes:
        calls[f"{settings}: encode"] = partial(compress, xyz, **settings)
        calls[f"{settings}: decode"] = partial(decompress, compress(xyz, **settings))
    calls["the sparse map, Draco at 1 cm"] = partial(draco, np.rint(sparse / PRECISION))
    calls["the sparse map, 400 kB"] = partial(compress, sparse, bytes=400_000)
    calls["the same on one thread"] = partial(compress, sparse, bytes=400_000, threads=1)
    rows = [[name, f"{1000 * seconds:.0f}"] for name, seconds in common.timings(calls, 2).items()]
    common.table("Time, for a map of 500,000 points and a sparse one", ["", "ms"], rows)


def memory(xyz: Floats) -> None:
    program = (
        "import sys; from pcsimp_ros.cli.main import main; from benchmarks.common import memory;"
        "main(sys.argv[1:]); print(f'peak {memory(\"VmHWM\"):.0f} MB')"
    )
    with tempfile.TemporaryDirectory() as folder:
        copies = [xyz + np.array([300 * number, 0, 0], "f4") for number in range(10)]
        np.save(Path(folder, "map.npy"), np.vstack(copies))
        for command in (
            "compress {0}/map.npy -o {0}/a.pcsimp --precision 0.01",
            "compress {0}/map.npy -o {0}/b.pcsimp --bytes 300000",
            "convert {0}/a.pcsimp -o {0}/a.npy",
        ):
            words = [word.format(folder) for word in command.split()]
            subprocess.run([sys.executable, "-c", program, *words], check=True)


def main() -> None:
    figure = Figure(figsize=(12, 7), layout="constrained")
    lossy, exact, maps = [], [], {}
    for name, panel in zip(GPCC, figure.subplots(2, 3, sharey=True).flat, strict=True):
        xyz, intensity = placed(name)
        lossy += surfaces(name, xyz, panel)
        rows = simplify(xyz, points=500_000).indices
        maps[name] = xyz[rows].astype("f4")
        exact.append(points(name, xyz[rows], np.minimum(intensity[rows], 255)))
    figure.supylabel("two-way error, cm")
    figure.axes[0].legend(fontsize=8)
    figure.savefig(common.output("error_against_bytes.png"), dpi=90)
    means = common.geometric_mean([row[2:] for row in lossy]).tolist()
    headings = ["", "bytes", "of Draco", "of G-PCC", "error in G-PCC's bytes", "p99"]
    common.table("Surfaces", headings, [*lossy, ["geometric mean", "", *means]])
    headings = ["bits a point", "of Draco", "of LAZ"]
    common.table("Points at 1 cm, without and with intensity", ["", *headings * 2], exact)
    speed(maps["kitti_traffic"], placed("riverside")[0][:SPARSE_POINTS])
    memory(maps["kitti_traffic"])
