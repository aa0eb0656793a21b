"""The part of `pcsimp map` that writes a site: of one recording or a fleet, and its changes."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from pcsimp_ros.cli.batch import run as batch
from pcsimp_ros.cli.batch.jobs import Job, Work
from pcsimp_ros.cli.batch.recordings import Recording
from pcsimp_ros.cli.console import show
from pcsimp_ros.cli.outputs import check_output
from pcsimp_ros.cli.recipe import Recipe
from pcsimp_ros.cloud.header import Header
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import SettingError
from pcsimp_ros.extras import need
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import staged
from pcsimp_ros.io.occupancy import is_grid_path
from pcsimp_ros.io.sites import SITE_SUFFIX, is_site
from pcsimp_ros.io.sites.index import Site, open_site
from pcsimp_ros.io.sites.joining import joined
from pcsimp_ros.mapping.output.saving import with_gap
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.mapping.sites.merging import merge
from pcsimp_ros.mapping.sites.saving import write_site

CHANGES = {"added.pcd", "removed.pcd", "changes.png"}
_PICTURES = "pcsimp_ros.evaluation.pictures"


def recipe_with_gap(options: argparse.Namespace) -> Recipe:
    """Returns the command line's recipe, with the gap that a site has if none was given."""
    recipe = Recipe.of(options)
    gap = with_gap(recipe.as_settings(), options.output, options.extend).map_gap
    return replace(recipe, settings=recipe.settings | {"map_gap": gap}) if gap else recipe


def check_flags(options: argparse.Namespace, bags: list[Recording]) -> None:
    """Refuses, before any work is done, the flags for sites that could not be heeded."""
    gap, is_fleet = recipe_with_gap(options).as_settings().map_gap, bags and is_site(options.output)
    if gap and is_grid_path(options.output):
        raise SettingError(
            "for a grid with map_gap, write a .site, and give that to pcsimp convert"
        )
    if options.align and not (options.extend and gap):
        raise SettingError(
            "--align moves a recording onto a site; give --extend, and write a .site"
        )
    for flag in ("format", "picture", "save_trajectory", "extend") if is_fleet else ():
        if getattr(options, flag):
            name = flag.replace("_", "-")
            raise SettingError(f"--{name} is not for one site of many bags; map them one at a time")
    if options.changes:
        if not (options.extend and is_site(options.output)):
            raise SettingError("--changes compares two sites; give --extend, and write a .site")
        folder = options.changes
        is_ours = folder.is_dir() and {path.name for path in folder.iterdir()} <= CHANGES
        others = [options.input, options.extend, options.output]
        check_output(folder, others, force=options.force, is_ours=is_ours)
        need(_PICTURES)


def write(options: argparse.Namespace, recipe: Recipe, state: MapState) -> tuple[int, PointCloud]:
    """Writes the site and any changes. Returns how many points it has, and some to draw."""
    settings = recipe.as_settings()
    site = write_site(options.output, state, settings, recipe.text, force=options.force)
    if options.changes and state.contents and state.contents.origin:
        _write_changes(options.changes, state.contents.origin, site, force=options.force)
    return site.points, site.sample(settings.map_budget) if options.picture else joined([])


def _write_changes(folder: Path, old: Site, new: Site, *, force: bool) -> None:
    from pcsimp_ros.mapping.sites.changes import changes_between  # This needs SciPy.

    changes, pictures = changes_between(old, new), need(_PICTURES)
    with staged(folder, replace=force) as draft:
        for name, cloud in changes._asdict().items():
            files.write(draft / f"{name}.pcd", replace(cloud, header=Header(0, new.frame)))
        figure = pictures.changes(new.sample(pictures.MOST_DRAWN).xyz, *(c.xyz for c in changes))
        figure.savefig(draft / "changes.png", dpi=pictures.DPI)
    show(
        f"{len(changes.added):,} points were added, and {len(changes.removed):,} removed: {folder}"
    )


def map_fleet(options: argparse.Namespace, bags: list[Recording], work: Work) -> int:
    """Maps each bag to a site of its own, and merges those. Returns the exit code."""
    recipe, output = recipe_with_gap(options), options.output
    check_output(output, [options.input], force=options.force)
    files.check_writable(output, recipe.as_settings())
    # The parts stay after a failure, so that the next run does only what is left.
    folder = output.with_name(f".{output.name}.parts")
    parts = {bag.name: folder / f"{bag.stem}{SITE_SUFFIX}" for bag in bags}
    of_parts = argparse.Namespace(**vars(options) | {"output": folder, "is_part": True})
    jobs = [Job.of(bag, work, of_parts, [parts[bag.name]], output=parts[bag.name]) for bag in bags]
    if code := batch.run(of_parts, work, jobs):
        return code
    sites = {name: open_site(path) for name, path in parts.items()}
    site = merge(sites, output, recipe.as_settings(), recipe.text, force=options.force)
    shutil.rmtree(folder)
    show(f"{len(bags):,} recordings gave {site.points:,} points in {site.frame!r}: {output}")
    return 0
