"""Folders of point cloud files: the frames of a recording, or the tiles of a map."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import BAG_SUFFIXES
from pcsimp_ros.io.files.formats import FORMATS
from pcsimp_ros.io.files.headers import check_limit

OFTEN_NO_CLOUDS = (".txt", ".csv", ".tsv")
"""Beside clouds of another type, such files are poses, times or notes."""


def cloud_files(folder: Path, besides: Path | None = None) -> list[Path]:
    """Returns a folder's cloud files in the order of their numbers, or none if it holds a bag."""
    paths = (
        [path for path in folder.iterdir() if not path.name.startswith(".")]
        if folder.is_dir()
        else []
    )
    if any(path.suffix.lower() in BAG_SUFFIXES for path in paths):
        return []
    paths = [path for path in paths if not (besides and path.resolve() == besides.resolve())]
    suffixes = [path.suffix.lower() for path in paths if path.suffix.lower() in FORMATS]
    # A file of another type among the frames is their poses, their times or an earlier map.
    usual = max(sorted(set(suffixes)), key=suffixes.count, default=None)
    return sorted((path for path in paths if path.suffix.lower() == usual), key=_natural_order)


def frame_files(folder: Path, besides: Path | None = None) -> list[Path]:
    """Returns `cloud_files`, unless the frames plainly lie one folder down, as KITTI's do."""
    frames = cloud_files(folder, besides)
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    has_bag = any(entry.suffix.lower() in BAG_SUFFIXES for entry in entries)
    if has_bag or any(path.suffix.lower() not in OFTEN_NO_CLOUDS for path in frames):
        return frames
    for entry in entries:
        nested = cloud_files(entry)
        if len(nested) > len(frames):
            raise InputError(f"the frames seem to be in {entry}; name that folder")
    return frames


def _natural_order(path: Path) -> list[tuple[float, str]]:
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem)
    return [(float(part), "") if part[:1].isdigit() else (0.0, part) for part in parts]


def read_tiles(paths: Sequence[Path], columns: tuple[str, ...]) -> PointCloud:
    """Returns the points of all the files as one cloud, with the fields that they all have."""
    tiles, count = [], 0
    for path in paths:
        tiles.append(files.read(path, columns))
        count += len(tiles[-1])
        check_limit(count)
    tiles = [tile for tile in tiles if len(tile)] or tiles[:1]
    frames = {tile.header.frame_id for tile in tiles} - {""}
    if len(frames) > 1:
        raise InputError(f"the tiles are in different frames, {sorted(frames)}; give one map's")

    names = dict.fromkeys(name for tile in tiles for name in tile.names)
    notes = list(dict.fromkeys(note for tile in tiles for note in tile.file.notes))
    joined = {}
    for name in names:
        if all(name in tile.names for tile in tiles):
            joined[name] = np.concatenate([tile.records[name] for tile in tiles])
        else:
            notes.append(f"the field {name!r} was not kept: only some of the tiles have it")
    if any(tile.file.has_coordinate_system for tile in tiles):
        notes.append("the tiles' coordinate system was not kept")
    header = tiles[0].header._replace(frame_id=min(frames, default=""))
    return PointCloud(join(joined), header, file=FileDetails(notes=tuple(notes)))
