"""The outputs of `pcsimp convert` besides cloud files: a picture, a page and Autoware's tiles."""

import argparse
from collections.abc import Collection
from pathlib import Path

from pcsimp_ros.cli import options as shared
from pcsimp_ros.cli.console import printable, say, show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.codec.api import as_region
from pcsimp_ros.core.api import simplify
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.evaluation.units import FILE_UNIT, METRES
from pcsimp_ros.io import autoware
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.bags import is_bag
from pcsimp_ros.io.files.folders import tile_files
from pcsimp_ros.library.files import read_points

AUTOWARE = "autoware"
PICTURE, PAGE = ".png", ".html"


def is_asked(options: argparse.Namespace) -> bool:
    """Returns whether the command line asks for one of these outputs."""
    return options.format == AUTOWARE or options.output.suffix.lower() in (PICTURE, PAGE)


def export(options: argparse.Namespace, bag_flags: Collection[str]) -> None:
    """Writes one file, or the tiles of one map, as that output. `bag_flags` are refused."""
    tiles = tile_files(options.input, besides=options.output)
    if not tiles and is_bag(options.input):
        raise InputError(f"{options.input} is no saved map; make one with pcsimp map -o MAP.pcd")
    shared.refuse_bag_flags(options, *bag_flags)
    if options.format == AUTOWARE:
        _write_for_autoware(options, tiles)
        return
    shared.refuse_flags(options, ("format", *shared.PRECISIONS), "is not for a picture or a page")
    check_output(options.output, tiles or [options.input], force=options.force)
    cloud = _read(options, tiles)
    draw = _picture if options.output.suffix.lower() == PICTURE else _page
    content = draw(cloud, printable(options.input.absolute().name))
    with staged(options.output, replace=options.force) as draft:
        draft.write_bytes(content)
    show(f"drew {len(cloud):,} points: {options.output}")


def _write_for_autoware(options: argparse.Namespace, tiles: list[Path]) -> None:
    folder = options.output
    precision = shared.settings_from(options).precision
    shared.refuse_flags(options, shared.PRECISIONS - {"precision"}, "is for .pcsimp files")
    is_ours = folder.is_dir() and autoware.holds_only_tiles(folder)
    if folder.exists() and not is_ours:
        raise OutputError(
            f"{folder} holds something other than tiles that pcsimp wrote, so it is not replaced; "
            "write to a new folder, and move what is in that"
        )
    check_output(folder, tiles or [options.input], force=options.force, is_ours=is_ours)
    cloud = _read(options, tiles)
    for note in autoware.write_tiles(folder, cloud, precision, replace=options.force):
        say(f"note: {note}")
    show(f"{len(cloud):,} points in tiles of {autoware.SIDE} m: {folder}")


def _read(options: argparse.Namespace, tiles: list[Path]) -> PointCloud:
    region = as_region(options.region) if options.region else None
    cloud = valid_points(read_points(options.input, tiles, options.columns, region))
    if not len(cloud):
        place = "" if region is None else " in that region"
        raise InputError(f"{options.input} has no points{place}; pcsimp info shows what it holds")
    for note in cloud.file.notes:
        say(f"note: {note}")
    return cloud


def _picture(cloud: PointCloud, name: str) -> bytes:
    from pcsimp_ros.evaluation import pictures  # This needs matplotlib.

    return pictures.as_png(pictures.side_by_side({name: cloud.xyz}, unit=_unit(cloud)))


def _page(cloud: PointCloud, name: str) -> bytes:
    from pcsimp_ros.evaluation import view_3d  # This needs plotly.

    xyz = cloud.xyz
    count = f"{len(xyz):,}"
    if len(xyz) > view_3d.MOST_SHOWN:
        xyz = xyz[simplify(xyz, points=view_3d.MOST_SHOWN).indices]
        count = f"{len(xyz):,} of {count}"
        say(f"note: the page shows {count} points; to see all of a part, give --region")
    frame = f" in {cloud.header.frame_id}" if cloud.header.frame_id else ""
    kind = "" if cloud.file.is_measured else ", filled in from surfaces"
    return view_3d.as_page(xyz, name, f"{count} points{frame}{kind}.", _unit(cloud)).encode()


def _unit(cloud: PointCloud) -> str:
    """Only a cloud with a tf frame is known to be in metres."""
    return METRES if cloud.header.frame_id else FILE_UNIT
