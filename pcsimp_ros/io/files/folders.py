"""Folders of point cloud files: the frames of a recording, or the tiles of a map."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.cloud.records import join
from pcsimp_ros.core.cloud import is_valid
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.bags import BAG_SUFFIXES
from pcsimp_ros.io.files.formats import FORMATS
from pcsimp_ros.io.files.headers import check_limit
from pcsimp_ros.io.links import own_names
from pcsimp_ros.io.sites import is_site

OFTEN_NO_CLOUDS = (".txt", ".csv", ".tsv")
"""Beside clouds of another type, such files are poses, times or notes."""
COPY_SLACK = 0.05
"""A copy in a lossy format may reach past the original's bounds by this share of their size."""
MOST_NAMED = 10


def cloud_files(folder: Path, besides: Path | None = None) -> list[Path]:
    """Returns a folder's cloud files in the order of their numbers, or none if it holds a bag."""
    paths = (
        [path for path in folder.iterdir() if not path.name.startswith(".")]
        if folder.is_dir() and not is_site(folder)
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
    entries = sorted(folder.iterdir()) if folder.is_dir() and not is_site(folder) else []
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


def files_below(folder: Path) -> list[Path]:
    """Returns each file at any depth once, however many links lead to it, unless it is hidden."""
    found: list[Path] = []
    visited = set()
    for place, folders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        is_new = Path(place).resolve() not in visited
        visited.add(Path(place).resolve())
        names += [name for name in folders if is_site(Path(name))]  # A site counts as one file.
        folders[:] = sorted(set(filter(_is_visible, folders)) - set(names)) if is_new else []
        found += [Path(place, name) for name in names if is_new and _is_visible(name)]
    return sorted(own_names(found, folder))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "lost+found"


def _refuse_unreadable(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}; check the path") from error


def tile_files(folder: Path, besides: Path | None = None) -> list[Path]:
    """Returns a folder's cloud files of every type and at any depth, or none if it holds bags."""
    paths = files_below(folder) if folder.is_dir() and not is_site(folder) else []
    bag_folders = {path.parent for path in paths if path.suffix.lower() in BAG_SUFFIXES}
    if folder in bag_folders:
        return []
    paths = [path for path in paths if not (besides and path.resolve() == besides.resolve())]
    clouds = [path for path in paths if path.suffix.lower() in FORMATS]
    certain = [path for path in clouds if path.suffix.lower() not in OFTEN_NO_CLOUDS]
    tiles = certain if certain or bag_folders else clouds
    return sorted(tiles, key=lambda path: (path.parent, _natural_order(path)))


def read_tiles(
    paths: Sequence[Path], columns: tuple[str, ...], folder: Path | None = None
) -> PointCloud:
    """Returns the points of all the files as one cloud, with the fields that they all have.

    A note names the other files in `folder`.
    """
    tiles, count = [], 0
    for path in paths:
        tiles.append(files.read(path, columns))
        count += len(tiles[-1])
        check_limit(count)
    _refuse_copies(paths, tiles)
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
    details = FileDetails(
        is_filled_in=not all(tile.file.is_measured for tile in tiles),
        precision=min(tile.file.precision or 0 for tile in tiles) or None,
        notes=(*notes, *(_notes_on_other_files(folder, paths) if folder else ())),
    )
    return PointCloud(join(joined), header, file=details)


def _notes_on_other_files(folder: Path, tiles: Sequence[Path]) -> list[str]:
    others = sorted(set(files_below(folder)) - set(tiles))
    names = [str(path.relative_to(folder)) for path in others[:MOST_NAMED]]
    if len(others) > MOST_NAMED:
        names.append(f"and {len(others) - MOST_NAMED:,} more")
    return [f"these files were not taken as tiles: {', '.join(names)}"] if others else []


def _refuse_copies(paths: Sequence[Path], tiles: Sequence[PointCloud]) -> None:
    """A file of another type or folder that spans a whole tile may be a copy, or the whole map."""
    sets = [(path.parent, path.suffix.lower()) for path in paths]
    if len(set(sets)) == 1:
        return
    bounds = np.full((2, len(tiles), 3), np.nan)
    for number, tile in enumerate(tiles):
        if len(xyz := tile.xyz[is_valid(tile.xyz)]):
            bounds[:, number] = xyz.min(axis=0), xyz.max(axis=0)
    lows, highs = bounds
    for outer, (low, high) in enumerate(zip(lows, highs, strict=True)):
        slack = COPY_SLACK * (high - low).max()
        is_within = ((lows >= low - slack) & (highs <= high + slack)).all(axis=1)
        # A sliver beside a tile can lie within the slack, but its middle lies outside the tile.
        middles = (lows + highs) / 2
        is_within &= ((middles >= low) & (middles <= high))[:, :2].all(axis=1)
        for inner in np.flatnonzero(is_within).tolist():
            if sets[inner] != sets[outer]:
                raise InputError(
                    f"{paths[outer]} covers all of {paths[inner]}, so it may hold the same points; "
                    "move one of them away, or to join both, give them one type and one folder"
                )
