"""The .pcsimp format beside Draco, LAZ and G-PCC: bytes, errors, time, memory and pictures."""

import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import DracoPy
import laspy
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import cKDTree

from benchmarks import common
from benchmarks.sequences import Sequence
from pcsimp_ros import compress, decompress, simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.evaluation import pictures
from pcsimp_ros.io import files
from pcsimp_ros.poses.registration import one_in_each_voxel

ERRORS = 0.11, 0.075
GPCC = {
    "hall": {"octree": (9_948, 23_296), "best": (1_641, 4_613)},
    "kitti_traffic": {"octree": (48_984, 102_490), "best": (15_577, 41_915)},
    "livox_courtyard": {"octree": (20_575, 37_543), "best": (7_429, 16_174)},
}
"""The bytes of TMC13 v23.0-rc2 at those errors, measured as docs/benchmarks.md says."""
REFERENCE_CELL = 0.04
SAMPLE = 100_000
LATTICES = 0.45, 0.3, 0.2, 0.13
PRECISION = 0.01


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


def draco(lattice: Floats, intensity: Floats | None = None) -> int:
    cells = lattice - lattice.min(axis=0)
    bits = int(cells.max()).bit_length()
    attributes = None if intensity is None else {"intensity": intensity[:, None].astype("u1")}
    return len(
        DracoPy.encode(
            cells.astype("f4"),
            quantization_bits=bits,
            quantization_range=2**bits - 1,
            quantization_origin=[0, 0, 0],
            compression_level=10,
            generic_attributes=attributes,
        )
    )


def laz(lattice: Floats, intensity: Floats | None = None) -> int:
    las = laspy.LasData(laspy.LasHeader(point_format=0))
    las.X, las.Y, las.Z = lattice.T.astype(np.int32)
    if intensity is not None:
        las.intensity = intensity.astype("u2")
    file = io.BytesIO()
    las.write(file, do_compress=True)
    return len(file.getvalue())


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
    for budget in gpcc["best"][0] // 2, *gpcc["best"], gpcc["octree"][1]:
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
        shares = ours / bytes_at(error, curves["Draco"]), ours / gpcc["octree"][number], ours / best
        reached, tail = results[best]
        rows.append(
            [f"{name}, {error} m", f"{ours:,.0f}", *shares, f"{reached:.3f}", tail / reached]
        )
    return rows


def points(title: str, xyz: Floats, intensity: Floats) -> list[object]:
    lattice, row = np.rint(xyz.astype(float) / PRECISION), [title]
    for values in None, intensity:
        ours = len(
            compress(xyz, {} if values is None else {"intensity": values}, precision=PRECISION)
        )
        row += [8 * ours / len(xyz), ours / draco(lattice, values), ours / laz(lattice, values)]
    return row


def speed(xyz: Floats) -> None:
    frame = common.cloud(common.KITTI[0])
    reduced = frame[simplify(frame).indices]
    calls = {
        "reducing a KITTI frame": partial(simplify, frame),
        "encoding the reduced frame": partial(compress, reduced, precision=PRECISION),
        "map, Draco at 1 cm: encode": partial(draco, np.rint(xyz / PRECISION)),
    }
    modes = {"precision": PRECISION}, {"bytes": 30_000}, {"bytes": 100_000}, {"max_error": 0.3}
    for settings in modes:
        calls[f"map, {settings}: encode"] = partial(compress, xyz, **settings)
        calls[f"map, {settings}: decode"] = partial(decompress, compress(xyz, **settings))
    rows = [[name, f"{1000 * seconds:.0f}"] for name, seconds in common.timings(calls, 3).items()]
    common.table("Time, for a map of 500,000 points", ["", "ms"], rows)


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
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    lossy, exact, maps = [], [], {}
    for name, panel in zip(GPCC, figure.subplots(1, len(GPCC), sharey=True), strict=True):
        xyz, intensity = placed(name)
        lossy += surfaces(name, xyz, panel)
        rows = simplify(xyz, points=500_000).indices
        maps[name] = xyz[rows].astype("f4")
        exact.append(points(f"{name}, map", xyz[rows], np.minimum(intensity[rows], 255)))
    figure.axes[0].set_ylabel("two-way error, cm")
    figure.axes[0].legend(fontsize=8)
    figure.savefig(common.output("error_against_bytes.png"), dpi=90)
    means = common.geometric_mean([row[2:5] for row in lossy]).tolist()
    headings = [
        "",
        "bytes",
        "of Draco",
        "of octree",
        "of G-PCC's best",
        "error in its bytes",
        "p99",
    ]
    common.table("Surfaces", headings, [*lossy, ["geometric mean", "", *means, "", ""]])

    for name in common.KITTI[0], "frames/velodyne_vlp16.pcd", "frames/nuscenes_lidar_top.pcd.bin":
        cloud = files.read(common.data(name))
        intensity = standard_attributes(cloud)["intensity"]
        intensity = np.rint(intensity * (100 if intensity.max() <= 1 else 1))
        for title, rows in ("whole", slice(None)), ("10%", simplify(cloud.xyz).indices):
            exact.append(points(f"{Path(name).name}, {title}", cloud.xyz[rows], intensity[rows]))
    headings = ["bits a point", "of Draco", "of LAZ"]
    common.table("Points at 1 cm, without and with intensity", ["", *headings * 2], exact)
    speed(maps["kitti_traffic"])
    memory(maps["kitti_traffic"])
