import numpy as np
import pytest

from pcsimp_ros.cloud.point_cloud import PointCloud
from pcsimp_ros.evaluation import simulator
from pcsimp_ros.io import files
from pcsimp_ros.io.bags.writer import write_values
from support.maps import gaps, in_order, street, two_way


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "street.npy", street())
    return tmp_path / "street.npy"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive") / "bag"
    write_values(folder, simulator.recording("spinning", 0.3))
    return folder


def test_compress_and_convert_keep_every_point(pcsimp, source, tmp_path):
    code, _, notes = pcsimp("compress", source, "-o", tmp_path / "a.pcsimp", "--precision", 0.01)
    assert (code, notes) == (0, "pcsimp: note: coordinates were rounded to steps of 0.01\n")
    assert pcsimp("convert", tmp_path / "a.pcsimp", "-o", tmp_path / "b.npy")[0] == 0
    back = np.load(tmp_path / "b.npy")
    assert back.shape == street().shape
    assert gaps(street(), back).max() < 0.01
    pcsimp("convert", tmp_path / "a.pcsimp", "-o", tmp_path / "c.npy", "--region", 10, -3, 20, 3)
    inside = back[(np.abs(back[:, :2] - (15, 0)) <= (5, 3)).all(axis=1)]
    assert np.array_equal(in_order(np.load(tmp_path / "c.npy")), in_order(inside))


def test_surfaces_are_called_what_they_are(pcsimp, source, tmp_path):
    notes = pcsimp("compress", source, "-o", tmp_path / "a.pcsimp", "--bytes", 3000)[2]
    assert (tmp_path / "a.pcsimp").stat().st_size <= 3000
    assert "not measurements" in notes
    assert "not measurements" in pcsimp("info", tmp_path / "a.pcsimp")[1]
    assert (
        "not measurements" in pcsimp("convert", tmp_path / "a.pcsimp", "-o", tmp_path / "a.ply")[2]
    )
    assert "not measurements" in pcsimp("info", tmp_path / "a.ply")[1]


def test_a_folder_of_tiles_with_empty_ones_becomes_one_file(pcsimp, tmp_path):
    for number, part in enumerate([street()[:900], street()[:0], street()[900:2000]]):
        files.write(tmp_path / f"tiles/{number}.pcd", PointCloud.from_xyz(part))
    (tmp_path / "tiles/metadata.yaml").write_text("x_resolution: 20")
    assert pcsimp("compress", tmp_path / "tiles", "-o", tmp_path / "a.pcsimp")[0] == 0
    assert len(files.read(tmp_path / "a.pcsimp")) == 2000


@pytest.mark.parametrize("command", ["compress", "convert"])
def test_tiles_in_subfolders_are_joined_and_other_files_are_named(pcsimp, tmp_path, command):
    tiles, xyz = tmp_path / "tiles", street()[:1000]
    files.write(tiles / "west/0.pcd", PointCloud.from_xyz(xyz))
    files.write(tiles / "east/0.npy", PointCloud.from_xyz(xyz + np.array([1000, 0, 0])))
    (tiles / "old.e57").touch()
    code, _, notes = pcsimp(command, tiles, "-o", tmp_path / "a.pcsimp")
    assert (code, len(files.read(tmp_path / "a.pcsimp"))) == (0, 2000)
    assert "not taken as tiles: old.e57" in notes


def test_mistakes_get_one_line_and_leave_no_file(pcsimp, source, bag, tmp_path):
    (tmp_path / "bad.pcsimp").write_bytes(b"PCSIMP\x01\x09junk")
    for arguments, message in [
        (("compress", source, "-o", tmp_path / "out.pcd"), "must end in .pcsimp"),
        (("compress", bag, "-o", tmp_path / "out.pcsimp"), "pcsimp map"),
        (("convert", tmp_path / "bad.pcsimp", "-o", tmp_path / "out.pcd"), "damaged"),
        (("convert", source, "-o", tmp_path / "out.pcd", "--region", 1, 2, 3), "corner"),
        (("map", bag, "-o", tmp_path / "out.pcd", "--bytes", 5000), "ends in .pcsimp"),
    ]:
        code, _, error = pcsimp(*arguments)
        assert (code, error.count("\n")) == (2, 1)
        assert message in error
    assert not list(tmp_path.glob("out*"))


def test_a_map_within_bytes_can_be_extended_again_and_again(pcsimp, bag, tmp_path):
    pcsimp("map", bag, "-o", tmp_path / "true.pcd")
    truth, errors, earlier = files.read(tmp_path / "true.pcd").xyz, [], ()
    for turn in range(4):
        path = tmp_path / f"{turn}.pcsimp"
        assert pcsimp("map", bag, "-o", path, "--bytes", 8000, *earlier)[0] == 0
        saved = files.read(path)
        assert (saved.header.frame_id, path.stat().st_size <= 8000) == (simulator.WORLD, True)
        errors.append(two_way(truth, saved.xyz))
        earlier = "--extend", path
    assert errors[-1] < 1.02 * errors[0]


def test_a_bag_of_compressed_clouds_is_read_by_every_command(pcsimp, bag, tmp_path):
    small, topic = tmp_path / "small", "/simulated/points/compressed"
    assert pcsimp("simplify", bag, "-o", small, "--compress")[0] == 0
    assert f"{topic}: 3 x point_cloud_interfaces" in pcsimp("info", small)[1]
    assert pcsimp("check", bag, "--against", small)[0] == 0
    assert pcsimp("check", bag, "--against", small, "--feature-ratio", 0)[0] == 1
    assert pcsimp("map", small, "-o", tmp_path / "map.pcd")[0] == 0
    assert pcsimp("compare", small)[0] == 0
    assert f"{topic} -> {topic}: 3 frames" in pcsimp("simplify", small, "-o", tmp_path / "less")[1]
