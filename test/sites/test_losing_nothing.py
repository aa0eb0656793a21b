"""A site keeps its points through unreadable tiles, other runs' saves and mistaken paths."""

import numpy as np
import pytest

import pcsimp_ros
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import OutputError, SettingError
from pcsimp_ros.io import files
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.writer import SiteWriter
from pcsimp_ros.mapping.sites.agreement import disagreement
from pcsimp_ros.mapping.sites.pages import Scratch
from pcsimp_ros.settings import Settings
from support import bags, drives
from support.sites import GAP, drive, make, widest_gap


@pytest.fixture
def site(tmp_path):
    make(tmp_path / "a.site", [0])
    return tmp_path / "a.site"


def test_a_tile_that_could_not_be_read_is_never_deleted(site):
    tile = max(Site.open(site).tiles.values(), key=lambda tile: tile.points)
    (site / "tiles" / tile.file).write_bytes(b"torn")
    for time in 1, 2:
        make(site, [time], resume=True)
    assert tile not in Site.open(site).tiles.values()
    assert (site / "tiles/unread" / tile.file).read_bytes() == b"torn"


def test_a_reader_gets_the_tiles_that_another_run_has_replaced(site):
    reader, old, notes = Site.open(site), files.read(site).xyz, []
    make(site, [1], resume=True)
    assert reader.files - Site.open(site).files
    xyz = np.vstack([cloud.xyz for cloud in reader.read(reader.tiles.values(), notes)])
    assert (widest_gap(xyz, old), notes) == (0, [])


def test_a_tile_is_saved_again_if_only_a_field_has_changed(site):
    index, writer = Site.open(site), SiteWriter(site, Settings())
    for intensity in 5, 99:
        cloud = PointCloud.from_xyz(np.eye(3), {"intensity": np.full(3, intensity, "f4")})
        [saved] = index.read([writer.put((0, 0), cloud, index.tiling)], [])
        assert set(saved.others()["intensity"]) == {intensity}
    writer.close()


@pytest.mark.parametrize(
    ("output", "changes"),
    [("b.site", "b.site"), ("b.site", "b.site/changes"), ("a.site/b.site", "changes")],
)
def test_no_output_lies_on_or_within_a_site(tmp_path, site, pcsimp, output, changes):
    bag = bags.record(tmp_path / "bag", drives.in_order(drive([1])))
    outputs = "-o", tmp_path / output, "--changes", tmp_path / changes
    code, _, errors = pcsimp("map", bag, "--extend", site, *outputs, "--force")
    assert (code, "choose another" in errors) == (2, True)
    assert not (tmp_path / output).exists()


@pytest.mark.filterwarnings("ignore:coordinates were rounded")
def test_the_library_replaces_a_site_and_a_copy_keeps_its_gap(tmp_path, site):
    pcsimp_ros.write(tmp_path / "b.site", np.eye(3))
    pcsimp_ros.write(tmp_path / "b.site", pcsimp_ros.read(site), overwrite=True)
    copy = Site.open(tmp_path / "b.site")
    assert (copy.tiling.gap, copy.points) == (GAP, Site.open(site).points)


def test_align_is_never_ignored(tmp_path, site):
    with pytest.raises(SettingError, match="map_gap"):
        pcsimp_ros.build_map(tmp_path / "bag", extend=site, align=True)


def test_a_place_that_cannot_be_written_is_named(site):
    with pytest.raises(OutputError, match="cannot write beside"):
        Scratch(site / "index.json" / "b.site").new_path(".npz")


def test_the_scan_of_one_room_is_enough_to_be_found_off_a_site():
    along = np.linspace(0, 1, 200)[:, None]
    corners = np.array([(0, 0, 0), (9, 0, 0), (9, 6, 0), (0, 6, 0)])
    walls = np.vstack([corners[i - 1] + along * (corners[i] - corners[i - 1]) for i in range(4)])
    assert disagreement(walls, walls + 0.02) is None
    assert disagreement(walls, walls + np.array([0.6, 0.6, 0])).shift == pytest.approx(
        0.85, abs=0.1
    )
