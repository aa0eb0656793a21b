"""Everything that an earlier release stored opens whole."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pcsimp_ros.io import files
from pcsimp_ros.mapping.mapper import Mapper
from pcsimp_ros.mapping.output.saving import load_map
from pcsimp_ros.settings import Settings
from support import bags, require

require("plyfile", "laspy", "DracoPy")


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".laz", ".drc"])
@pytest.mark.parametrize("place", ["local", "utm"])
def test_maps_resume_with_every_point_and_its_intensity(released, place, suffix):
    for release in released.iterdir():
        exact = files.read(release / f"map_{place}.pcd")
        mapper = Mapper(Settings(), on_drop=print, on_note=print)
        assert load_map(release / f"map_{place}{suffix}", mapper) == []
        records = mapper.state().snapshot(Settings()).records
        gaps, twins = cKDTree(exact.xyz).query(np.stack([records[axis] for axis in "xyz"], axis=1))
        assert len(set(twins)) == len(records) == len(exact.records) == 2000
        assert gaps.max() < 0.001
        assert np.array_equal(records["intensity"], exact.records["intensity"][twins])


def test_reference_bags_still_check_their_input(released, pcsimp):
    for release in released.iterdir():
        width = bags.clouds(release / "drive_reference", "/points")[0].width
        pair = release / "drive", "--against", release / "drive_reference"
        # Releases may choose other points, so the reference is held to its errors.
        assert pcsimp("check", *pair, "--points", width, "--tolerance", 0.1)[0] == 0


def test_parameter_files_start_the_node(released, graph):
    for path in released.glob("*/*.yaml"):
        from ruamel.yaml import YAML

        graph.start(**YAML(typ="safe").load(path)["/**"]["ros__parameters"])
        graph.until(lambda: "listening on" in graph.log)
        assert "WARN" not in graph.log
        graph.process.terminate()
        assert graph.process.wait(20) == 0
