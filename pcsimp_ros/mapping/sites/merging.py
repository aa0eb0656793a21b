"""Makes one site of several that share a world frame."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.sites.index import Site, Tile
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.writer import SiteWriter, overview_of
from pcsimp_ros.mapping.sites.agreement import MOST_TILES, busiest, disagreement
from pcsimp_ros.poses.registration import one_in_each_voxel
from pcsimp_ros.settings import Settings

REMEDY = "localise the robots in one map, or add each bag in turn with --extend and --align"


def merge(
    sites: Mapping[str, Site], path: Path, settings: Settings, recipe: str, *, force: bool
) -> Site:
    """Writes the union of sites of one tiling. The first keeps all its points.

    Raises an InputError, with the name of the site, if one plainly is in another frame.
    """
    (first_name, first), *later = sites.items()
    with staged(path, replace=force) as draft, closing(SiteWriter(draft, settings)) as writer:
        tiles = {key: writer.adopt(tile, first) for key, tile in first.tiles.items()}
        whole = replace(first, folder=draft, tiles=tiles, recipe=recipe)
        for name, site in later:
            if first.frame not in ("", site.frame):
                raise InputError(
                    f"{name} is in the frame {site.frame!r}, and {first_name} in {first.frame!r}; "
                    f"give --frame if both have one, or {REMEDY}"
                )
            _check_agreement(whole, site, name)
            for key, tile in sorted(site.tiles.items()):
                old = _read(whole, tiles.get(key))
                tiles[key] = writer.put(key, _union(old, _read(site, tile), whole), whole.tiling)
            whole = replace(whole, fields=tuple(dict.fromkeys(whole.fields + site.fields)))
        few = joined([_read(site, site.overview) for site in sites.values()])
        overview = writer.put(None, overview_of(few, first.tiling), first.tiling)
        whole = writer.commit(replace(whole, frame=[*sites.values()][-1].frame, overview=overview))
    return replace(whole, folder=path)


def _check_agreement(whole: Site, site: Site, name: str) -> None:
    shared = [tile for key, tile in site.tiles.items() if key in whole.tiles]
    largest = sorted(shared, key=lambda tile: -tile.points)[:MOST_TILES]
    xyz = joined(site.read(largest, [])).xyz.astype(np.float64)
    if problem := disagreement(*busiest(whole, xyz)):
        raise InputError(f"{name} does not share the others' world frame: {problem}; {REMEDY}")


def _read(site: Site, tile: Tile | None) -> PointCloud:
    notes: list[str] = []
    cloud = joined(site.read([tile], notes))
    if notes:
        raise InputError(notes[0])
    return PointCloud.from_xyz(site.tiling.rounded(cloud.xyz), cloud.others())


def _union(old: PointCloud, new: PointCloud, site: Site) -> PointCloud:
    both, tiling = joined([old, new]), site.tiling
    is_kept = np.arange(len(both)) < len(old)
    # All the sites have the same cells, so a point that is left out has another in its own.
    is_kept[one_in_each_voxel(np.ascontiguousarray(both.xyz), tiling.cell)] = True
    details = FileDetails(is_filled_in=not site.is_measured)
    return replace(both.take(np.flatnonzero(is_kept)), file=details)
