"""Occupancy grids, as a message and as the pair of files that Nav2's map_server reads."""

import json
import math
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcsimp_ros.arrays import Floats, Ints
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.io.atomic import staged

GRID_SUFFIXES = (".yaml", ".yml")
FREE, OCCUPIED, UNKNOWN = 0, 100, -1
SHADES = {FREE: 254, OCCUPIED: 0, UNKNOWN: 205}
FREE_THRESHOLD, OCCUPIED_THRESHOLD = 0.196, 0.65
"""map_server takes 1 - shade / 255 as the occupancy. At 0.25, unknown cells would be free."""


class Levelling(NamedTuple):
    """The level frame in which a grid lies, if the map's own frame is not level."""

    map_frame: str
    level_from_map: Floats
    """The rotation, as a 3 by 3 matrix. It has roll and pitch, and no yaw."""
    floor_height: float
    """The level frame's origin lies this far above the map's, on the floor."""

    @property
    def child_frame(self) -> str:
        """The name of the level frame."""
        return f"{self.map_frame}_level"

    @property
    def up(self) -> Floats:
        """The level frame's z axis, in the map's frame."""
        up: Floats = self.level_from_map[2]
        return up

    @property
    def pose(self) -> dict[str, float]:
        """The level frame's pose in the map's, under the names that tf2_ros gives its numbers."""
        from scipy.spatial.transform import Rotation  # SciPy is slow to import.

        numbers = [
            *self.floor_height * self.up,
            *Rotation.from_matrix(self.level_from_map.T).as_quat(),
        ]
        return dict(zip(("x", "y", "z", "qx", "qy", "qz", "qw"), map(float, numbers), strict=True))

    @property
    def note(self) -> str:
        """Says so on one line, with the command that publishes the transform."""
        tilt = math.degrees(math.acos(np.clip(self.up[2], -1, 1)))
        flags = " ".join(f"--{name} {value:.6f}" for name, value in self.pose.items())
        parent, child = (
            shlex.quote(ascii(name)[1:-1]) for name in (self.map_frame, self.child_frame)
        )
        return (
            f"{parent} leans by {tilt:.1f} degrees, so the grid is in the level frame {child}; "
            f"its transform is: ros2 run tf2_ros static_transform_publisher {flags} "
            f"--frame-id {parent} --child-frame-id {child}"
        )


class Grid(NamedTuple):
    """The first row of cells is the one with the lowest y, and `corner` is its outer corner."""

    cells: Ints
    resolution: float
    corner: tuple[float, float]
    header: Header
    levelling: Levelling | None = None
    lacks_floor: bool = False
    """Whether the map has neither a floor nor a planar scanner's rays."""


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


def is_grid_path(path: Path) -> bool:
    """Returns whether the file's extension asks for a grid."""
    return path.suffix.lower() in GRID_SUFFIXES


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
    lines = [f"{key}: {value}\n" for key, value in entries.items()]
    if grid.levelling:
        lines.append(f"# {grid.levelling.note}\n")
    with staged(path, replace=replace) as draft:
        draft.write_text("".join(lines), "utf-8")
