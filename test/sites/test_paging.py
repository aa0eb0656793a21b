"""A map of any length in a store of fixed size, and its saves."""

import errno
import os
import signal
import time

import numpy as np
import pytest

from pcsimp_ros.errors import OutputError
from pcsimp_ros.io import files
from pcsimp_ros.io.sites.index import Site
from pcsimp_ros.io.sites.writer import SiteWriter
from pcsimp_ros.mapping.sites.pages import ScratchPage
from pcsimp_ros.settings import Settings
from support import drives, robots
from support.robots import matrix, sensor_pose
from support.sites import GAP, drive, make, running, stack, tile_names, widest_gap

OUT = range(0, 120, 2)


def later(entries, seconds):
    def shifted(values):
        header = (values.get("transforms") or [values])[0]["header"]
        header["stamp"]["sec"] += seconds
        return values

    return [
        (topic, kind, at + seconds * 10**9, shifted(values)) for topic, kind, at, values in entries
    ]


def test_a_route_far_beyond_the_store_keeps_its_gap(tmp_path):
    xyz = make(tmp_path / "a.site", OUT)
    assert len(xyz) > 4 * 30_000
    assert widest_gap(xyz, stack(OUT)) <= GAP
    assert widest_gap(stack(OUT), xyz) < 0.001


def test_tiles_come_back_so_that_going_round_again_adds_nothing(tmp_path):
    with running(tmp_path / "a.site") as rig:
        once = rig.play(drive(OUT)).save()
        twice = rig.play(later(drive([*OUT[::-1], *OUT]), 10)).save()
        assert rig.play(later(drive([*OUT[::-1], *OUT]), 25)).save() < 1.01 * twice < 1.07 * once
        assert len(rig.play(later(drive([0]), 40)).mapper.state().points.xyz) > 10_000


def test_noise_does_not_go_on_growing_a_site(tmp_path):
    def lap(number):
        rng, entries = np.random.default_rng(number), []
        for t in robots.ticks(number, number + 0.9):
            noisy = robots.view(0.0) + rng.normal(0, 0.02, robots.view(0.0).shape)
            entries += [robots.link(t, "map", "lidar", sensor_pose(0)), robots.cloud(t, noisy)]
        return entries

    sizes = []
    for number in range(3):
        with running(tmp_path / "a.site", resume=True) as rig:
            sizes.append(rig.play(lap(number)).save())
    assert sizes[2] < 1.01 * sizes[0]


def test_what_has_gone_is_removed_from_a_tile_that_had_left_memory(tmp_path):
    ghost = robots.view(0.0)[:200] / 2
    first = [robots.link(-0.1, "map", "lidar", sensor_pose(0)), robots.cloud(-0.1, ghost)]
    with running(tmp_path / "a.site", keep_moving=False) as rig:
        rig.play(first, drive([*OUT[20:], *[0] * 12])).save()
    xyz = files.read(tmp_path / "a.site").xyz
    assert drives.held(xyz, robots.moved(sensor_pose(0), ghost)) < 0.3


def test_a_save_cuts_only_the_tiles_that_may_have_changed(tmp_path, monkeypatch):
    with running(tmp_path / "a.site") as rig:
        rig.play(drive(OUT)).save()
        before, loads, load = tile_names(tmp_path / "a.site"), [], ScratchPage.load
        monkeypatch.setattr(ScratchPage, "load", lambda page: loads.append(page) or load(page))
        rig.play(later(drive([119]), 10)).save()
    assert 0 < len(tile_names(tmp_path / "a.site") - before) < len(before) / 4
    assert len(loads) < len(before) / 4


def test_a_loop_closure_moves_what_is_on_disk(tmp_path):
    def drifted(t):
        return matrix(0, t / 4, 0) @ sensor_pose(t)

    topic, kind, _, route = robots.path(lambda t: sensor_pose(20 * t), 5.8)
    with running(tmp_path / "a.site", pose_frame="lidar") as rig:
        rig.play(drive(OUT[:-1], drifted, "odom")).save()
        assert drives.off(files.read(tmp_path / "a.site").xyz) > 0.2
        rig.play([(topic, kind, robots.stamp(7), route)]).save()
    saved = files.read(tmp_path / "a.site")
    assert (saved.header.frame_id, drives.off(saved.xyz) < 0.002) == ("map", True)
    assert drives.held(saved.xyz, stack(OUT[:-1])) > 0.995


def test_what_is_published_is_bounded_and_finest_near_the_robot(tmp_path):
    with running(tmp_path / "a.site", map_points=6000) as rig:
        state = rig.play(drive(OUT)).mapper.state()
        x = state.view(rig.mapper.settings).xyz[:, 0] - state.position[0]
    near, far = (np.count_nonzero(abs(x - middle) < 20) for middle in (0, -300))
    assert len(x) == 6000
    assert near > 10 * far > 0


def test_resuming_leaves_the_tiles_that_are_not_revisited_alone(tmp_path):
    old, names = make(tmp_path / "a.site", OUT[:40]), tile_names(tmp_path / "a.site")
    new = make(tmp_path / "a.site", OUT[35:], resume=True)
    assert widest_gap(new, old) == 0
    assert widest_gap(new, stack(OUT)) <= GAP
    assert len(tile_names(tmp_path / "a.site") & names) > len(names) / 2
    assert tile_names(tmp_path / "a.site") == Site.open(tmp_path / "a.site").files
    assert [path.name for path in tmp_path.iterdir()] == ["a.site"]


@pytest.mark.parametrize("resume", [False, True])
def test_neither_a_later_run_nor_a_reset_loses_a_site(tmp_path, resume):
    first = make(tmp_path / "a.site", [0])
    with running(tmp_path / "a.site", resume=resume) as rig:
        rig.play(drive([50])).save()
        rig.mapper.reset()
        last = rig.play(later(drive([100]), 5)).save()
    sizes = {path.name: len(files.read(path)) for path in tmp_path.iterdir()}
    assert sizes["a.site"] == (last if resume else len(first))
    assert sum(sizes.values()) == pytest.approx(3 * len(first), rel=0.15)


def test_a_site_that_the_frames_erase_is_copied_first(tmp_path):
    first = make(tmp_path / "a.site", [0, 1, 2])
    with running(tmp_path / "a.site", resume=True, keep_moving=False) as rig:
        rig.play(drive(robots.ticks(0, 2), lambda t: matrix(0, 3) @ sensor_pose(t))).save()
    assert np.array_equal(files.read(tmp_path / "a-2.site").xyz, first)


def test_two_writers_never_share_a_site(tmp_path, pcsimp):
    make(tmp_path / "a.site", [0])
    np.save(tmp_path / "other.npy", np.eye(3))
    with running(tmp_path / "a.site", resume=True):
        with pytest.raises(OutputError, match="another run is writing"):
            make(tmp_path / "a.site", [1], resume=True)
        code, _, errors = pcsimp(
            "convert", tmp_path / "other.npy", "-o", tmp_path / "a.site", "--force"
        )
        assert (code, "another run is writing" in errors) == (2, True)


def test_a_site_that_took_the_name_of_a_moved_one_is_not_touched(tmp_path):
    with running(tmp_path / "a.site") as rig:
        rig.play(drive([0])).save()
        (tmp_path / "a.site").rename(tmp_path / "kept.site")
        other = make(tmp_path / "a.site", [50])
        points = rig.play(later(drive([100]), 5)).save()
    assert np.array_equal(files.read(tmp_path / "a.site").xyz, other)
    assert len(files.read(tmp_path / "a-2.site")) == points


def test_a_damaged_tile_is_named_and_stays_listed_when_the_site_is_resumed(tmp_path):
    make(tmp_path / "a.site", [0])
    tile = max(Site.open(tmp_path / "a.site").tiles.values(), key=lambda tile: tile.points)
    (tmp_path / "a.site/tiles" / tile.file).write_bytes(b"torn")
    with running(tmp_path / "a.site", resume=True) as rig:
        rig.play(drive([200])).save()
        assert sum(tile.file in note for note in rig.told) == 1
    assert tile in Site.open(tmp_path / "a.site").tiles.values()


@pytest.mark.parametrize(
    "victim", ["numpy.savez", "pcsimp_ros.io.files.pcsimp.write", "pathlib.Path.write_text"]
)
def test_a_full_disk_leaves_the_last_save_whole_and_loses_nothing(tmp_path, monkeypatch, victim):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with running(tmp_path / "a.site") as rig:
        first = rig.play(drive(OUT[:2])).save()
        with monkeypatch.context() as patch:
            patch.setattr(victim, full)
            with pytest.raises(OutputError, match="No space left"):
                rig.play(later(drive(OUT[2:30]), 5)).save()
        assert len(files.read(tmp_path / "a.site")) == first
        rig.play(later(drive(OUT[2:30]), 20)).save()
    assert widest_gap(files.read(tmp_path / "a.site").xyz, stack(OUT[:30])) <= GAP


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_two_hundred_kills_during_saves_lose_nothing(tmp_path):
    path, rng = tmp_path / "a.site", np.random.default_rng(0)
    make(path, [0])
    site = Site.open(path)
    clouds = dict(zip(site.tiles, site.read(site.tiles.values(), []), strict=True))
    counts = set()
    for _ in range(200):
        ready, told = os.pipe()
        if not (child := os.fork()):
            try:
                writer = SiteWriter(path, Settings(threads=1))
                os.write(told, b"!")
                for left_out in rng.integers(1, 5, 1000):
                    tiles = {
                        key: writer.put(
                            key, cloud.take(np.arange(len(cloud))[left_out:]), site.tiling
                        )
                        for key, cloud in clouds.items()
                        if len(cloud) > 5
                    }
                    writer.commit(
                        Site(
                            path,
                            site.tiling,
                            tiles=tiles,
                            overview=site.overview,
                            frame=str(left_out),
                        )
                    )
            finally:
                os._exit(1)
        os.read(ready, 1)
        time.sleep(rng.uniform(0, 0.04))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        os.close(ready)
        os.close(told)
        saved = files.read(path)
        assert (len(saved), saved.file.notes) == (Site.open(path).points, ())
        counts.add(len(saved))
    assert len(counts) > 2


def test_a_wall_that_is_known_takes_no_point_in_the_cells_between_its_own(tmp_path):
    # The second frame has two points beside each of the first, and one on the diagonal.
    steps = np.arange(30) * 4 * GAP
    wall = np.stack(np.meshgrid([20.0], steps, steps), axis=-1).reshape(-1, 3)
    shifts = GAP / np.sqrt(3) * np.array([(0, 1, 0), (0, 0, 1), (0, 1, 1)])
    with running(tmp_path / "a.site") as rig:
        for t, xyz in (0.0, wall), (0.1, np.vstack([wall + shift for shift in shifts])):
            rig.play([robots.link(t, "map", "lidar", np.eye(4)), robots.cloud(t, xyz)])
        assert rig.save() == len(wall)
