"""The vertices of a Wavefront OBJ file."""

from array import array
from pathlib import Path

import numpy as np

from pcsimp_ros.errors import InputError
from pcsimp_ros.io.files import table
from pcsimp_ros.io.files.table import Table


def read(path: Path) -> Table:
    xyz, colours, has_faces = array("d"), array("d"), False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            kind, *cells = line.partition("#")[0].lower().split() or [""]
            has_faces |= kind == "f"
            if kind != "v":
                continue
            try:
                x, y, z, *rest = map(float, cells)
            except ValueError:
                raise InputError(f"line {number} is not a vertex of three numbers") from None
            xyz.extend((x, y, z))
            colours.extend(rest[:3] if len(rest) >= 3 else ())
            table.check_count(len(xyz) // 3, 0, 0)
    if not xyz:
        raise InputError("it has no vertex lines; export it again as OBJ, in UTF-8")
    columns = dict(zip("xyz", np.reshape(xyz, (-1, 3)).T, strict=True))
    notes = ["the faces were not kept: the output is points alone"] if has_faces else []
    if len(colours) == len(xyz):
        levels = np.reshape(colours, (-1, 3)).T
        levels = np.rint(levels * (255 if levels.max() <= 1 else 1)).clip(0, 255)
        columns |= dict(zip(table.CHANNELS, levels.astype(np.uint8), strict=True))
    elif colours:
        notes.append("the colours were not kept: only some vertices have one")
    return Table(table.join(columns), notes=tuple(notes))
