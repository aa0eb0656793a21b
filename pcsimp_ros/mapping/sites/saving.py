"""Saves a paged map as a site, and of a later state only the tiles that have changed."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pcsimp_ros.cloud.point_cloud import FileDetails
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.atomic import free_name, staged
from pcsimp_ros.io.sites import INDEX, holds_only_a_site
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.writer import SiteWriter, overview_of
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import MOST_ERASED, load_map
from pcsimp_ros.mapping.output.snapshot import MapState
from pcsimp_ros.mapping.sites.cutting import NO_CUT, Cut, Record, samples
from pcsimp_ros.mapping.sites.serving import look_from_the_middle
from pcsimp_ros.settings import Settings


def save_site(
    writer: SiteWriter,
    state: MapState,
    earlier: tuple[Site, Record] | None = None,
    recipe: str = "",
) -> tuple[Site, Record]:
    """Brings the writer's site up to date. `earlier` is what the last call for this map gave."""
    contents, fields = state.contents, tuple(state.points.attributes)
    assert contents is not None
    details = FileDetails(is_filled_in=not state.saved.is_measured)
    cut = Cut(contents, fields, earlier[1] if earlier else NO_CUT)
    tiles = {k: tile for k, tile in earlier[0].tiles.items() if cut.has(k)} if earlier else {}
    for key in sorted(filter(cut.has, cut.changed)):
        if page := cut.saved_page(key):
            tiles[key] = writer.adopt(page.site.tiles[key], page.site)
        else:
            tiles[key] = writer.put(key, replace(cut.tile(key), file=details), contents.tiling)
    if not tiles:
        raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
    few = replace(overview_of(samples(contents, fields), contents.tiling), file=details)
    overview, frame = writer.put(None, few, contents.tiling), state.header.frame_id
    site = Site(
        writer.folder, contents.tiling, frame, fields, tiles, overview, recipe, details.is_measured
    )
    # Pages still stand for the resumed tiles, so those files stay until the run ends.
    site = writer.commit(site, contents.origin.files if contents.origin else ())
    writer.set_aside(contents.origin.unread - site.files if contents.origin else ())
    return site, cut.record


def write_site(
    path: Path, state: MapState, settings: Settings, recipe: str, *, force: bool
) -> Site:
    """Writes a new site, which appears whole or not at all."""
    with staged(path, replace=force) as draft, closing(SiteWriter(draft, settings)) as writer:
        site, _ = save_site(writer, state, recipe=recipe)
    return replace(site, folder=path)


class SiteFile:
    """The node's site. It follows the rules of MapFile, and holds the lock while it runs."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = self._wanted = path
        self.written = False
        self._settings = settings
        if settings.map_bytes or settings.max_error:
            files.check_writable(path, settings)
        self._writer: SiteWriter | None = None
        self._site: Site | None = None
        """What the folder holds."""
        self._record: Record | None = None
        self._only_copy: Site | None = None
        """The resumed site, until a numbered copy has been made of it."""
        self._lacks_fields = False
        self._generation = self._version = 0

    def resume(self, mapper: Mapper) -> list[str]:
        """Takes over the site, if asked to and if there is one. Returns what to tell the user."""
        if not (self._settings.resume and self.path.is_dir()):
            return []
        if not ((self.path / INDEX).exists() or holds_only_a_site(self.path)):
            raise InputError(f"{self.path} has no {INDEX}, so it is no site; choose another name")
        self._writer = SiteWriter(self.path, self._settings)
        if not (self.path / INDEX).exists():
            return []  # A run was killed during its first save.
        lost = load_map(self.path, mapper)
        look_from_the_middle(mapper)
        self._site = self._only_copy = Site.open(self.path)
        self._lacks_fields, self._version = bool(lost), mapper.version
        return [f"resumed from {self.path}", *(f"{n}; a numbered copy keeps it" for n in lost)]

    def is_behind(self, state: MapState) -> bool:
        """Returns whether the map holds something that its site does not."""
        return state.version != self._version and state.size > 0

    def save(self, state: MapState) -> int:
        """Saves the map at `path`, which this may change. Returns how many points it has."""
        if not state.size:
            raise OutputError("it is empty; /diagnostics says whether frames and poses arrive")
        if self._writer and not self._writer.holds_folder:
            self.close()
            self._site = self._record = self._only_copy = None
        if state.generation != self._generation:
            self._start_afresh()
            self._generation = state.generation
        if self._only_copy and (self._lacks_fields or state.erased_of_saved_map > MOST_ERASED):
            self._keep_a_copy(self._only_copy)
        if self._writer is None:
            self.path = free_name(self._wanted)
            self._writer = SiteWriter(self.path, self._settings)
        earlier = (self._site, self._record) if self._site and self._record else None
        self._site, self._record = save_site(self._writer, state, earlier)
        self._version, self.written = state.version, True
        return self._site.points

    def close(self) -> None:
        """Deletes the tiles that have been replaced, and lets another run write the site."""
        if self._writer:
            with closing(self._writer):
                if self.written and self._writer.holds_folder:
                    self._writer.sweep(Site.open(self.path).files)
        self._writer = None

    def _start_afresh(self) -> None:
        if self._site and self._settings.resume:
            self._keep_a_copy(self._site)
        elif self._site:
            self.close()
        self._site = self._record = None

    def _keep_a_copy(self, site: Site) -> None:
        copy = staged(free_name(self._wanted), replace=False)
        with copy as draft, closing(SiteWriter(draft, self._settings)) as writer:
            for tile in filter(None, (*site.tiles.values(), site.overview)):
                writer.adopt(tile, site)
            writer.commit(site)
        self._only_copy = None
