"""A folder of the tiles of one map."""

import numpy as np
import pytest

from pcsimp_ros import compress
from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.errors import InputError
from pcsimp_ros.io import files
from pcsimp_ros.io.files.folders import cloud_files, read_tiles, tile_files
from support.clouds import room


def write_tiles(folder, *names):
    for number, name in enumerate(names):
        files.write(folder / name, PointCloud.from_xyz(room(100) + np.array([50 * number, 0, 0])))


def read_folder(folder):
    return read_tiles(tile_files(folder), (), folder)


def test_tiles_of_every_type_and_depth_are_read_once_and_other_files_are_named(tmp_path):
    folder = tmp_path / "tiles"
    write_tiles(folder, "0.pcd", "1.pcd", "2.npy", "north/3.PCD", "../far/4.xyz", ".old/5.pcd")
    for name, target in {"far": "../far", "latest": "north", "north/up": ".."}.items():
        (folder / name).symlink_to(target)
    (folder / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0")
    (folder / "north/6.e57").write_text("a type that is not read")
    cloud = read_folder(folder)
    assert np.bincount(np.rint(cloud.xyz[:, 0] / 50).astype(int)).tolist() == [100] * 5
    assert cloud.file.notes == ("these files were not taken as tiles: north/6.e57, poses.txt",)
    assert [path.name for path in cloud_files(folder)] == ["0.pcd", "1.pcd"]


@pytest.mark.parametrize("copy", ["whole.pcsimp", "backup/whole.pcd"])
def test_a_map_made_of_the_tiles_is_not_taken_for_one_more(tmp_path, copy):
    write_tiles(tmp_path, "0.pcd", "1.pcd")
    files.write(tmp_path / copy, read_folder(tmp_path))
    with pytest.raises(InputError, match="may hold the same points"):
        read_folder(tmp_path)
    assert len(tile_files(tmp_path, besides=tmp_path / copy)) == 2


def test_one_tile_of_surfaces_marks_the_whole_map(tmp_path):
    write_tiles(tmp_path, "0.pcd")
    assert read_folder(tmp_path).file.is_measured
    (tmp_path / "1.pcsimp").write_bytes(compress(room(5000) + 50, bytes=500))
    assert not read_folder(tmp_path).file.is_measured
