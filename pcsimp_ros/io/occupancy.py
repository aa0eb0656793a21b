"""Occupancy grids, as a message and as the pair of files that Nav2's map_server reads."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.atomic import staged

GRID_SUFFIXES = (".yaml", ".yml")
FREE, OCCUPIED, UNKNOWN = 0, 100, -1
SHADES = {FREE: 254, OCCUPIED: 0, UNKNOWN: 205}
FREE_THRESHOLD, OCCUPIED_THRESHOLD = 0.196, 0.65
"""map_server takes 1 - shade / 255 as the occupancy. At 0.25, unknown cells would be free."""


class Grid(NamedTuple):
    """The first row of cells is the one with the lowest y, and `corner` is its outer corner."""

    cells: Ints
    resolution: float
    corner: tuple[float, float]
    header: Header


def grid_values(grid: Grid) -> dict[str, Any]:
    """Returns the fields of an OccupancyGrid."""
    header, (x, y) = grid.header.values(), grid.corner
    info = {
        "map_load_time": header["stamp"],
        "resolution": grid.resolution,
        "width": grid.cells.shape[1],
        "height": grid.cells.shape[0],
        "origin": {"position": {"x": x, "y": y}, "orientation": {"w": 1.0}},
    }
    return {"header": header, "info": info, "data": grid.cells.reshape(-1)}


def image_path(path: Path) -> Path:
    """Returns the picture that belongs to a grid's YAML file."""
    return path.with_suffix(".pgm")


def write_grid(path: Path, grid: Grid, *, replace: bool) -> None:
    """Writes the picture, and then the YAML file that names it."""
    shades = np.zeros(grid.cells.shape, np.uint8)
    for value, shade in SHADES.items():
        shades[grid.cells == value] = shade
    height, width = grid.cells.shape
    with staged(image_path(path), replace=replace) as draft:
        draft.write_bytes(f"P5\n{width} {height}\n255\n".encode() + shades[::-1].tobytes())
    entries = {
        "image": json.dumps(image_path(path).name, ensure_ascii=False),
        "mode": "trinary",
        "resolution": f"{grid.resolution:.9f}",
        "origin": "[{:.6f}, {:.6f}, 0.0]".format(*grid.corner),
        "negate": 0,
        "occupied_thresh": OCCUPIED_THRESHOLD,
        "free_thresh": FREE_THRESHOLD,
    }
    with staged(path, replace=replace) as draft:
        draft.write_text("".join(f"{key}: {value}\n" for key, value in entries.items()), "utf-8")
