"""The vertices of a Wavefront OBJ file."""

from array import array
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.attributes import BRIGHTEST
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import CHANNELS, Columns
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files.headers import check_limit


def read(path: Path) -> PointCloud:
    """Returns the vertices, with their colours if all of them have one."""
    coordinates, colours = array("d"), array("d")
    has_faces = False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            keyword, *cells = line.partition("#")[0].lower().split() or [""]
            has_faces |= keyword == "f"
            if keyword != "v":
                continue
            try:
                x, y, z, *rest = map(float, cells)
            except ValueError:
                raise InputError(f"line {number} is not a vertex of three numbers") from None
            coordinates.extend((x, y, z))
            if len(rest) >= len(CHANNELS):
                colours.extend(rest[: len(CHANNELS)])
            check_limit(len(coordinates) // 3)
    if not coordinates:
        raise InputError("it has no vertex lines; export it again as OBJ, in UTF-8")

    columns: Columns = {}
    notes = ["the faces were not kept: the output is points alone"] if has_faces else []
    if len(colours) == len(coordinates):
        levels = np.reshape(colours, (-1, 3)).T
        levels = np.rint(levels * (BRIGHTEST if levels.max() <= 1 else 1)).clip(0, BRIGHTEST)
        columns = dict(zip(CHANNELS, levels.astype(np.uint8), strict=True))
    elif colours:
        notes.append("the colours were not kept: only some vertices have one")
    xyz = np.reshape(coordinates, (-1, 3))
    return PointCloud.from_xyz(xyz, columns, file=FileDetails(notes=tuple(notes)))
