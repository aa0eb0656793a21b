"""A site as one cloud. The package `sites` has its index and its tiles."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pcsimp_ros.arrays import Floats
from pcsimp_ros.cloud.filters import valid_points
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import FileDetails, PointCloud
from pcsimp_ros.codec.points import default_step
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io.files.headers import check_limit
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.io.sites.tiling import Tiling
from pcsimp_ros.io.sites.writer import SiteWriter, overview_of
from pcsimp_ros.settings import Settings


def read(path: Path, region: Floats | None = None) -> PointCloud:
    """Returns the points of all the tiles, or of those that reach into a region."""
    site, notes = Site.open(path), list[str]()
    tiles = [site.tiles[key] for key in (site.tiles if region is None else site.keys_in(region))]
    check_limit(sum(tile.points for tile in tiles))
    clouds = site.read(tiles, notes)
    if notes and not clouds:
        raise InputError(notes[0])
    details = FileDetails(
        is_filled_in=not site.is_measured,
        precision=site.tiling.step,
        recipe=site.recipe,
        gap=site.tiling.gap,
        notes=tuple(notes),
    )
    return replace(joined(clouds), header=Header(0, site.frame), file=details)


def write(path: Path, cloud: PointCloud, settings: Settings) -> list[str]:
    """Writes every valid point with its fields."""
    given, cloud = len(cloud), valid_points(cloud)
    if not len(cloud):
        raise OutputError(f"cannot write {path.name}: a site needs at least one point")
    step = settings.precision or default_step(cloud.xyz, cloud.file.precision)
    tiling, details = Tiling.of(settings.map_gap or cloud.file.gap, step), cloud.file
    rounded = PointCloud.from_xyz(tiling.rounded(cloud.xyz), cloud.others())
    rounded = replace(rounded, file=FileDetails(is_filled_in=not details.is_measured))
    with closing(SiteWriter(path, settings)) as writer:
        tiles = {
            key: writer.put(key, rounded.take(rows), tiling)
            for key, rows in tiling.split(rounded.xyz)
        }
        overview = writer.put(None, overview_of(rounded, tiling), tiling)
        frame, fields = cloud.header.frame_id, tuple(cloud.others())
        writer.commit(
            Site(path, tiling, frame, fields, tiles, overview, details.recipe, details.is_measured)
        )
    invalid = [f"{given - len(cloud):,} points were not kept: they have no valid position"]
    return [*writer.notes, *invalid * (len(cloud) < given)]
