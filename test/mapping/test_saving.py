import os
import signal
import time

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import MapFile
from pcsimp_ros.ros.launcher import wait_for
from pcsimp_ros.settings import Settings
from support import require
from support.clouds import room


def run(path, xyz=(), **changes):
    settings = Settings(map_file=str(path), map_resolution=0.001, **changes)
    mapper, store = Mapper(settings, on_drop=print, on_note=print), MapFile(settings)
    store.resume(mapper)
    add(mapper, xyz)

    def save():
        snapshot = mapper.state().snapshot(settings)
        store.save(mapper.state(), snapshot, settings)
        return len(snapshot.records)

    return mapper, store, save


def add(mapper, xyz):
    intensity = np.full(len(xyz), 0.25, "f4")
    xyz = np.reshape(xyz, (-1, 3)).astype(float)
    cloud = PointCloud.from_xyz(xyz, {"intensity": intensity})
    mapper.builder._insert(cloud, np.arange(len(xyz)), xyz, 1, 0)
    mapper.version += len(xyz) > 0


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".laz", ".drc"])
def test_a_saved_utm_map_resumes_to_a_millimetre_and_is_extended(tmp_path, suffix):
    if suffix != ".pcd":
        require("plyfile", "laspy", "DracoPy")
    path, xyz = tmp_path / f"map{suffix}", room(400) + np.array([5e5, 4e6, 0])
    run(path, xyz[:300], resume=True)[2]()
    assert run(path, xyz[300:], resume=True)[2]() == 400
    saved = files.read(path)
    assert np.abs(np.sort(saved.xyz, axis=0) - np.sort(xyz, axis=0)).max() <= 0.001
    assert (saved.records["intensity"] == 0.25).all()
    assert list(tmp_path.iterdir()) == [path]


def test_neither_a_later_run_nor_a_reset_replaces_a_map(tmp_path):
    run(tmp_path / "map.pcd", room(10))[2]()
    mapper, _, save = run(tmp_path / "map.pcd", room(20))
    save()
    add(mapper, room(5, seed=1))
    save()
    mapper.reset()
    with pytest.raises(OutputError, match="empty"):
        save()
    add(mapper, room(3))
    save()
    assert sizes_in(tmp_path) == {"map.pcd": 10, "map-2.pcd": 25, "map-3.pcd": 3}


@pytest.mark.parametrize("reset", [False, True], ids=["smaller budget", "reset"])
def test_resuming_keeps_a_copy_of_what_the_new_map_lacks(tmp_path, reset):
    run(tmp_path / "map.pcd", room(100))[2]()
    mapper, _, save = run(tmp_path / "map.pcd", resume=True, map_points=1000 if reset else 10)
    if reset:
        mapper.reset()
    for seed in 1, 2:
        add(mapper, room(5, seed))
        save()
    assert sizes_in(tmp_path) == {"map.pcd": 10, "map-2.pcd": 100}


def sizes_in(folder):
    return {path.name: len(files.read(path).records) for path in folder.iterdir()}


@pytest.mark.parametrize("starts_with_a_file", [False, True])
def test_two_resuming_runs_on_one_file_keep_each_others_work(tmp_path, starts_with_a_file):
    if starts_with_a_file:
        run(tmp_path / "map.pcd", room(100))[2]()
    saves = [run(tmp_path / "map.pcd", room(n, n), resume=True)[2] for n in (10, 20)]
    for save in saves * 2:
        save()
    base = 100 * starts_with_a_file
    assert sizes_in(tmp_path) == {"map.pcd": base + 10, "map-2.pcd": base + 20}


def test_a_file_that_took_the_name_of_a_moved_map_is_not_replaced(tmp_path):
    save = run(tmp_path / "map.pcd", room(10))[2]
    save()
    (tmp_path / "map.pcd").rename(tmp_path / "kept.pcd")
    run(tmp_path / "map.pcd", room(20))[2]()
    save()
    assert sizes_in(tmp_path) == {"kept.pcd": 10, "map.pcd": 20, "map-2.pcd": 10}


def test_saving_goes_on_after_the_first_name_is_freed_and_the_map_is_reset(tmp_path):
    run(tmp_path / "map.pcd", room(10))[2]()
    mapper, _, save = run(tmp_path / "map.pcd", room(20))
    save()
    (tmp_path / "map.pcd").unlink()
    mapper.reset()
    add(mapper, room(5))
    save()
    assert sizes_in(tmp_path) == {"map.pcd": 5, "map-2.pcd": 20}


@pytest.mark.parametrize("tilt", [0, 0.5])
def test_resumed_runs_share_the_budget_by_their_areas(tmp_path, tilt):
    turn = Rotation.from_euler("xz", [tilt, tilt])
    rooms = [
        turn.apply(room(90_000, n, 0.01) * (2 - n / 4)) + np.array([20 * n, 0, 0]) for n in range(5)
    ]
    for xyz in rooms:
        run(tmp_path / "map.pcd", xyz, map_points=40_000, resume=True)[2]()
    counts = np.bincount((files.read(tmp_path / "map.pcd").xyz[:, 0] + 7).astype(int) // 20)
    areas = np.square(2 - np.arange(5) / 4)
    assert counts == pytest.approx(40_000 * areas / areas.sum(), rel=0.1)


def test_points_go_where_the_sensor_looked_most_and_stay_there_when_the_map_is_resumed(tmp_path):
    def share_of_the_busy_room():
        x = files.read(tmp_path / "map.pcd").xyz[:, 0]
        return np.count_nonzero(x < 10) / np.count_nonzero(x < 30)

    busy, quiet = room(200_000), room(20_000, seed=1) + np.array([20, 0, 0])
    run(tmp_path / "map.pcd", np.vstack([busy, quiet]), map_points=10_000)[2]()
    first = share_of_the_busy_room()
    for number in 2, 3, 4:
        elsewhere = room(20_000, number) + np.array([20 * number, 0, 0])
        run(tmp_path / "map.pcd", elsewhere, map_points=10_000, resume=True)[2]()
    assert 0.7 < first < 0.85
    assert share_of_the_busy_room() == pytest.approx(first, abs=0.03)


def test_a_map_resumes_only_in_its_own_frame(tmp_path):
    run(tmp_path / "map.pcd", room(10), map_frame="odom")[2]()
    assert run(tmp_path / "map.pcd", resume=True)[0].frame == "odom"
    with pytest.raises(InputError, match="a map in 'odom', not in 'map'"):
        run(tmp_path / "map.pcd", resume=True, map_frame="map")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_fifty_kills_during_saves_always_leave_a_whole_map(tmp_path):
    _, _, save = run(tmp_path / "map.pcd", room(50_000))
    count, rng, caught_writing = save(), np.random.default_rng(0), 0
    for _ in range(300):
        save = run(tmp_path / "map.pcd", resume=True)[2]
        if caught_writing == 50:
            break
        if not (child := os.fork()):
            try:
                for _ in range(10_000):
                    save()
            finally:
                os._exit(1)
        wait_for(lambda child=child: any(tmp_path.glob(f".*.{child}")), "a draft")
        time.sleep(rng.uniform(0, 0.002))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        caught_writing += any(tmp_path.glob(f".*.{child}"))
        assert len(files.read(tmp_path / "map.pcd").records) == count
    assert caught_writing == 50
    save()
    assert [path.name for path in tmp_path.iterdir()] == ["map.pcd"]


@pytest.mark.parametrize(
    ("change", "is_copied"),
    [
        ({}, False),
        ({"map_bytes": 1000}, True),
        ({"max_error": 0.5}, True),
        ({"precision": 0.25}, True),
        ({"precision": 0.0005}, False),
        ({"map_points": 3002}, True),
        ({"map_points": 4000}, False),
    ],
    ids=str,
)
def test_a_save_that_loses_anything_of_the_resumed_file_keeps_a_copy(tmp_path, change, is_copied):
    run(tmp_path / "map.pcsimp", room(3000))[2]()
    before = (tmp_path / "map.pcsimp").read_bytes()
    save = run(tmp_path / "map.pcsimp", room(5, seed=1) + 100, resume=True, **change)[2]
    save()
    save()
    assert [path.read_bytes() for path in tmp_path.glob("map-*")] == [before] * is_copied


def test_surfaces_that_are_kept_as_they_were_need_no_copy(tmp_path):
    run(tmp_path / "map.pcsimp", room(20_000), max_error=0.2)[2]()
    run(tmp_path / "map.pcsimp", room(500, seed=1) + 300, resume=True, max_error=0.2)[2]()
    assert [path.name for path in tmp_path.iterdir()] == ["map.pcsimp"]
    fewer = (tmp_path / "map.pcsimp").stat().st_size * 3 // 4
    run(tmp_path / "map.pcsimp", room(500, seed=2) - 300, resume=True, map_bytes=fewer)[2]()
    assert (tmp_path / "map-2.pcsimp").exists()


def test_a_finer_file_stays_as_fine(tmp_path):
    run(tmp_path / "map.pcsimp", room(300), precision=0.0001)[2]()
    before = files.read(tmp_path / "map.pcsimp").xyz
    run(tmp_path / "map.pcsimp", room(5, seed=1) + 100, resume=True)[2]()
    assert cKDTree(files.read(tmp_path / "map.pcsimp").xyz).query(before)[0].max() < 0.0002


def test_by_default_a_resumed_map_keeps_every_point_and_stops_growing(tmp_path, monkeypatch):
    monkeypatch.setattr("pcsimp_ros.settings.USUAL_MAP_POINTS", 2000)
    monkeypatch.setattr("pcsimp_ros.mapping.builder.STORE_SIZES", (1, 1))
    path = tmp_path / "map.pcd"
    run(path, room(12_000), map_points=12_000)[2]()
    first, sizes = files.read(path).xyz, []
    for seed in 1, 2, 3:
        visit = np.vstack([room(30_000, seed), room(30_000, seed) + np.array([50, 0, 0])])
        sizes.append(run(path, visit, resume=True)[2]())
    assert np.array_equal(files.read(path).xyz[:12_000], first)
    assert 12_000 + 2000 < sizes[0] <= sizes[2] < 1.15 * sizes[0]
    assert list(tmp_path.iterdir()) == [path]
