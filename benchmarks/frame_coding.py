"""Frames in the .pcsimp format beside LAZ and Draco: bytes, and time on one thread."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import codecs, common
from pcsimp_ros import compress, decompress, simplify
from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.attributes import standard_attributes
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.io import files

FRAMES = [
    *common.LIDAR_SET[:-1],
    "frames/pointcloud2_step26.cdr",
    *(f"sequences/{name}/frames/000020.laz" for name in ("u_turn", "shack", "riverside")),
]
OTHER_FRAMES = [
    "sequences/kitti_traffic/frames/000020.laz",
    "frames/room_scan2.pcd",
    "frames/car_cloud400.csv",
    "formats/office1.pcd",
]
STEPS = 0.01, 0.001
ROUNDS = 5


def ratios(xyz: Floats, intensity: Floats | None, step: float) -> list[float]:
    fields = {} if intensity is None else {"intensity": intensity}
    encode = partial(compress, xyz, fields, precision=step, threads=1)

    def encode_laz() -> bytes:
        return codecs.laz_file(np.rint(xyz.astype(float) / step), intensity)

    ours, laz = encode(), encode_laz()
    calls = encode, encode_laz, partial(decompress, ours, threads=1), partial(codecs.read_laz, laz)
    seconds = list(common.timings(dict(zip("abcd", calls, strict=True)), ROUNDS).values())
    draco = codecs.draco(np.rint(xyz.astype(float) / step), intensity)
    return [
        len(ours) / len(laz),
        len(ours) / draco,
        seconds[0] / seconds[1],
        seconds[2] / seconds[3],
    ]


def frame(name: str) -> tuple[Floats, Floats | None]:
    """Returns the points, and their intensity in the eight bits that Draco is given."""
    cloud = valid_points(files.read(common.data(name)))
    intensity = standard_attributes(cloud).get("intensity")
    if intensity is not None:
        intensity = np.minimum(np.rint(intensity * (100 if intensity.max() <= 1 else 1)), 255)
    return cloud.xyz, intensity


def main() -> None:
    headings = ["bytes of LAZ's", "of Draco's", "encoding", "decoding"]
    for title, names in ("Where the constants were chosen", FRAMES), ("Others", OTHER_FRAMES):
        whole, reduced = {}, []
        for name in names:
            xyz, intensity = frame(name)
            label = "/".join(part for part in Path(name).parts[1:] if part != "frames")
            whole[label] = common.geometric_mean([ratios(xyz, intensity, step) for step in STEPS])
            rows = simplify(xyz).indices
            kept = None if intensity is None else intensity[rows]
            reduced += [ratios(xyz[rows], kept, step) for step in STEPS]
        whole["geometric mean"] = common.geometric_mean([*whole.values()])
        whole["the same frames at 10%"] = common.geometric_mean(reduced)
        common.table(title, ["", *headings], [[name, *row] for name, row in whole.items()])
