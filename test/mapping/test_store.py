import os
import signal
import time

import numpy as np
import pytest

from pcsimp_ros.errors import InputError, OutputError
from pcsimp_ros.io import files
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.store import MapStore
from pcsimp_ros.settings import Settings
from support import require
from support.clouds import room


def run(path, xyz=(), **changes):
    settings = Settings(map_file=str(path), **changes)
    mapper, store = Mapper(settings, drop=print, tell=print), MapStore(settings)
    store.resume(mapper)
    add(mapper, xyz)
    return mapper, store, lambda: store.save(mapper, settings)


def add(mapper, xyz):
    bits = np.full((len(xyz), 2), 0.25, "f4").view("u4")
    mapper.insert(np.reshape(xyz, (-1, 3)), bits, frozenset({"intensity"}))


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
    sizes = {path.name: len(files.read(path).records) for path in tmp_path.iterdir()}
    assert sizes == {"map.pcd": 10, "map-2.pcd": 25, "map-3.pcd": 3}


@pytest.mark.parametrize("reset", [False, True], ids=["smaller budget", "reset"])
def test_resuming_keeps_a_copy_of_what_the_new_map_lacks(tmp_path, reset):
    run(tmp_path / "map.pcd", room(100))[2]()
    mapper, _, save = run(tmp_path / "map.pcd", resume=True, map_points=1000 if reset else 10)
    if reset:
        mapper.reset()
    for seed in 1, 2:
        add(mapper, room(5, seed))
        save()
    sizes = {path.name: len(files.read(path).records) for path in tmp_path.iterdir()}
    assert sizes == {"map.pcd": 10, "map-2.pcd": 100}


def test_a_map_resumes_only_in_its_own_frame(tmp_path):
    run(tmp_path / "map.pcd", room(10), map_frame="odom")[2]()
    assert run(tmp_path / "map.pcd", resume=True)[0].frame == "odom"
    with pytest.raises(InputError, match="a map in 'odom', not in 'map'"):
        run(tmp_path / "map.pcd", resume=True, map_frame="map")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_fifty_kills_during_saves_always_leave_a_whole_map(tmp_path):
    _, _, save = run(tmp_path / "map.pcd", room(200_000))
    count, rng, caught_writing = save(), np.random.default_rng(0), 0
    while caught_writing < 50:
        if not (child := os.fork()):
            try:
                while True:
                    save()
            finally:
                os._exit(1)
        time.sleep(rng.uniform(0.005, 0.03))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        caught_writing += any(tmp_path.glob(f".*.{child}"))
        assert len(files.read(tmp_path / "map.pcd").records) == count
    save()
    assert [path.name for path in tmp_path.iterdir()] == ["map.pcd"]
